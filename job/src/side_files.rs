//! Files that travel with a job: which they are, their upload, and copies for code that runs here.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use heddle_common::config::{SHIPPED_ARCHIVES, SHIPPED_FILES};
use heddle_common::disk::close_everywhere;
use heddle_common::settings::ARCHIVE_LIMIT;
use heddle_common::{Config, describe};
use heddle_formats::archive::{Format, Unpacker};
use heddle_fs::{CreateOptions, FileStatus, FileSystem, FileSystems, FsError, FsPath, ReadFile};
use heddle_mapreduce::settings::{CACHE_ARCHIVES, CACHE_FILES};
use heddle_mrappmaster::{SideFile, Staging};

use crate::submit::PRIVATE_FOLDER;
use crate::{Error, Result};

/// A side file as its user wrote it: a path, and perhaps `#NAME`.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub spec: String,
    pub is_archive: bool,
}

/// A job's side files, by the names under which tasks see them.
pub(crate) struct SideFiles<'a> {
    sources: BTreeMap<String, Source>,
    file_systems: &'a FileSystems,
}

#[derive(PartialEq)]
struct Source {
    status: FileStatus,
    /// How to unpack it. A folder travels as a tar file.
    format: Option<Format>,
}

impl<'a> SideFiles<'a> {
    /// Finds the driver's files and those that the settings name.
    pub fn find(wanted: &[Wanted], config: &Config, file_systems: &'a FileSystems) -> Result<Self> {
        let mut found = Self { sources: BTreeMap::new(), file_systems };
        for Wanted { spec, is_archive } in wanted {
            found.add(spec, *is_archive, file_systems)?;
        }
        for (setting, is_archive) in [(&CACHE_FILES, false), (&CACHE_ARCHIVES, true)] {
            for spec in config.get(setting)? {
                found.add(&spec, is_archive, file_systems)?;
            }
        }
        // A path after -files is local unless it names a file system.
        let local = FileSystems::new(&Config::new())?;
        for (key, is_archive) in [(SHIPPED_FILES, false), (SHIPPED_ARCHIVES, true)] {
            let list = config.lookup(key)?.unwrap_or_default();
            for spec in list.split(',').map(str::trim).filter(|spec| !spec.is_empty()) {
                let is_uri = spec.parse::<FsPath>().is_ok();
                found.add(spec, is_archive, if is_uri { file_systems } else { &local })?;
            }
        }
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    fn add(&mut self, spec: &str, is_archive: bool, resolver: &FileSystems) -> Result<()> {
        let refuse = |problem| Error::SideFile { spec: spec.to_owned(), problem };
        let (path, name) = spec.rsplit_once('#').unwrap_or((spec, ""));
        let path = resolver.resolve(path)?;
        let name = if name.is_empty() { path.name() } else { name };
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(refuse("its name must be a relative path without . or ..; add #NAME".to_owned()));
        }
        let status = self.file_systems.of(&path)?.find(&path)?;
        let status = status.ok_or_else(|| Error::MissingSideFile(path.clone()))?;
        let format = match status.is_dir {
            true => Some(Format::Tar),
            false => Format::of(path.name()).filter(|_| is_archive),
        };
        let source = Source { status, format };
        let clashes = |(taken, earlier): &(&String, &Source)| match *taken == name {
            true => **earlier != source,
            false => Path::new(taken).starts_with(name) || Path::new(name).starts_with(taken),
        };
        if let Some((taken, earlier)) = self.sources.iter().find(clashes) {
            return Err(refuse(format!("{} has the name {taken}; add #NAME to one", earlier.status.path)));
        }
        self.sources.insert(name.to_owned(), source);
        Ok(())
    }

