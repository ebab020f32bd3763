use std::collections::HashMap;
use std::sync::Arc;

use heddle_common::security::hadoop_user;
use heddle_common::settings::DEFAULT_FS;
use heddle_common::{Config, ConfigError};
use parking_lot::Mutex;

use crate::hdfs::Hdfs;
use crate::local::LocalFileSystem;
use crate::{FileStatus, FileSystem, FsError, FsPath, Result, glob};

/// Finds the file system of any path. Clones share their connections.
#[derive(Clone)]
pub struct FileSystems(Arc<Shared>);

struct Shared {
    config: Config,
    user: String,
    default_root: FsPath,
    /// By root.
    opened: Mutex<HashMap<FsPath, Arc<dyn FileSystem>>>,
}

impl FileSystems {
    pub fn new(config: &Config) -> Result<Self> {
        Self::for_user(config, hadoop_user())
    }

    /// Acts as `user` towards HDFS. Local files are still opened with the calling thread's rights.
    pub fn for_user(config: &Config, user: impl Into<String>) -> Result<Self> {
        let default = config.get(&DEFAULT_FS)?;
        let Some(default_root) = FsPath::from_uri(&default) else {
            return Err(ConfigError::invalid(DEFAULT_FS.key, default, "file:/// or hdfs://HOST:PORT").into());
        };
        Ok(Self(Arc::new(Shared {
            config: config.clone(),
            user: user.into(),
            default_root,
            opened: Mutex::default(),
        })))
    }

    /// Qualifies a path as a user would type it: a URI, or an absolute or relative path on `fs.defaultFS`.
    pub fn resolve(&self, text: &str) -> Result<FsPath> {
        let default = &self.0.default_root;
        match FsPath::from_uri(text) {
            Some(uri) if uri.scheme() == default.scheme() && uri.authority().is_empty() => {
                Ok(default.with_path(uri.path()))
            }
            Some(uri) => Ok(uri),
            None if text.is_empty() => Err(FsError::bad_path(text, "it is empty")),
            None if text.starts_with('/') => Ok(default.with_path(text)),
            None => Ok(self.of(default)?.working_dir()?.join(text)),
        }
    }

    pub fn of(&self, path: &FsPath) -> Result<Arc<dyn FileSystem>> {
        let root = path.with_path("/");
        let mut opened = self.0.opened.lock();
        if let Some(file_system) = opened.get(&root) {
            return Ok(file_system.clone());
        }
        let file_system: Arc<dyn FileSystem> = match (path.scheme(), path.authority()) {
            ("file", "" | "localhost") => Arc::new(LocalFileSystem),
            ("file", _) => return Err(FsError::bad_path(path, "a local path has three slashes after file:")),
            ("hdfs", _) => Arc::new(Hdfs::new(&self.0.config, &root, &self.0.user)?),
            _ => return Err(FsError::bad_path(path, "Heddle reads file:// and hdfs:// paths")),
        };
        opened.insert(root, file_system.clone());
        Ok(file_system)
    }

    /// Everything that a pattern matches, sorted by path: `*`, `?`, `[a-c]`, `[^a]`, `{a,b/c}`, and `\` to
    /// escape. A plain path matches itself if it exists.
    pub fn glob(&self, pattern: &FsPath) -> Result<Vec<FileStatus>> {
        glob::find(self.of(pattern)?.as_ref(), pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_against_the_default_file_system() {
        let on_hdfs = FileSystems::new(Config::new().set("fs.defaultFS", "hdfs://nn:9000/")).unwrap();
        for (text, resolved) in
            [("/a", "hdfs://nn:9000/a"), ("hdfs:///a", "hdfs://nn:9000/a"), ("file:///a", "file:/a")]
        {
            assert_eq!(on_hdfs.resolve(text).unwrap().to_string(), resolved);
        }
        let local = FileSystems::new(&Config::new()).unwrap();
        assert_eq!(local.resolve("a:b").unwrap(), FsPath::local("a:b").unwrap());
        assert!(local.resolve("").is_err());
        assert!(local.of(&local.resolve("s3a://bucket/a").unwrap()).is_err());
    }
}
