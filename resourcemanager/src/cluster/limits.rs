use heddle_common::config::{Millis, Setting};
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use crate::settings;

/// The settings that the state machines obey.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub minimum_mb: u64,
    pub maximum: Resource,
    pub max_attempts: u32,
    pub max_applications: usize,
    pub max_history: usize,
    pub master_expiry_ms: u64,
    pub node_expiry_ms: u64,
    pub allocation_expiry_ms: u64,
}

impl Limits {
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let millis = |setting: &Setting<Millis>| config.get(setting).map(|time| time.0.as_millis() as u64);
        let at_least = |key, value: u32, least: u32| match value >= least {
            true => Ok(value),
            false => Err(ConfigError::invalid(key, value, format!("at least {least}"))),
        };
        let positive = |setting: &Setting<u32>| at_least(setting.key, config.get(setting)?, 1);
        let maximum = |setting: &Setting<Option<u32>>, least| {
            at_least(setting.key, config.get(setting)?.unwrap_or(u32::MAX).min(i32::MAX as u32), least)
        };
        let minimum_mb = positive(&settings::MINIMUM_ALLOCATION_MB)?;
        Ok(Self {
            minimum_mb: minimum_mb.into(),
            maximum: Resource::new(
                maximum(&settings::MAXIMUM_ALLOCATION_MB, minimum_mb)?.into(),
                maximum(&settings::MAXIMUM_ALLOCATION_VCORES, 1)?.into(),
            ),
            max_attempts: positive(&settings::MAX_ATTEMPTS)?,
            max_applications: config.get(&settings::MAX_APPLICATIONS)?,
            max_history: config.get(&settings::MAX_COMPLETED_APPLICATIONS)?,
            master_expiry_ms: millis(&settings::MASTER_EXPIRY)?,
            node_expiry_ms: millis(&settings::NODE_EXPIRY)?,
            allocation_expiry_ms: millis(&heddle_yarn::settings::ALLOCATION_EXPIRY)?,
        })
    }
}
