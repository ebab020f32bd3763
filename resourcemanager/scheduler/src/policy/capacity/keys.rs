//! Looks up one queue's settings, under its own path or else under a template's.

use heddle_common::config::{Setting, SettingValue};
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use super::values;
use crate::Acl;
use crate::amount::Arithmetic;
use crate::queue_spec::QueueSpec;
use crate::settings;

/// One queue's settings. Each comes from the first of `places` that has it.
pub struct Keys<'a> {
    pub config: &'a Config,
    /// The queue's path, then its templates.
    pub places: Vec<String>,
}

/// What stands for the placeholder in each key of `setting` that is set.
pub fn placeholders<'a, T>(config: &'a Config, setting: &Setting<T>) -> Vec<&'a str> {
    let key = setting.key_at("\n");
    let (before, after) = key.split_once('\n').unwrap_or_default();
    config.iter().filter_map(|(key, _)| key.strip_prefix(before)?.strip_suffix(after)).collect()
}

impl Keys<'_> {
    fn place<T>(&self, setting: &Setting<T>) -> &str {
        let is_set = |place: &&String| !matches!(self.config.lookup(&setting.key_at(place)), Ok(None));
        self.places.iter().find(is_set).unwrap_or(&self.places[0])
    }

    pub fn get<T: SettingValue>(&self, setting: &Setting<T>) -> Result<T, ConfigError> {
        self.config.get_at(setting, self.place(setting))
    }

    pub fn refuse<T>(&self, setting: &Setting<T>, expected: &str) -> ConfigError {
        self.config.refuse(&setting.key_at(self.place(setting)), expected)
    }

    pub fn parse<T>(
        &self,
        setting: &Setting<String>,
        parse: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<T, ConfigError> {
        parse(&self.get(setting)?).map_err(|expected| self.refuse(setting, expected))
    }

    pub fn number(&self, setting: &Setting<Option<f64>>, most: f64) -> Result<Option<f64>, ConfigError> {
        match self.get(setting)? {
            Some(number) if !(0.0..=most).contains(&number) => {
                Err(self.refuse(setting, &format!("a number from 0 to {most}")))
            }
            number => Ok(number),
        }
    }

    /// Spaces matter in these, so they are not read as other settings are.
    pub fn acl(&self, setting: &Setting<String>) -> Result<Option<Acl>, ConfigError> {
        Ok(self.config.lookup(&setting.key_at(self.place(setting)))?.map(|text| Acl::parse(&text)))
    }
}

pub fn maximum_allocation(keys: &Keys, parent: &QueueSpec) -> Result<Resource, ConfigError> {
    let part = |setting, inherited| {
        Ok::<_, ConfigError>(
            keys.get::<Option<i64>>(setting)?.and_then(|most| most.try_into().ok()).unwrap_or(inherited),
        )
    };
    let apart = Resource::new(
        part(&settings::QUEUE_MAXIMUM_ALLOCATION_MB, parent.maximum_allocation.memory_mb)?,
        part(&settings::QUEUE_MAXIMUM_ALLOCATION_VCORES, parent.maximum_allocation.vcores)?,
    );
    Ok(keys
        .parse(&settings::QUEUE_MAXIMUM_ALLOCATION, values::allocation)?
        .unwrap_or(apart)
        .at_most(Resource::MAX))
}

/// The default and the maximum.
pub fn lifetimes(keys: &Keys, parent: &QueueSpec) -> Result<(Option<u64>, Option<u64>), ConfigError> {
    let own = |setting| Ok::<_, ConfigError>(u64::try_from(keys.get::<i64>(setting)?).ok());
    let maximum =
        own(&settings::QUEUE_MAXIMUM_LIFETIME)?.or(parent.maximum_lifetime_s).filter(|&seconds| seconds > 0);
    let default = own(&settings::QUEUE_DEFAULT_LIFETIME)?;
    if default.zip(maximum).is_some_and(|(default, maximum)| default > maximum) {
        return Err(keys
            .refuse(&settings::QUEUE_DEFAULT_LIFETIME, "at most the queue's maximum-application-lifetime"));
    }
    // A parent's default that only repeats its maximum was not chosen, so it is not passed on.
    let inherited =
        parent.default_lifetime_s.filter(|_| parent.default_lifetime_s != parent.maximum_lifetime_s);
    let default = default.or(inherited).filter(|&seconds| seconds > 0);
    Ok((default.into_iter().chain(maximum).min(), maximum))
}
