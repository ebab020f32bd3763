//! The settings of submission and of the application master.

use heddle_common::config::Millis;
use heddle_common::{Config, ConfigError};
use heddle_mapreduce::TaskKind;
use heddle_yarn::Resource;

heddle_common::settings! {
    /// The job's name in listings, in place of the one that its driver gives.
    pub JOB_NAME: Option<String> = "mapreduce.job.name", "";
    /// The queue that the job is submitted to.
    pub QUEUE: String = "mapreduce.job.queuename", "default";
    /// The folder, on `fs.defaultFS`, under which each user's job binaries and descriptions are kept.
    pub STAGING_DIR: String = "yarn.app.mapreduce.am.staging-dir", "/tmp/hadoop-yarn/staging";
    /// The size of the application master's container.
    pub MASTER_MEMORY_MB: u64 = "yarn.app.mapreduce.am.resource.mb", "256";
    /// How many application masters a job may use up.
    pub MASTER_ATTEMPTS: u32 = "mapreduce.am.max-attempts", "2";
    /// The size of a map's container. -1 means 1024, or half of the largest container if that is less.
    pub MAP_MEMORY_MB: i64 = "mapreduce.map.memory.mb", "-1";
    /// The size of a reducer's container, with the same default.
    pub REDUCE_MEMORY_MB: i64 = "mapreduce.reduce.memory.mb", "-1";
    /// The job fails when one map has failed this many times.
    pub MAP_ATTEMPTS: u32 = "mapreduce.map.maxattempts", "4";
    /// The job fails when one reducer has failed this many times.
    pub REDUCE_ATTEMPTS: u32 = "mapreduce.reduce.maxattempts", "4";
    /// An attempt fails when it has made no progress for this long. 0 means never.
    pub TASK_TIMEOUT: Millis = "mapreduce.task.timeout", "10m";
}

/// The size of a task's container on a cluster that grants at most `maximum`.
pub fn task_memory_mb(config: &Config, kind: TaskKind, maximum: Resource) -> Result<u64, ConfigError> {
    let setting = match kind {
        TaskKind::Map => &MAP_MEMORY_MB,
        TaskKind::Reduce => &REDUCE_MEMORY_MB,
    };
    match config.get(setting)? {
        ..=0 => Ok(1024.min(maximum.memory_mb / 2)),
        chosen => within(setting.key, chosen as u64, maximum),
    }
}

pub fn master_memory_mb(config: &Config, maximum: Resource) -> Result<u64, ConfigError> {
    within(MASTER_MEMORY_MB.key, config.get(&MASTER_MEMORY_MB)?, maximum)
}

/// Reads every setting that the master will, so that a mistake is reported before submission.
pub fn check(config: &Config, maximum: Resource) -> Result<(), ConfigError> {
    crate::master::rules(config, maximum).map(drop)
}

fn within(key: &str, memory_mb: u64, maximum: Resource) -> Result<u64, ConfigError> {
    if (1..=maximum.memory_mb).contains(&memory_mb) {
        return Ok(memory_mb);
    }
    Err(ConfigError::invalid(
        key,
        memory_mb,
        format!("from 1 to {}, this cluster's largest container", maximum.memory_mb),
    ))
}
