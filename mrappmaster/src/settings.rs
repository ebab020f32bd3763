//! The settings of submission and of the application master.

use heddle_common::config::{ByteSize, Millis, SettingValue};
use heddle_common::{Config, ConfigError};
use heddle_mapreduce::TaskKind;
use heddle_yarn::Resource;

use crate::state::Rules;

heddle_common::settings! {
    /// The job's name in listings, in place of the one that its driver gives.
    pub JOB_NAME: Option<String> = "mapreduce.job.name", "";
    /// The queue that the job is submitted to.
    pub QUEUE: String = "mapreduce.job.queuename", "default";
    /// The job's priority in its queue: a number, or `VERY_LOW` (1), `LOW`, `NORMAL`, `HIGH` or `VERY_HIGH` (5).
    /// It is lowered to `yarn.cluster.max-application-priority`.
    pub PRIORITY: Option<Priority> = "mapreduce.job.priority", "";
    /// The tags of the job's application.
    pub TAGS: Vec<String> = "mapreduce.job.tags", "";
    /// The folder, on `fs.defaultFS`, under which each user's job binaries and descriptions are kept.
    pub STAGING_DIR: String = "yarn.app.mapreduce.am.staging-dir", "/tmp/hadoop-yarn/staging";
    /// The folder under which each user's finished jobs are recorded. By default it is
    /// `history/done_intermediate` in the staging folder.
    pub HISTORY_DIR: Option<String> = "mapreduce.jobhistory.intermediate-done-dir", "";
    /// Whether a finished job is recorded. `heddle run` turns it off.
    pub KEEPS_HISTORY: bool = "heddle.jobhistory.enabled", "true";
    /// The size of the application master's container. By default it is 256 for each 100,000 tasks, and in
    /// uber mode a task's size.
    pub MASTER_MEMORY_MB: Option<u64> = "yarn.app.mapreduce.am.resource.mb", "";
    /// The vcores of the application master's container.
    pub MASTER_VCORES: u64 = "yarn.app.mapreduce.am.resource.cpu-vcores", "1";
    /// How many application masters a job may use up.
    pub MASTER_ATTEMPTS: u32 = "mapreduce.am.max-attempts", "2";
    /// The size of a map's container. -1 means 1024, or half of the largest container if that is less.
    pub MAP_MEMORY_MB: i64 = "mapreduce.map.memory.mb", "-1";
    /// The size of a reducer's container, with the same default.
    pub REDUCE_MEMORY_MB: i64 = "mapreduce.reduce.memory.mb", "-1";
    /// The vcores of a map's container.
    pub MAP_VCORES: u64 = "mapreduce.map.cpu.vcores", "1";
    /// The vcores of a reducer's container.
    pub REDUCE_VCORES: u64 = "mapreduce.reduce.cpu.vcores", "1";
    /// The job fails when one map has failed this many times.
    pub MAP_ATTEMPTS: u32 = "mapreduce.map.maxattempts", "4";
    /// The job fails when one reducer has failed this many times.
    pub REDUCE_ATTEMPTS: u32 = "mapreduce.reduce.maxattempts", "4";
    /// An attempt fails when it has made no progress for this long. 0 means never.
    pub TASK_TIMEOUT: Millis = "mapreduce.task.timeout", "10m";
    /// Maps stay on the hosts that have their input if the job's workers there will start them all within
    /// this time.
    pub LOCALITY_WAIT: Millis = "heddle.job.locality-wait", "3s";
    /// The share of the maps that must be done before reducers start. Hadoop's default is 0.05.
    pub SLOW_START: f64 = "mapreduce.job.reduce.slowstart.completedmaps", "1.0";
    /// Whether a small job runs all its tasks in its master's process.
    pub UBER: bool = "mapreduce.job.ubertask.enable", "false";
    /// The most maps that such a job has.
    pub UBER_MAPS: usize = "mapreduce.job.ubertask.maxmaps", "9";
    /// The most reducers that such a job has.
    pub UBER_REDUCES: u32 = "mapreduce.job.ubertask.maxreduces", "1";
    /// The most input that such a job has. By default that is `dfs.blocksize`.
    pub UBER_BYTES: Option<ByteSize> = "mapreduce.job.ubertask.maxbytes", "";
    /// Whether a map that lags behind the others gets a backup.
    pub MAP_SPECULATIVE: bool = "mapreduce.map.speculative", "true";
    /// Whether a reducer that lags behind the others gets a backup.
    pub REDUCE_SPECULATIVE: bool = "mapreduce.reduce.speculative", "true";
    /// The share of the running tasks that may have a backup. The largest of the three caps holds.
    pub BACKUPS_OF_RUNNING: f64 = "mapreduce.job.speculative.speculative-cap-running-tasks", "0.1";
    /// The share of all maps, or of all reducers, that may have a backup at one time.
    pub BACKUPS_OF_TOTAL: f64 = "mapreduce.job.speculative.speculative-cap-total-tasks", "0.01";
    /// The number of tasks that may have a backup at one time, whatever those shares.
    pub BACKUPS_ALLOWED: usize = "mapreduce.job.speculative.minimum-allowed-tasks", "10";
    /// Whether a job stays away from hosts on which its tasks fail.
    pub BLACKLISTING: bool = "yarn.app.mapreduce.am.job.node-blacklisting.enable", "true";
    /// How many failures put a host on the job's blacklist.
    pub FAILURES_PER_HOST: u32 = "mapreduce.job.maxtaskfailures.per.tracker", "3";
    /// The blacklist is ignored while it holds this percentage of the nodes. -1 means all of them.
    pub MOST_BLACKLISTED: i32 = "yarn.app.mapreduce.am.job.node-blacklisting.ignore-threshold-node-percent", "33";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Priority(pub i32);

impl Priority {
    /// By number.
    pub const NAMES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];
}

