//! The settings that hold for the whole cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle_common::config::{Millis, Setting};
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use crate::amount::{Arithmetic, NOTHING, in_words, ratio};
use crate::{Kind, settings};

pub struct Rules {
    pub kind: Kind,
    /// Where the queues are written, for messages.
    pub file: Option<PathBuf>,
    pub counts_vcores: bool,
    pub minimum: Resource,
    pub increment: Resource,
    pub maximum: Resource,
    /// What an unmanaged master takes of the masters' share.
    pub unmanaged_master: Resource,
    pub locality_delay_ms: u64,
    /// The fraction of the nodes that one application may reserve.
    pub reservable_nodes: f64,
    pub max_priority: i32,
    pub max_applications: usize,
    pub max_running_per_user: Option<usize>,
    pub max_running_by_user: BTreeMap<String, usize>,
    pub preemption: Option<PreemptionTiming>,
}

#[derive(Clone, Copy)]
pub struct PreemptionTiming {
    pub interval_ms: u64,
    pub kill_wait_ms: u64,
}

impl PreemptionTiming {
    pub fn read(
        config: &Config,
        interval: &Setting<Millis>,
        kill_wait: &Setting<Millis>,
    ) -> Result<Self, ConfigError> {
        Ok(Self { interval_ms: millis(config, interval)?.max(1), kill_wait_ms: millis(config, kill_wait)? })
    }
}

impl Rules {
    /// What every policy has in common. Each then sets the rest.
    pub fn read(config: &Config, kind: Kind) -> Result<Self, ConfigError> {
        let at_least = |key, value, least| at_least(config, key, value, least);
        let positive = |setting: &Setting<u32>| at_least(setting.key, config.get(setting)?, 1);
        let maximum = |setting: &Setting<Option<u32>>, least| {
            at_least(setting.key, config.get(setting)?.unwrap_or(u32::MAX), least)
        };
        // The fair scheduler of Hadoop allows a minimum of 0.
        let least = |setting: &Setting<u32>| match kind {
            Kind::Fair => Ok(config.get(setting)?.max(1).into()),
            _ => positive(setting),
        };
        let minimum = Resource::new(
            least(&settings::MINIMUM_ALLOCATION_MB)?,
            least(&settings::MINIMUM_ALLOCATION_VCORES)?,
        );
        let maximum = Resource::new(
            maximum(&settings::MAXIMUM_ALLOCATION_MB, minimum.memory_mb)?,
            maximum(&settings::MAXIMUM_ALLOCATION_VCORES, minimum.vcores)?,
        );
        let increment = match (kind, config.get(&settings::INCREMENT_MB)?) {
            (Kind::Fair, memory_mb) => Resource::new(
                memory_mb
                    .map_or(Ok(minimum.memory_mb), |step| at_least(settings::INCREMENT_MB.key, step, 1))?,
                positive(&settings::INCREMENT_VCORES)?,
            ),
            _ => minimum,
        };
        Ok(Self {
            kind,
            file: None,
            counts_vcores: kind == Kind::Fair,
            minimum,
            increment,
            maximum: maximum.at_most(Resource::MAX),
            unmanaged_master: if kind == Kind::Capacity { minimum } else { NOTHING },
            locality_delay_ms: millis(config, &settings::LOCALITY_DELAY)?,
            reservable_nodes: 1.0,
            max_priority: config.get(&settings::MAX_PRIORITY)?,
            max_applications: config.get(&settings::MAX_APPLICATIONS)?,
            max_running_per_user: None,
            max_running_by_user: BTreeMap::new(),
            preemption: None,
        })
    }

    pub fn max_running_of(&self, user: &str) -> Option<usize> {
        self.max_running_by_user.get(user).copied().or(self.max_running_per_user)
    }
}

fn millis(config: &Config, setting: &Setting<Millis>) -> Result<u64, ConfigError> {
    Ok(config.get(setting)?.0.as_millis() as u64)
}

fn at_least(config: &Config, key: &str, value: u32, least: u64) -> Result<u64, ConfigError> {
    Some(value.into())
        .filter(|&value| value >= least)
        .ok_or_else(|| config.refuse(key, format!("at least {least}")))
}

/// A setting that runs from 0 to 1.
pub fn fraction(config: &Config, setting: &Setting<f64>) -> Result<f64, ConfigError> {
    let value = config.get(setting)?;
    match (0.0..=1.0).contains(&value) {
        true => Ok(value),
        false => Err(config.refuse(setting.key, "a number from 0 to 1")),
    }
}

/// How amounts are compared: by memory, or by whichever of memory and vcores weighs more.
#[derive(Clone, Copy)]
pub struct Scale {
    pub total: Resource,
    pub counts_vcores: bool,
    /// The cluster's memory for each of its vcores, to within a thousandth.
    pub mb_per_vcore: f64,
}

impl Scale {
    /// The part of an amount that limits apply to.
    pub fn counted(self, amount: Resource) -> Resource {
        Resource { vcores: if self.counts_vcores { amount.vcores } else { 0 }, ..amount }
    }

    /// Leaves out vcores that limit nothing.
    pub fn in_words(self, amount: Resource) -> String {
        in_words(Resource { vcores: if self.counts_vcores { amount.vcores } else { u64::MAX }, ..amount })
    }

    pub fn fraction(self, amount: Resource, whole: Resource) -> f64 {
        let part = |part: usize| ratio(amount.parts()[part], whole.parts()[part]);
        if self.counts_vcores { part(0).max(part(1)) } else { part(0) }
    }

    pub fn of_cluster(self, amount: Resource) -> f64 {
        self.fraction(amount, self.total)
    }

    pub fn exceeds(self, amount: Resource, limit: Resource) -> bool {
        match self.counts_vcores {
            true => self.of_cluster(amount) > self.of_cluster(limit),
            false => amount.memory_mb > limit.memory_mb,
        }
    }
}
