//! From what the user typed to files, and back to names spelled the way the user spells them.

use std::sync::Arc;

use heddle_fs::{FileStatus, FileSystem, FsPath};

use super::Shell;
use super::failure::{Failure, NOT_FOUND, Result};

/// A path that need not exist.
#[derive(Clone)]
pub struct Location {
    pub fs: Arc<dyn FileSystem>,
    pub path: FsPath,
    pub shown: String,
}

/// A file or folder that exists.
pub struct Entry {
    pub at: Location,
    pub status: FileStatus,
}

impl Location {
    /// Runs an operation on this path and words its error.
    pub fn run<T>(
        &self,
        operation: impl FnOnce(&dyn FileSystem, &FsPath) -> heddle_fs::Result<T>,
    ) -> Result<T> {
        operation(&*self.fs, &self.path).map_err(Failure::of(&self.shown))
    }

    pub fn find(&self) -> Result<Option<FileStatus>> {
        self.run(|fs, path| fs.find(path))
    }

    pub fn child(&self, name: &str) -> Self {
        let shown = match self.shown.as_str() {
            "." => name.to_owned(),
            folder => format!("{}/{name}", folder.strip_suffix('/').unwrap_or(folder)),
        };
        Self { fs: self.fs.clone(), path: self.path.join(name), shown }
    }

    pub fn children(&self) -> Result<Vec<Entry>> {
        let statuses = self.run(|fs, path| fs.list(path))?;
        Ok(statuses.into_iter().map(|status| Entry { at: self.child(status.path.name()), status }).collect())
    }

    pub fn failure(&self, problem: impl std::fmt::Display) -> Failure {
        Failure::at(&self.shown, problem)
    }
}

impl Shell<'_, '_> {
    /// A path on the default file system, unless it names another.
    pub fn locate(&self, text: &str) -> Result<Location> {
        self.location(text, self.file_systems.resolve(text))
    }

    /// A path on the local file system, unless it names another.
    pub fn locate_local(&self, text: &str) -> Result<Location> {
        self.location(text, text.parse().or_else(|_| FsPath::local(text)))
    }

    fn location(&self, text: &str, path: heddle_fs::Result<FsPath>) -> Result<Location> {
        let located =
            path.and_then(|path| Ok(Location { fs: self.file_systems.of(&path)?, path, shown: text.into() }));
        located.map_err(Failure::of(text))
    }

    /// All that a pattern matches, which may be nothing.
    pub fn glob(&self, pattern: &str) -> Result<Vec<Entry>> {
        let Location { fs, path, .. } = self.locate(pattern)?;
        let working_dir = fs.working_dir().map_err(Failure::of(pattern))?;
        let entry = |status: FileStatus| {
            let shown = spell_like(pattern, &status.path, &working_dir);
            Entry { at: Location { fs: fs.clone(), path: status.path.clone(), shown }, status }
        };
        Ok(self.file_systems.glob(&path).map_err(Failure::of(pattern))?.into_iter().map(entry).collect())
    }

    /// Acts on all that each pattern matches. One that matches nothing is reported.
    pub fn for_each_match(
        &mut self,
        patterns: &[&str],
        mut act: impl FnMut(&mut Self, Entry) -> Result<()>,
    ) -> Result<()> {
        self.for_each(patterns, |shell, pattern| match shell.glob(pattern)? {
            matches if matches.is_empty() => Err(Failure::at(pattern, NOT_FOUND)),
            matches => shell.for_each(matches, &mut act),
        })
    }
}

/// `path` as a URI, an absolute path or a relative one, whichever `typed` is.
fn spell_like(typed: &str, path: &FsPath, working_dir: &FsPath) -> String {
    if let Ok(uri) = typed.parse::<FsPath>() {
        return format!("{}://{}{}", uri.scheme(), uri.authority(), path.path());
    }
    if typed.starts_with('/') {
        return path.path().into();
    }
    let [names, base] =
        [path, working_dir].map(|path| path.path().split('/').filter(|name| !name.is_empty()));
    let shared = names.clone().zip(base.clone()).take_while(|(ours, theirs)| ours == theirs).count();
    let steps: Vec<&str> = base.skip(shared).map(|_| "..").chain(names.skip(shared)).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}