impl SettingValue for Priority {
    const KIND: &'static str = "priority";

    fn parse(text: &str) -> Result<Self, String> {
        let named = Self::NAMES.iter().position(|name| name.eq_ignore_ascii_case(text));
        let number = named.map(|number| number as i32).or_else(|| text.parse().ok());
        number.map(Self).ok_or_else(|| format!("a whole number or one of {}", Self::NAMES.join(", ")))
    }
}

/// The size of a task's container on a cluster that grants at most `maximum`.
pub fn task_size(config: &Config, kind: TaskKind, maximum: Resource) -> Result<Resource, ConfigError> {
    let (memory, vcores) = match kind {
        TaskKind::Map => (&MAP_MEMORY_MB, &MAP_VCORES),
        TaskKind::Reduce => (&REDUCE_MEMORY_MB, &REDUCE_VCORES),
    };
    let memory_mb = match config.get(memory)? {
        ..=0 => 1024.min(maximum.memory_mb / 2),
        chosen => within(memory.key, chosen as u64, maximum.memory_mb)?,
    };
    Ok(Resource::new(memory_mb, within(vcores.key, config.get(vcores)?, maximum.vcores)?))
}

pub(crate) fn master_size(
    config: &Config,
    default_mb: u64,
    maximum: Resource,
) -> Result<Resource, ConfigError> {
    let memory_mb = config.get(&MASTER_MEMORY_MB)?.unwrap_or(default_mb);
    Ok(Resource::new(
        within(MASTER_MEMORY_MB.key, memory_mb, maximum.memory_mb)?,
        within(MASTER_VCORES.key, config.get(&MASTER_VCORES)?, maximum.vcores)?,
    ))
}

/// Reads the settings that only the master would, so that a mistake is reported before submission.
pub fn check(config: &Config, maximum: Resource) -> Result<(), ConfigError> {
    config.get(&KEEPS_HISTORY)?;
    Rules::new(config, maximum).map(drop)
}

fn within(key: &str, amount: u64, most: u64) -> Result<u64, ConfigError> {
    if (1..=most).contains(&amount) {
        return Ok(amount);
    }
    Err(ConfigError::invalid(key, amount, format!("from 1 to {most}, this cluster's largest container")))
}
