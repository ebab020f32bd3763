use std::fmt;

use crate::config::Setting;
use crate::{Config, ConfigError};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// The primary group comes first.
    pub groups: Vec<String>,
}

/// One of Hadoop's access lists. The default lets nobody in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acl {
    users: Vec<String>,
    groups: Vec<String>,
}

impl Acl {
    pub fn everyone() -> Self {
        Self::new("*", "")
    }

    /// From two lists with commas.
    pub fn new(users: &str, groups: &str) -> Self {
        let names = |list: &str| {
            list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
        };
        Self { users: names(users), groups: names(groups) }
    }

    /// The first space ends the users, so a leading one means "groups only". The indentation of a value
    /// on a line of its own does not.
    pub fn parse(text: &str) -> Self {
        let is_on_own_line = text.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        let text = if is_on_own_line { text.trim_start() } else { text };
        let ends_users = |&(at, _): &(usize, &str)| !text[..at].trim_end().ends_with(',');
        let (users, groups) =
            text.split_at(text.match_indices(' ').find(ends_users).map_or(text.len(), |(at, _)| at));
        Self::new(users, groups)
    }

    /// Reads the value with its leading space. A list that is not set lets nobody in.
    pub fn from_config(config: &Config, setting: &Setting<String>) -> Result<Self, ConfigError> {
        Ok(Self::parse(&config.lookup(setting.key)?.unwrap_or_default()))
    }

    pub fn allows(&self, user: &User) -> bool {
        self.is_everyone()
            || self.users.contains(&user.name)
            || self.groups.iter().any(|group| user.groups.contains(group))
    }

    fn is_everyone(&self) -> bool {
        self.users.iter().chain(&self.groups).any(|name| name == "*")
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_everyone() {
            return f.write_str("*");
        }
        write!(f, "{} {}", self.users.join(","), self.groups.join(","))
    }
}
