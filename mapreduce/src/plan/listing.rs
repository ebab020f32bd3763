//! Finds the files that a job's inputs stand for.

use heddle_common::Config;
use heddle_fs::{FileStatus, FileSystems};

use super::PlanError;
use crate::settings::INPUT_RECURSIVE;

pub fn list(inputs: &[String], config: &Config, files: &FileSystems) -> Result<Vec<FileStatus>, PlanError> {
    if inputs.is_empty() {
        return Err(PlanError::Invalid("the job has no input path".to_owned()));
    }
    let recursive = config.get(&INPUT_RECURSIVE)?;
    let mut found = Vec::new();
    for input in inputs {
        for status in matches(input, files)? {
            add(status, recursive, files, &mut found)?;
        }
    }
    Ok(found)
}

fn matches(input: &str, files: &FileSystems) -> Result<Vec<FileStatus>, PlanError> {
    let pattern = files.resolve(input)?;
    let (hidden, visible): (Vec<_>, Vec<_>) = files.glob(&pattern)?.into_iter().partition(is_hidden);
    if !visible.is_empty() {
        Ok(visible)
    } else if input.contains(['*', '?', '[', '{']) {
        Err(PlanError::NoMatch(pattern))
    } else if hidden.is_empty() {
        Err(PlanError::MissingInput(pattern))
    } else {
        Err(PlanError::HiddenInput(pattern))
    }
}

fn add(
    status: FileStatus,
    recursive: bool,
    files: &FileSystems,
    found: &mut Vec<FileStatus>,
) -> Result<(), PlanError> {
    if !status.is_dir {
        found.push(status);
        return Ok(());
    }
    for entry in files.of(&status.path)?.list(&status.path)?.into_iter().filter(|entry| !is_hidden(entry)) {
        if entry.is_dir && !recursive {
            return Err(PlanError::NestedFolder(entry.path));
        }
        add(entry, recursive, files, found)?;
    }
    Ok(())
}

fn is_hidden(status: &FileStatus) -> bool {
    status.path.name().starts_with(['_', '.'])
}
