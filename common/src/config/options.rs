//! Settings given on a command line.

use std::path::Path;
use std::str::FromStr;

use super::{Config, ConfigError};
use crate::settings::DEFAULT_FS;

/// The keys under which Hadoop keeps the comma lists of `-files` and `-archives`.
pub const SHIPPED_FILES: &str = "tmpfiles";
pub const SHIPPED_ARCHIVES: &str = "tmparchives";

/// The `key=value` after a `-D`.
#[derive(Debug, Clone)]
pub struct Assignment {
    key: String,
    value: String,
}

impl FromStr for Assignment {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match text.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => {
                Ok(Self { key: key.to_owned(), value: value.to_owned() })
            }
            _ => Err(ConfigError::invalid("the value of -D", text, "KEY=VALUE")),
        }
    }
}

impl<'a> Extend<&'a Assignment> for Config {
    fn extend<I: IntoIterator<Item = &'a Assignment>>(&mut self, assignments: I) {
        for Assignment { key, value } in assignments {
            self.set(key, value);
        }
    }
}

impl Config {
    /// Applies Hadoop's generic options, `-D`, `-conf`, `-fs`, `-files`, `-archives` and `-libjars`, from the
    /// front of `args`, and returns the rest. `-D` wins over the others wherever it stands.
    pub fn apply_generic_options<'a>(&mut self, mut args: &'a [String]) -> Result<&'a [String], ConfigError> {
        let mut assignments: Vec<Assignment> = Vec::new();
        while let Some((flag, rest)) = args.split_first() {
            let value = || rest.first().ok_or_else(|| ConfigError::invalid(flag, "", "followed by a value"));
            match flag.as_str() {
                "-D" => assignments.push(value()?.parse()?),
                "-conf" | "--conf" => self.load_file(Path::new(value()?))?,
                "-fs" | "--fs" => drop(self.set(DEFAULT_FS.key, value()?)),
                "-files" | "--files" => self.add_to_list(SHIPPED_FILES, value()?),
                "-archives" | "--archives" => self.add_to_list(SHIPPED_ARCHIVES, value()?),
                // No Java runs here, and a class that a job names is refused where it is named.
                "-libjars" | "--libjars" => drop(value()?),
                "-jt" => return Err(ConfigError::UnsupportedOption(flag.clone())),
                joined => {
                    let Some(assignment) = joined.strip_prefix("-D") else { break };
                    assignments.push(assignment.parse()?);
                    args = rest;
                    continue;
                }
            }
            args = &rest[1..];
        }
        self.extend(&assignments);
        Ok(args)
    }

    /// Appends to a key's comma list.
    pub fn add_to_list(&mut self, key: &str, item: &str) {
        let list = self.raw(key).map_or_else(|| item.to_owned(), |list| format!("{list},{item}"));
        self.set(key, list);
    }
}
