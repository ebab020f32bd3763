use heddle_common::config::{Millis, Setting};
use heddle_common::{Config, ConfigError};

use crate::settings;

/// The settings that the state machines obey.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub default_attempts: u32,
    pub max_attempts: u32,
    pub max_history: usize,
    pub master_expiry_ms: u64,
    pub node_expiry_ms: u64,
    pub allocation_expiry_ms: u64,
    pub recovery_wait_ms: u64,
    pub decommission_grace_s: i64,
    pub aggregates_logs: bool,
}

impl Limits {
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let millis = |setting: &Setting<Millis>| config.get(setting).map(|time| time.0.as_millis() as u64);
        let positive = |setting: &Setting<u32>| match config.get(setting)? {
            0 => Err(ConfigError::invalid(setting.key, 0, "at least 1")),
            value => Ok(value),
        };
        Ok(Self {
            default_attempts: positive(&settings::DEFAULT_ATTEMPTS)?,
            max_attempts: positive(&settings::MAX_ATTEMPTS)?,
            max_history: config.get(&settings::MAX_COMPLETED_APPLICATIONS)?,
            master_expiry_ms: millis(&settings::MASTER_EXPIRY)?,
            node_expiry_ms: millis(&settings::NODE_EXPIRY)?,
            allocation_expiry_ms: millis(&heddle_yarn::settings::ALLOCATION_EXPIRY)?,
            recovery_wait_ms: millis(&settings::RECOVERY_WAIT)?,
            decommission_grace_s: config.get(&settings::DECOMMISSION_TIMEOUT)?,
            aggregates_logs: config.get(&heddle_yarn::settings::AGGREGATES_LOGS)?,
        })
    }
}
