//! The addresses of several ResourceManagers, of which one is active.

use std::time::Duration;

use heddle_common::config::Setting;
use heddle_common::ipc::{FailoverClient, Identity};
use heddle_common::net::{Address, Dialer};
use heddle_common::{Config, ConfigError};

use crate::settings::{self, ADDRESSES, RM_HOSTNAME};

/// The ids of the ResourceManagers. There are none unless high availability is on.
pub fn manager_ids(config: &Config) -> Result<Vec<String>, ConfigError> {
    if !config.get(&settings::HA_ENABLED)? {
        return Ok(Vec::new());
    }
    let ids = config.get(&settings::HA_IDS)?;
    if ids.len() < 2 {
        return Err(config.refuse(
            settings::HA_IDS.key,
            "two or more ids, such as rm1,rm2, since high availability is on",
        ));
    }
    Ok(ids)
}

/// The configuration with one ResourceManager's addresses under the plain keys.
pub fn config_of(config: &Config, id: &str) -> Result<Config, ConfigError> {
    let of_manager = |key: &str| config.lookup(&format!("{key}.{id}"));
    let mut own = config.clone();
    match (of_manager(RM_HOSTNAME.key)?, of_manager(settings::RM_ADDRESS.key)?) {
        (Some(host), _) => own.set(RM_HOSTNAME.key, host),
        (None, Some(_)) => own.set(
            RM_HOSTNAME.key,
            config.get_at(&settings::HA_ADDRESS, id)?.map(|it| it.host).unwrap_or_default(),
        ),
        (None, None) => {
            return Err(ConfigError::invalid(
                settings::HA_HOSTNAME.key_at(id),
                "",
                "that ResourceManager's host",
            ));
        }
    };
    for setting in ADDRESSES {
        own.set(setting.key, of_manager(setting.key)?.unwrap_or_else(|| setting.default.to_owned()));
    }
    Ok(own)
}

/// One port of each ResourceManager.
pub fn addresses(config: &Config, port: &Setting<Address>) -> Result<Vec<Address>, ConfigError> {
    match &manager_ids(config)?[..] {
        [] => Ok(vec![config.get(port)?]),
        ids => ids.iter().map(|id| config_of(config, id)?.get(port)).collect(),
    }
}

/// A client of whichever ResourceManager is active. See [`FailoverClient::new`] for `patience`.
pub fn client(
    config: &Config,
    port: &Setting<Address>,
    identity: Identity,
    patience: Duration,
) -> Result<FailoverClient, ConfigError> {
    Ok(FailoverClient::new(addresses(config, port)?, identity, Dialer::from_config(config)?, patience))
}
