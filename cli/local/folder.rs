//! Where everything is in a local cluster's folder.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use heddle_common::Config;
use heddle_common::disk::{Format, RealDisk, create_dir_durably};
use heddle_common::security::home_dir;
use heddle_yarn::HADOOP_VERSION;

use super::shape::{Daemon, Shape};
use super::{ports, zookeeper};
use crate::hadoop_commands::Tool;

/// Names the folder when `--dir` does not.
pub const VARIABLE: &str = "HEDDLE_DIR";

const SHAPE: Format = Format { magic: *b"HCLU", version: 1 };

/// Each of Hadoop's classes reads only its own file. Any other key goes in `core-site.xml`.
const SITE_FILES: [(&str, &str); 3] =
    [("yarn.", "yarn-site.xml"), ("dfs.", "hdfs-site.xml"), ("mapreduce.", "mapred-site.xml")];

pub struct Folder(PathBuf);

impl Folder {
    pub fn choose(dir: Option<&Path>) -> Result<Self> {
        let from_env = || std::env::var_os(VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir =
            dir.map(PathBuf::from).or_else(from_env).unwrap_or_else(|| home_dir().join(".heddle/cluster"));
        let dir = std::path::absolute(dir).context("--dir must name a folder")?;
        // The path goes into PATH, into lists of folders and through variable expansion.
        let is_usable = dir.to_str().is_some_and(|text| !text.contains([':', ',', '$', '\n']));
        ensure!(is_usable, "the cluster's folder {dir:?} must be UTF-8, with no colon, comma or dollar sign");
        Ok(Self(dir))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn conf(&self) -> PathBuf {
        self.0.join("etc/hadoop")
    }

    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn rack_table(&self) -> PathBuf {
        self.conf().join("racks")
    }

    pub fn data(&self, daemon: &Daemon) -> PathBuf {
        self.0.join("data").join(daemon.id())
    }

    pub fn log(&self, daemon: &Daemon) -> PathBuf {
        self.0.join("logs").join(daemon.id() + ".log")
    }

    pub fn pid_file(&self, daemon: &Daemon) -> PathBuf {
        self.0.join("run").join(daemon.id() + ".pid")
    }

    fn shape_file(&self) -> PathBuf {
        self.0.join("cluster")
    }

    pub fn shape(&self) -> Result<Option<Shape>> {
        Ok(SHAPE.load(&self.shape_file())?)
    }

    pub fn existing_shape(&self) -> Result<Shape> {
        self.shape()?.with_context(|| format!("there is no cluster in {self}; start one with `heddle up`"))
    }

    /// Makes the folder, unless it holds something else that a cluster would write over.
    pub fn create(&self) -> Result<()> {
        create_dir_durably(&RealDisk, &self.0).with_context(|| format!("cannot create {self}"))?;
        let taken = ["etc", "bin", "data"].into_iter().find(|name| self.0.join(name).exists());
        if let Some(name) = taken {
            ensure!(self.shape_file().exists(), "{self} holds {name}/ but no cluster; choose another --dir");
        }
        Ok(())
    }

    /// Waits for any other `up` or `down` of this cluster.
    pub fn lock(&self) -> Result<File> {
        let lock = File::open(&self.0).and_then(|folder| folder.lock().map(|()| folder));
        lock.with_context(|| format!("cannot lock {self}"))
    }

    /// Records the shape, and writes everything that follows from it.
    pub fn write(&self, shape: &Shape) -> Result<()> {
        SHAPE.store(&RealDisk, &self.shape_file(), shape)?;
        self.write_derived(shape, &shape.config(self)?).with_context(|| format!("cannot write in {self}"))
    }

    fn write_derived(&self, shape: &Shape, config: &Config) -> io::Result<()> {
        for dir in [self.conf(), self.bin(), self.0.join("logs"), self.0.join("run")] {
            fs::create_dir_all(dir)?;
        }
        let file_of =
            |key: &str| SITE_FILES.iter().find(|(prefix, _)| key.starts_with(prefix)).map(|(_, file)| *file);
        for file in SITE_FILES.map(|(_, file)| Some(file)).into_iter().chain([None]) {
            let mut part = Config::new();
            for (key, value) in config.iter().filter(|(key, _)| file_of(key) == file) {
                part.set(key, value);
            }
            replace(&self.conf().join(file.unwrap_or("core-site.xml")), |draft| {
                fs::write(draft, part.to_xml())
            })?;
        }
        replace(&self.rack_table(), |draft| fs::write(draft, shape.rack_table()))?;
        // Tools such as mrjob search HADOOP_HOME for this name, and pass it to `hadoop jar`.
        let jar_dir = self.0.join("share/hadoop/tools/lib");
        fs::create_dir_all(&jar_dir)?;
        fs::write(jar_dir.join(format!("hadoop-streaming-{HADOOP_VERSION}.jar")), "")?;
        if let Some(daemon) = shape.zookeeper() {
            zookeeper::prepare(self, &self.data(&daemon), shape.ports[ports::ZOOKEEPER])?;
        }
        let heddle = std::env::current_exe()?;
        for tool in Tool::ALL {
            replace(&self.bin().join(tool.name()), |draft| std::os::unix::fs::symlink(&heddle, draft))?;
        }
        Ok(())
    }
}

/// Commands that run meanwhile see the old file or the new one.
pub fn replace(path: &Path, write: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    tempfile::Builder::new().make_in(path.parent().unwrap_or(path), write)?.persist(path)?;
    Ok(())
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
