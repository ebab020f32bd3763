//! The schedulers' two files. An operator edits them in place, so `up` changes them only when told to.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use heddle_common::Config;
use heddle_common::config::Assignment;

use super::Folder;
use super::folder::replace;

const CAPACITY_FILE: &str = "capacity-scheduler.xml";
const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";
const ALLOCATION_FILE: &str = "fair-scheduler.xml";
const ALLOCATION_FILE_KEY: &str = "yarn.scheduler.fair.allocation.file";
const NO_ALLOCATIONS: &str = "<?xml version=\"1.0\"?>\n<allocations>\n</allocations>\n";

#[derive(Clone, PartialEq)]
pub struct QueueFiles {
    capacity: Vec<u8>,
    allocations: Vec<u8>,
}

impl QueueFiles {
    /// Whether the setting ends up in one of these files, and so not among a cluster's other settings.
    pub fn absorbs(key: &str, value: &str) -> bool {
        key.starts_with(CAPACITY_PREFIX)
            || (key == ALLOCATION_FILE_KEY && Path::new(value.trim()).is_relative())
    }

    pub fn read(folder: &Folder) -> Result<Self> {
        Ok(Self {
            capacity: read(&folder.conf().join(CAPACITY_FILE))?
                .unwrap_or_else(|| Config::new().to_xml().into()),
            allocations: read(&folder.conf().join(ALLOCATION_FILE))?.unwrap_or_else(|| NO_ALLOCATIONS.into()),
        })
    }

    /// What `--conf` has replaces a file whole. Then `-D` changes single settings.
    pub fn changed(&self, folder: &Folder, given: &Config, assignments: &[Assignment]) -> Result<Self> {
        let mut files = self.clone();
        let mut overlay = given.clone();
        overlay.extend(assignments);
        if has_capacity_settings(&overlay) {
            let mut current = Config::new();
            let file = folder.conf().join(CAPACITY_FILE);
            if file.exists() && !has_capacity_settings(given) {
                current.load_file(&file)?;
            }
            let before = capacity_xml(&current);
            overlay.iter().for_each(|(key, value)| _ = current.set(key, value));
            if capacity_xml(&current) != before {
                files.capacity = capacity_xml(&current).into();
            }
        }

        let dir = given.dir().unwrap_or(Path::new("."));
        match overlay.lookup(ALLOCATION_FILE_KEY)?.filter(|name| !name.trim().is_empty()) {
            Some(name) if Self::absorbs(ALLOCATION_FILE_KEY, &name) => {
                let file = dir.join(name.trim());
                let missing =
                    || format!("{ALLOCATION_FILE_KEY} names {}, which does not exist", file.display());
                files.allocations = read(&file)?.with_context(missing)?;
            }
            None if given.dir().is_some() => {
                files.allocations = read(&dir.join(ALLOCATION_FILE))?.unwrap_or(files.allocations);
            }
            _ => {}
        }
        Ok(files)
    }

    pub fn write(&self, folder: &Folder) -> Result<()> {
        for (name, contents) in [(CAPACITY_FILE, &self.capacity), (ALLOCATION_FILE, &self.allocations)] {
            let file = folder.conf().join(name);
            if read(&file)?.as_ref() != Some(contents) {
                replace(&file, |draft| fs::write(draft, contents))
                    .with_context(|| format!("cannot write {}", file.display()))?;
            }
        }
        Ok(())
    }
}

fn has_capacity_settings(config: &Config) -> bool {
    config.iter().any(|(key, _)| key.starts_with(CAPACITY_PREFIX))
}

fn capacity_xml(config: &Config) -> String {
    let mut part = Config::new();
    for (key, value) in
        config.iter().filter(|(key, value)| key.starts_with(CAPACITY_PREFIX) && !value.is_empty())
    {
        part.set(key, value);
    }
    part.to_xml()
}

fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}
