//! Finds the files that a job's inputs stand for.

use heddle_common::Config;
use heddle_formats::Codec;
use heddle_fs::{FileStatus, FileSystems};

use super::{JobInput, PlanError};
pub use crate::input::LZO_INDEX_SUFFIX;
use crate::input::Layout;
use crate::settings::INPUT_RECURSIVE;

pub struct InputFile<'a> {
    pub status: FileStatus,
    /// Of the job's input that it belongs to.
    pub index: usize,
    pub layout: &'a Layout,
}

/// `layouts[i]` is that of `inputs[i]`.
pub fn list<'a>(
    inputs: &[JobInput],
    layouts: &'a [Layout],
    config: &Config,
    files: &FileSystems,
) -> Result<Vec<InputFile<'a>>, PlanError> {
    if inputs.is_empty() {
        return Err(PlanError::Invalid("the job has no input path".to_owned()));
    }
    let recursive = config.get(&INPUT_RECURSIVE)?;
    let mut all = Vec::new();
    for (index, (input, layout)) in inputs.iter().zip(layouts).enumerate() {
        let mut found = Vec::new();
        for path in paths(&input.path, files) {
            for status in matches(path, files)? {
                add(status, recursive, files, &mut found)?;
            }
        }
        all.extend(found.into_iter().map(|status| InputFile { status, index, layout }));
    }
    Ok(all)
}

/// Commas outside a glob's braces separate paths, unless the whole is the name of something.
fn paths<'a>(list: &'a str, files: &FileSystems) -> Vec<&'a str> {
    if !list.contains(',') || matches(list, files).is_ok() {
        return vec![list];
    }
    let mut depth = 0u32;
    let is_separator = |letter| {
        depth = (depth + u32::from(letter == '{')).saturating_sub((letter == '}').into());
        letter == ',' && depth == 0
    };
    let paths: Vec<_> = list.split(is_separator).map(str::trim).filter(|path| !path.is_empty()).collect();
    if paths.is_empty() { vec![list] } else { paths }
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
        let indexed = status.path.name().strip_suffix(LZO_INDEX_SUFFIX);
        found.extend((indexed.and_then(Codec::of_file) != Some(Codec::Lzop)).then_some(status));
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
