//! Unpacks archives, writing only inside the folder that it is given.
//!
//! No name may be absolute or hold `..`, and none reaches a shell. Symbolic links are made last, each in a
//! real folder, so nothing is ever written through one. They may therefore point anywhere, as those of a
//! Python environment do.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use heddle_common::disk::close_everywhere;
use heddle_common::settings;
use regex::Regex;
use tar::EntryType;

/// Files, folders and links.
const MOST_ENTRIES: u64 = 500_000;
/// What each entry is taken to cost on disk, besides its contents.
const ENTRY_BYTES: u64 = 4096;
/// Of the names that are held in memory: those of folders and links, and links' targets.
const MOST_NAME_BYTES: usize = 64 << 20;
const LONGEST_PATH: u64 = 4096;
/// Of the headers before one tar entry, which are read into memory.
const MOST_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Jar,
    Zip,
    Tar,
    GzippedTar,
}

impl Format {
    pub fn of(file_name: &str) -> Option<Self> {
        let name = file_name.to_ascii_lowercase();
        let suffixes = [
            (".jar", Self::Jar),
            (".zip", Self::Zip),
            (".tar", Self::Tar),
            (".tar.gz", Self::GzippedTar),
            (".tgz", Self::GzippedTar),
        ];
        suffixes.into_iter().find(|(suffix, _)| name.ends_with(suffix)).map(|(_, format)| format)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("its entry {0:?} would lie outside the archive's folder")]
    Escapes(PathBuf),
    #[error("it expands to more than {0} bytes; raise {key} to allow that", key = settings::ARCHIVE_LIMIT.key)]
    TooLarge(u64),
    #[error(
        "it has more than {MOST_ENTRIES} entries, or {MOST_NAME_BYTES} bytes of folders' and links' names"
    )]
    TooMany,
    #[error("cannot write its entry {0:?}")]
    Entry(PathBuf, #[source] io::Error),
    #[error("it is damaged, or not what its name says")]
    Damaged(#[from] io::Error),
}

impl From<zip::result::ZipError> for ArchiveError {
    fn from(error: zip::result::ZipError) -> Self {
        Self::Damaged(error.into())
    }
}

type Outcome<T = ()> = Result<T, ArchiveError>;

/// Fills an empty folder that nobody else can change meanwhile. As in Hadoop, every file is executable.
pub struct Unpacker<'a> {
    root: &'a Path,
    most_bytes: u64,
    bytes: u64,
    entries: u64,
    name_bytes: usize,
    folders: HashSet<PathBuf>,
    /// Each link's name and target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Unpacker<'a> {
    pub fn new(root: &'a Path, most_bytes: u64) -> Self {
        let folders = [PathBuf::new()].into();
        Self { root, most_bytes, bytes: 0, entries: 0, name_bytes: 0, folders, links: Vec::new() }
    }

    /// Returns the space taken. `wanted` chooses among the entries of a zip file or jar.
    pub fn unpack(mut self, archive: File, format: Format, wanted: Option<&Regex>) -> Outcome<u64> {
        let archive = BufReader::with_capacity(64 << 10, archive);
        match format {
            Format::Jar | Format::Zip => self.unzip(archive, wanted)?,
            Format::Tar => self.untar(archive)?,
            Format::GzippedTar => self.untar(flate2::bufread::MultiGzDecoder::new(archive))?,
        }
        for (name, target) in self.links {
            let made = std::os::unix::fs::symlink(target, self.root.join(&name));
            made.map_err(|error| ArchiveError::Entry(name, error))?;
        }
        Ok(self.bytes)
    }

    fn unzip(&mut self, archive: BufReader<File>, wanted: Option<&Regex>) -> Outcome {
        let mut archive = zip::ZipArchive::new(archive)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let text = entry.name()?.into_owned();
            if wanted.is_some_and(|wanted| !wanted.is_match(&text)) {
                continue;
            }
            let name = inside(Path::new(&text))?;
            if entry.is_dir() {
                self.add_folder(&name)?;
            } else if entry.is_symlink() {
                let mut target = Vec::new();
                entry.take(LONGEST_PATH).read_to_end(&mut target)?;
                self.add_link(name, OsString::from_vec(target).into())?;
            } else {
                self.add_file(&name, entry.size(), &mut entry, None)?;
            }
        }
        Ok(())
    }

    fn untar(&mut self, archive: impl Read) -> Outcome {
        let allowance = Cell::new(MOST_HEADER_BYTES);
        let mut archive = tar::Archive::new(Rationed { inner: archive, allowance: &allowance });
        for entry in archive.entries()? {
            let mut entry = entry?;
            let (name, size) = (inside(&entry.path()?)?, entry.size());
            let target = entry.link_name()?.unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                EntryType::Directory => self.add_folder(&name)?,
                EntryType::Symlink => self.add_link(name, target)?,
                EntryType::Link => self.add_second_name(&name, &inside(&target)?)?,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    // Python compares it with the time recorded in a `.pyc` file.
                    let modified =
                        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
                    allowance.set(size);
                    self.add_file(&name, size, &mut entry, modified)?;
                }
                // Devices, pipes and comments are left out.
                _ => self.charge(size, 0)?,
            }
            allowance.set(MOST_HEADER_BYTES);
        }
        // Gzip's checksum follows the padding that ends a tar file.
        let mut rest = archive.into_inner().inner.take(self.most_bytes - self.bytes);
        Ok(io::copy(&mut rest, &mut io::sink()).map(drop)?)
    }

    fn charge(&mut self, bytes: u64, name_bytes: usize) -> Outcome {
        self.bytes = self.bytes.saturating_add(bytes).saturating_add(ENTRY_BYTES);
        self.entries += 1;
        self.name_bytes += name_bytes;
        if self.entries > MOST_ENTRIES || self.name_bytes > MOST_NAME_BYTES {
            return Err(ArchiveError::TooMany);
        }
        if self.bytes > self.most_bytes { Err(ArchiveError::TooLarge(self.most_bytes)) } else { Ok(()) }
    }

    fn add_folder(&mut self, name: &Path) -> Outcome {
        self.add_missing_folders(name)?;
        self.charge(0, 0)
    }

    fn add_missing_folders(&mut self, name: &Path) -> Outcome {
        let missing = Vec::from_iter(name.ancestors().take_while(|name| !self.folders.contains(*name)));
        for name in missing.into_iter().rev() {
            self.charge(0, name.as_os_str().len())?;
            let path = self.root.join(name);
            let made = fs::create_dir(&path)
                .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o755)));
            made.map_err(at(name))?;
            self.folders.insert(name.to_owned());
        }
        Ok(())
    }

    /// Makes the folders above a new entry. A later entry replaces an earlier file of the same name.
    fn make_way(&mut self, name: &Path) -> Outcome<PathBuf> {
        self.add_missing_folders(name.parent().unwrap_or(name))?;
        let path = self.root.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(at(name)(error)),
            _ => Ok(path),
        }
    }

    fn add_file(
        &mut self,
        name: &Path,
        size: u64,
        contents: &mut dyn Read,
        modified: Option<SystemTime>,
    ) -> Outcome {
        self.charge(size, 0)?;
        let path = self.make_way(name)?;
        let mut write = || {
            let mut file = io::BufWriter::with_capacity(64 << 10, File::create_new(&path)?);
            // Reading to the very end makes a zip entry check its CRC.
            if io::copy(&mut contents.take(size + 1), &mut file)? != size {
                return Err(io::Error::other("its size is not what the archive says"));
            }
            let file = file.into_inner()?;
            file.set_permissions(Permissions::from_mode(0o555))?;
            modified.map_or(Ok(()), |time| file.set_modified(time))?;
            close_everywhere(file, &path)
        };
        write().map_err(at(name))
    }

    fn add_second_name(&mut self, name: &Path, first: &Path) -> Outcome {
        self.charge(0, 0)?;
        // Tar writes a file that it was given twice as a link to itself.
        if name == first {
            return Ok(());
        }
        fs::hard_link(self.root.join(first), self.make_way(name)?).map_err(at(name))
    }

    fn add_link(&mut self, name: PathBuf, target: PathBuf) -> Outcome {
        self.charge(0, name.as_os_str().len() + target.as_os_str().len())?;
        self.make_way(&name)?;
        self.links.push((name, target));
        Ok(())
    }
}

fn at(name: &Path) -> impl FnOnce(io::Error) -> ArchiveError {
    move |error| ArchiveError::Entry(name.to_owned(), error)
}

/// The name without any `.`, if it stays below the folder.
fn inside(name: &Path) -> Outcome<PathBuf> {
    if name.as_os_str().len() as u64 > LONGEST_PATH {
        let start = String::from_iter(name.to_string_lossy().chars().take(100));
        return Err(ArchiveError::Entry(start.into(), io::ErrorKind::InvalidFilename.into()));
    }
    let parts = name.components().filter(|part| *part != Component::CurDir);
    let normal = parts.map(|part| matches!(part, Component::Normal(_)).then_some(part));
    normal.collect::<Option<_>>().ok_or_else(|| ArchiveError::Escapes(name.to_owned()))
}

/// Fails once its allowance has been read.
struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        let too_long = || io::Error::other(format!("an entry's headers exceed {MOST_HEADER_BYTES} bytes"));
        self.allowance.set(left.ok_or_else(too_long)?);
        Ok(count)
    }
}
