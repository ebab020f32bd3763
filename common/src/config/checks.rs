//! Checks on a whole configuration.

use super::{Config, ConfigError, SettingInfo, yaml};

/// Keys that ask for protection: the key, the only value that asks for none, and what the others ask for.
const PROTECTIONS: [(&str, &str, &str); 11] = [
    ("hadoop.security.authentication", "simple", "Kerberos"),
    ("hadoop.http.authentication.type", "simple", "authenticated HTTP"),
    ("hadoop.security.authorization", "false", "service-level access lists"),
    ("hadoop.rpc.protection", "authentication", "signed or encrypted calls"),
    ("dfs.data.transfer.protection", "", "SASL on block transfers"),
    ("dfs.encrypt.data.transfer", "false", "encrypted block transfers"),
    ("hadoop.security.key.provider.path", "", "encryption zones"),
    ("dfs.http.policy", "HTTP_ONLY", "HTTPS"),
    ("yarn.http.policy", "HTTP_ONLY", "HTTPS"),
    ("mapreduce.shuffle.ssl.enabled", "false", "an encrypted shuffle"),
    ("mapreduce.job.encrypted-intermediate-data", "false", "encrypted spills"),
];

impl Config {
    /// Refuses a key that asks for protection that Heddle lacks, so that nobody runs without it unawares.
    pub fn check_protections(&self) -> Result<(), ConfigError> {
        for (key, harmless, protection) in PROTECTIONS {
            let value = self.lookup(key)?.unwrap_or_default().trim().to_owned();
            if !value.is_empty() && !value.eq_ignore_ascii_case(harmless) {
                let file = self.entries.get(key).and_then(|entry| entry.file.clone());
                return Err(ConfigError::Unprotected { key: key.to_owned(), value, protection, file });
            }
        }
        Ok(())
    }

    /// Refuses a key of `heddle.yaml` that is not among `known`. XML files are shared with Hadoop and
    /// other programs, so they may hold any key.
    pub fn check_yaml_keys(&self, known: &[SettingInfo]) -> Result<(), ConfigError> {
        for (key, entry) in &self.entries {
            let Some(file) = entry.file.as_ref().filter(|file| yaml::is_yaml(file)) else { continue };
            let is_protection = PROTECTIONS.iter().any(|(protection, ..)| protection == key);
            if !is_protection && !known.iter().any(|info| info.matches(key)) {
                let closest = known.iter().min_by_key(|info| strsim::levenshtein(info.key, key));
                let closest = closest.map_or("", |info| info.key).to_owned();
                return Err(ConfigError::UnknownKey { file: file.clone(), key: key.clone(), closest });
            }
        }
        Ok(())
    }
}
