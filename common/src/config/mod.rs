//! Configuration: Hadoop's keys, read from `*-site.xml` files and `heddle.yaml`.

mod aliases;
mod checks;
mod element;
mod error;
mod expand;
mod options;
mod setting;
#[cfg(test)]
mod tests;
mod value;
mod xml;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use aliases::old_names;
pub use element::Element;
pub use error::ConfigError;
pub use options::{Assignment, SHIPPED_ARCHIVES, SHIPPED_FILES};
pub use setting::{Setting, SettingInfo};
pub use value::{ByteSize, Millis, Seconds, SettingValue};

/// The variable that names the configuration folder.
pub const CONF_DIR_VARIABLE: &str = "HADOOP_CONF_DIR";

/// The files of a configuration folder. Later ones override earlier ones.
const FILES: [&str; 6] = [
    "core-site.xml",
    "hdfs-site.xml",
    "yarn-site.xml",
    "mapred-site.xml",
    "capacity-scheduler.xml",
    "heddle.yaml",
];

/// Keys and their values as text. Types and defaults belong to each [`Setting`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Config {
    entries: BTreeMap<String, Entry>,
    dir: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry {
    value: String,
    is_final: bool,
    /// `None` for a value set in code or with `-D`.
    file: Option<PathBuf>,
}

/// One assignment read from a file.
struct Property {
    key: String,
    value: String,
    is_final: bool,
    file: PathBuf,
}

impl Config {
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the folder that `HADOOP_CONF_DIR` names. Without one, every setting has its default.
    pub fn from_env() -> Result<Self, ConfigError> {
        match std::env::var_os(CONF_DIR_VARIABLE) {
            Some(dir) if !dir.is_empty() => Self::from_dir(Path::new(&dir)),
            _ => Ok(Self::new()),
        }
    }

    pub fn from_dir(dir: &Path) -> Result<Self, ConfigError> {
        let dir =
            dir.join(".").canonicalize().map_err(|source| ConfigError::Folder { dir: dir.into(), source })?;
        let mut config = Self::new();
        for file in FILES.map(|name| dir.join(name)).iter().filter(|file| file.symlink_metadata().is_ok()) {
            config.load_file(file)?;
        }
        config.dir = Some(dir);
        Ok(config)
    }

    /// Lays an XML or YAML file over what is here, except over keys that were marked final.
    pub fn load_file(&mut self, file: &Path) -> Result<(), ConfigError> {
        let properties = if yaml::is_yaml(file) { yaml::read(file)? } else { xml::read(file)? };
        for Property { key, value, is_final, file } in properties {
            let key = aliases::current_name(&key);
            match self.entries.get_mut(key) {
                Some(earlier) if earlier.is_final => {}
                Some(earlier) if value.is_empty() => earlier.is_final = is_final,
                None if value.is_empty() => {}
                _ => drop(self.entries.insert(key.to_owned(), Entry { value, is_final, file: Some(file) })),
            }
        }
        Ok(())
    }

    /// The folder that this was read from.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// Sets a key, even a final one, as `-D` does in Hadoop.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl ToString) -> &mut Self {
        let key = aliases::current_name(key.as_ref().trim()).to_owned();
        self.entries.insert(key, Entry { value: value.to_string(), is_final: false, file: None });
        self
    }

    /// A setting's value, or its default.
    pub fn get<T: SettingValue>(&self, setting: &Setting<T>) -> Result<T, ConfigError> {
        self.read(setting.key, setting)
    }

    /// The value of a setting whose key holds a `<placeholder>`, with `name` in its place.
    pub fn get_at<T: SettingValue>(&self, setting: &Setting<T>, name: &str) -> Result<T, ConfigError> {
        self.read(&setting.key_at(name), setting)
    }

    /// The text of any key that is set, with variables expanded and spaces kept.
    pub fn lookup(&self, key: &str) -> Result<Option<String>, ConfigError> {
        self.raw(key).map(|raw| self.expand(key, raw, &[])).transpose()
    }

    /// The file that set this key, if one did.
    pub fn file_of(&self, key: &str) -> Option<&Path> {
        self.entries.get(key)?.file.as_deref()
    }

    /// An error for a value that breaks a rule, naming its file. `expected` completes "must be …".
    pub fn refuse(&self, key: &str, expected: impl Into<String>) -> ConfigError {
        ConfigError::Invalid {
            key: key.to_owned(),
            value: self.raw(key).unwrap_or_default().to_owned(),
            expected: expected.into(),
            file: self.file_of(key).map(Path::to_owned),
        }
    }

    /// Every key that is set, in order, with its unexpanded value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, entry)| (key.as_str(), entry.value.as_str()))
    }

    /// The settings as a file that stock Hadoop reads.
    pub fn to_xml(&self) -> String {
        xml::write(self.entries.iter())
    }

    fn raw(&self, key: &str) -> Option<&str> {
        self.entries.get(aliases::current_name(key)).map(|entry| entry.value.as_str())
    }

    fn read<T: SettingValue>(&self, key: &str, setting: &Setting<T>) -> Result<T, ConfigError> {
        let text = self.expand(key, self.raw(key).unwrap_or(setting.default), setting.tables)?;
        T::parse(text.trim()).map_err(|expected| ConfigError::Invalid {
            key: key.to_owned(),
            value: text.clone(),
            expected,
            file: self.entries.get(key).and_then(|entry| entry.file.clone()),
        })
    }

    fn expand(&self, key: &str, raw: &str, tables: &[&[SettingInfo]]) -> Result<String, ConfigError> {
        let default_of = |name: &str| {
            let declared = tables.iter().copied().flatten().chain(crate::settings::ALL);
            declared.filter(|info| info.key == name).map(|info| info.default).next()
        };
        expand::expand(raw, |name| self.raw(name).or_else(|| default_of(name)))
            .ok_or_else(|| ConfigError::Circular { key: key.to_owned(), value: raw.to_owned() })
    }
}

/// A configuration file's text, without any byte order mark.
pub fn read_text(file: &Path) -> Result<String, ConfigError> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(file)?).0.into_owned())
}

/// A configuration file's bytes. The limit also ends a read from a device.
fn read_bytes(file: &Path) -> Result<Vec<u8>, ConfigError> {
    use std::io::Read;
    const LIMIT_MIB: u64 = 64;
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|open| open.take((LIMIT_MIB << 20) + 1).read_to_end(&mut bytes))
        .map_err(|source| ConfigError::Read { file: file.into(), source })?;
    if bytes.len() as u64 > LIMIT_MIB << 20 {
        return Err(ConfigError::syntax(file, format!("it is larger than the limit of {LIMIT_MIB} MiB")));
    }
    Ok(bytes)
}
