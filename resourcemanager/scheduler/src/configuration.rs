//! Everything that a scheduler is told by files and settings.

use std::path::PathBuf;

use heddle_common::{Config, ConfigError};

use crate::engine::Engine;
use crate::policy::{self, Policy, Rules};
use crate::queue_spec::QueueSpec;
use crate::{Kind, LoadError, Scheduler, settings};

/// The scheduler that `yarn.resourcemanager.scheduler.class` names, with no nodes and no applications.
pub fn load(config: &Config) -> Result<Box<dyn Scheduler>, LoadError> {
    Ok(Box::new(Engine::new(Configuration::read(config)?)))
}

/// The file after whose change the scheduler is to be refreshed unasked: the fair scheduler's allocation
/// file, whether or not it exists yet.
pub fn watched_file(config: &Config) -> Result<Option<PathBuf>, LoadError> {
    Ok(if kind(config)? == Kind::Fair { policy::fair::allocation_file(config)? } else { None })
}

/// A checked configuration, ready for [`Scheduler::refresh`].
pub struct Configuration {
    pub(crate) policy: Box<dyn Policy>,
    pub(crate) rules: Rules,
    /// The root first, and each parent before its children.
    pub(crate) queues: Vec<QueueSpec>,
}

impl Configuration {
    /// Reads the allocation file or the file of mapping rules, if there is one.
    pub fn read(config: &Config) -> Result<Self, LoadError> {
        let rules = Rules::read(config, kind(config)?)?;
        match rules.kind {
            Kind::Capacity => policy::capacity::read(config, rules),
            Kind::Fair => policy::fair::read(config, rules),
            Kind::Fifo => policy::fifo::read(config, rules),
        }
    }
}

fn kind(config: &Config) -> Result<Kind, ConfigError> {
    let class = config.get(&settings::CLASS)?;
    let name = class.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    match name.strip_suffix("scheduler").unwrap_or(&name) {
        "capacity" => Ok(Kind::Capacity),
        "fair" => Ok(Kind::Fair),
        "fifo" => Ok(Kind::Fifo),
        _ => Err(config.refuse(settings::CLASS.key, "capacity, fair or fifo")),
    }
}
