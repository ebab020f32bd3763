//! A cluster on this machine: one folder, and one process for each daemon.

mod folder;
mod ports;
mod process;
mod queues;
mod shape;
mod status;
mod up;
mod zookeeper;

use std::io::{self, Write};

use anyhow::Result;
use heddle_common::config::CONF_DIR_VARIABLE;

pub use folder::Folder;
pub use status::status;
pub use up::up;

pub fn down(folder: &Folder) -> Result<()> {
    let shape = folder.existing_shape()?;
    let _lock = folder.lock()?;
    process::stop(folder, &shape.daemons())?;
    Ok(writeln!(io::stdout(), "The cluster is down. Its data is kept in {folder}.")?)
}

pub fn env(folder: &Folder) -> Result<()> {
    folder.existing_shape()?;
    let mut out = io::stdout().lock();
    let (root, conf) = (folder.root(), folder.conf());
    for (variable, path) in [(folder::VARIABLE, root), ("HADOOP_HOME", root), (CONF_DIR_VARIABLE, &conf)] {
        writeln!(out, "export {variable}={}", quoted(path)?)?;
    }
    Ok(writeln!(out, "export PATH={}:\"$PATH\"", quoted(&folder.bin())?)?)
}

/// A path as one word of a shell command.
fn quoted(path: &std::path::Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}
