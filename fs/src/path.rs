use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{FsError, Result};

/// An absolute path on a named file system, with no `.`, `..` or doubled slash.
///
/// As in Hadoop, its text is not percent-encoded: `%` and spaces stand for themselves.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FsPath {
    scheme: String,
    authority: String,
    path: String,
}

impl FsPath {
    pub fn new(scheme: &str, authority: &str, path: &str) -> Self {
        Self { scheme: scheme.to_ascii_lowercase(), authority: authority.to_owned(), path: "/".to_owned() }
            .join(path)
    }

    /// A local path, made absolute against the current folder.
    pub fn local(path: impl AsRef<Path>) -> Result<Self> {
        let bad = |problem: &dyn fmt::Display| FsError::bad_path(path.as_ref().display(), problem);
        let absolute = std::path::absolute(&path).map_err(|error| bad(&error))?;
        Ok(Self::new("file", "", absolute.to_str().ok_or_else(|| bad(&"it is not UTF-8; rename it"))?))
    }

    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// `HOST:PORT`, or empty.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_local(&self) -> bool {
        self.scheme == "file"
    }

    /// The last component. The root's is empty.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        (self.path != "/").then(|| self.join(".."))
    }

    /// Follows a relative path down, or up, from here.
    pub fn join(&self, relative: impl AsRef<str>) -> Self {
        let mut components = Vec::new();
        for component in self.path.split('/').chain(relative.as_ref().split('/')) {
            match component {
                "" | "." => {}
                ".." => drop(components.pop()),
                name => components.push(name),
            }
        }
        Self {
            scheme: self.scheme.clone(),
            authority: self.authority.clone(),
            path: format!("/{}", components.join("/")),
        }
    }

    /// Another absolute path on the same file system.
    pub fn with_path(&self, path: &str) -> Self {
        Self::new(&self.scheme, &self.authority, path)
    }

    /// Splits `scheme:/path` or `scheme://authority/path`. A colon anywhere else is part of a name.
    pub(crate) fn from_uri(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once(":/")?;
        if scheme.is_empty() || !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
            return None;
        }
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        Some(Self::new(scheme, authority, path))
    }
}

impl fmt::Display for FsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slashes = if self.authority.is_empty() { "" } else { "//" };
        write!(f, "{}:{slashes}{}{}", self.scheme, self.authority, self.path)
    }
}

impl FromStr for FsPath {
    type Err = FsError;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_uri(text).ok_or_else(|| FsError::bad_path(text, "it must begin with file:/ or hdfs://"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_normalized() {
        for (text, normal) in [
            ("HDFS://nn:8020", "hdfs://nn:8020/"),
            ("hdfs://nn/a//b/./c/../", "hdfs://nn/a/b"),
            ("file:///a b/12:30/%20", "file:/a b/12:30/%20"),
            ("file:/../..", "file:/"),
        ] {
            assert_eq!(text.parse::<FsPath>().unwrap().to_string(), normal);
        }
        assert!("/logs/a:/b".parse::<FsPath>().is_err());
    }

    #[test]
    fn the_root_has_no_name_or_parent() {
        let file: FsPath = "hdfs://nn/a".parse().unwrap();
        let root = file.parent().unwrap();
        assert_eq!((file.name(), root.name(), root.parent()), ("a", "", None));
        assert_eq!(root.join("a"), file);
    }
}
