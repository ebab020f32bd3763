//! How a job is put to YARN: its master's size, whether that runs the tasks too, its priority and tags.

use heddle_common::ConfigError;
use heddle_mapreduce::{Split, TaskKind};
use heddle_yarn::{ApplicationSubmission, LaunchContext, Resource};

use crate::JobDescription;
use crate::settings::{self, MASTER_MEMORY_MB, MASTER_VCORES};

/// Enough for 100,000 tasks, and for each further 100,000 it takes as much again.
const MASTER_MB: u64 = 256;
const TASKS_PER_MASTER_MB: u64 = 400;
/// Hadoop's size for a master, and so the most that it gives a task in uber mode by default.
const UBER_MASTER_MB: u64 = 1536;

impl JobDescription {
    pub fn submission(&self, master: LaunchContext) -> Result<ApplicationSubmission, ConfigError> {
        let config = &self.config;
        Ok(ApplicationSubmission {
            application_type: "MAPREDUCE".to_owned(),
            queue: config.get(&settings::QUEUE)?,
            max_attempts: Some(config.get(&settings::MASTER_ATTEMPTS)?),
            priority: config.get(&settings::PRIORITY)?.map(|priority| priority.0),
            tags: config.get(&settings::TAGS)?,
            ..ApplicationSubmission::new(self.staging.job.0, self.name()?, self.master_size()?, master)
        })
    }

    pub fn name(&self) -> Result<String, ConfigError> {
        Ok(self.config.get(&settings::JOB_NAME)?.unwrap_or_else(|| self.spec.name.clone()))
    }

    /// Whether the tasks run one after another in the master's process.
    pub fn is_uber(&self) -> Result<bool, ConfigError> {
        let config = &self.config;
        if !config.get(&settings::UBER)? {
            return Ok(false);
        }
        let block = config.get(&heddle_hdfs_client::settings::BLOCK_SIZE)?;
        let most_bytes = config.get(&settings::UBER_BYTES)?.unwrap_or(block).0;
        let task = self.largest_task()?;
        Ok(self.splits.len() <= config.get(&settings::UBER_MAPS)?
            && self.spec.reducers <= config.get(&settings::UBER_REDUCES)?
            && self.splits.iter().map(Split::bytes).sum::<u64>() <= most_bytes
            && task.memory_mb <= config.get(&MASTER_MEMORY_MB)?.unwrap_or(UBER_MASTER_MB)
            && task.vcores <= config.get(&MASTER_VCORES)?)
    }

    pub(crate) fn master_size(&self) -> Result<Resource, ConfigError> {
        let tasks = self.splits.len() as u64 + u64::from(self.spec.reducers);
        let needed =
            if self.is_uber()? { self.largest_task()?.memory_mb } else { tasks / TASKS_PER_MASTER_MB };
        let suitable = needed.max(MASTER_MB).min(self.largest_container.memory_mb);
        settings::master_size(&self.config, suitable, self.largest_container)
    }

    fn largest_task(&self) -> Result<Resource, ConfigError> {
        let size = |kind| settings::task_size(&self.config, kind, self.largest_container);
        let map = size(TaskKind::Map)?;
        let reduce = if self.spec.reducers == 0 { map } else { size(TaskKind::Reduce)? };
        Ok(Resource::new(map.memory_mb.max(reduce.memory_mb), map.vcores.max(reduce.vcores)))
    }
}