    /// Uploads whatever NodeManagers cannot fetch from where it is.
    pub fn stage(&self, staging: &Staging) -> Result<Vec<SideFile>> {
        let (store, dir) = (self.file_systems.of(&staging.dir)?, staging.side_files());
        let mut staged = Vec::new();
        for (index, (name, Source { status, format })) in self.sources.iter().enumerate() {
            let status = if status.path.is_local() || status.is_dir {
                store.mkdir(&dir, PRIVATE_FOLDER, false)?;
                // A node tells an archive's format by its suffix.
                let copy = if status.is_dir { "folder.tar" } else { status.path.name() };
                let copy = dir.join(format!("{index}-{copy}"));
                upload(self.open(status)?, &*store, &copy)?;
                store.status(&copy)?
            } else {
                status.clone()
            };
            staged.push(SideFile { name: name.clone(), file: status.into(), is_archive: format.is_some() });
        }
        Ok(staged)
    }

    /// Fills an empty local folder as a node fills a container's.
    pub fn copy_into(&self, dir: &Path, config: &Config) -> Result<()> {
        for (name, Source { status, format }) in &self.sources {
            let (path, mut contents) = (dir.join(name), self.open(status)?);
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            let Some(format) = *format else {
                let mut file = File::options().write(true).create_new(true).mode(0o500).open(&path)?;
                io::copy(&mut contents, &mut file)?;
                close_everywhere(file, &path)?;
                continue;
            };
            let mut packed = tempfile::tempfile_in(dir)?;
            io::copy(&mut contents, &mut packed).and_then(|_| packed.rewind())?;
            fs::create_dir(&path)?;
            let unpacked = Unpacker::new(&path, config.get(&ARCHIVE_LIMIT)?.0).unpack(packed, format, None);
            let spec = status.path.to_string();
            unpacked.map_err(|error| Error::SideFile { spec, problem: describe(&error) })?;
        }
        Ok(())
    }

    fn open(&self, status: &FileStatus) -> Result<Box<dyn Read>> {
        let store = self.file_systems.of(&status.path)?;
        if !status.is_dir {
            return Ok(Box::new(Contents::open(&*store, &status.path)?));
        }
        let mut packed = tar::Builder::new(tempfile::tempfile()?);
        pack(&*store, &status.path, "", &mut packed)?;
        let mut packed = packed.into_inner()?;
        packed.rewind()?;
        Ok(Box::new(packed))
    }
}

fn pack(store: &dyn FileSystem, dir: &FsPath, prefix: &str, packed: &mut tar::Builder<File>) -> Result<()> {
    for entry in store.list(dir)? {
        let (name, mut header) = (format!("{prefix}{}", entry.path.name()), tar::Header::new_gnu());
        header.set_mode(entry.mode.into());
        header.set_mtime(entry.modified_ms / 1000);
        if entry.is_dir {
            header.set_entry_type(tar::EntryType::Directory);
            header.set_size(0);
            packed.append_data(&mut header, &name, io::empty())?;
            pack(store, &entry.path, &format!("{name}/"), packed)?;
        } else {
            let contents = Contents::open(store, &entry.path)?;
            header.set_size(contents.file.len());
            packed.append_data(&mut header, &name, contents)?;
        }
    }
    Ok(())
}

/// Writes a new file that only its owner can read.
pub(crate) fn upload(contents: impl Read, store: &dyn FileSystem, path: &FsPath) -> Result<(), FsError> {
    let mut copy = store.create(path, CreateOptions { mode: Some(0o600), ..CreateOptions::default() })?;
    let copied = io::copy(&mut BufReader::with_capacity(1 << 20, contents), &mut copy);
    copied.and_then(|_| copy.flush()).map_err(|cause| FsError::at(path, cause))?;
    copy.close()
}

/// A file's bytes, up to its length when it was opened.
struct Contents {
    file: Box<dyn ReadFile>,
    position: u64,
}

impl Contents {
    fn open(store: &dyn FileSystem, path: &FsPath) -> Result<Self, FsError> {
        Ok(Self { file: store.open(path)?, position: 0 })
    }
}

impl Read for Contents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.file.len() - self.position).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.position).map_err(io::Error::other)?;
        self.position += read as u64;
        Ok(read)
    }
}
