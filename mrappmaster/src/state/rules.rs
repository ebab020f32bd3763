//! The settings that a job's decisions follow.

use std::ops::{Index, IndexMut};

use heddle_common::config::{Millis, Setting};
use heddle_common::{Config, ConfigError};
use heddle_mapreduce::TaskKind;
use heddle_yarn::Resource;

use crate::settings;

#[derive(Clone, Copy, Default)]
pub(crate) struct ByKind<T>([T; 2]);

impl<T> Index<TaskKind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: TaskKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<TaskKind> for ByKind<T> {
    fn index_mut(&mut self, kind: TaskKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(super) tasks: ByKind<TaskRules>,
    pub(super) timeout_ms: Option<u64>,
    pub(super) locality_wait_ms: u64,
    /// The share of the maps that are done before a reducer starts.
    pub(super) slow_start: f64,
    pub(super) backups: BackupCaps,
    pub(super) blacklist: BlacklistRules,
}

#[derive(Clone, Copy)]
pub(super) struct TaskRules {
    pub size: Resource,
    pub max_failures: usize,
    pub is_speculative: bool,
}

/// As many backups may run as the largest of these allows.
#[derive(Clone, Copy)]
pub(super) struct BackupCaps {
    pub least: usize,
    pub of_total: f64,
    pub of_running: f64,
}

#[derive(Clone, Copy)]
pub(super) struct BlacklistRules {
    /// `None` if no host is ever blacklisted for failures.
    pub strikes: Option<u32>,
    pub most_percent: usize,
}

impl Rules {
    /// For a cluster that grants at most `maximum`.
    pub fn new(config: &Config, maximum: Resource) -> Result<Self, ConfigError> {
        let task = |kind, attempts: &Setting<u32>, speculative| -> Result<_, ConfigError> {
            Ok(TaskRules {
                size: settings::task_size(config, kind, maximum)?,
                max_failures: config.get(attempts)? as usize,
                is_speculative: config.get(speculative)?,
            })
        };
        let millis = |setting: &Setting<Millis>| config.get(setting).map(|time| time.0.as_millis() as u64);
        let share = |setting: &Setting<f64>| match config.get(setting)? {
            share @ 0.0..=1.0 => Ok(share),
            _ => Err(config.refuse(setting.key, "a number from 0 to 1")),
        };
        let strikes = config.get(&settings::FAILURES_PER_HOST)?;
        Ok(Self {
            tasks: ByKind([
                task(TaskKind::Map, &settings::MAP_ATTEMPTS, &settings::MAP_SPECULATIVE)?,
                task(TaskKind::Reduce, &settings::REDUCE_ATTEMPTS, &settings::REDUCE_SPECULATIVE)?,
            ]),
            timeout_ms: Some(millis(&settings::TASK_TIMEOUT)?).filter(|&limit| limit > 0),
            locality_wait_ms: millis(&settings::LOCALITY_WAIT)?,
            slow_start: share(&settings::SLOW_START)?,
            backups: BackupCaps {
                least: config.get(&settings::BACKUPS_ALLOWED)?,
                of_total: share(&settings::BACKUPS_OF_TOTAL)?,
                of_running: share(&settings::BACKUPS_OF_RUNNING)?,
            },
            blacklist: BlacklistRules {
                strikes: config.get(&settings::BLACKLISTING)?.then_some(strikes),
                most_percent: usize::try_from(config.get(&settings::MOST_BLACKLISTED)?)
                    .unwrap_or(100)
                    .min(100),
            },
        })
    }
}
