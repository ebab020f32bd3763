//! A script's variables: every setting under its old and new names, the task's facts, and the user's own.

use std::collections::BTreeMap;

use heddle_common::ConfigError;
use heddle_common::config::old_names;
use heddle_common::security::hadoop_user;
use heddle_job::{Config, TaskContext, TaskKind, settings as job_settings};

use super::options::DEFAULT_NAME;
use super::settings::{ADDED_ENVIRONMENT, MAP, REDUCE, STAGE_ENVIRONMENT, TASK_ENVIRONMENT, TRUNCATE_LIMIT};

/// Linux refuses to start a program with a longer `NAME=VALUE`.
const LONGEST_VARIABLE: usize = (128 << 10) - 1;

pub type Variables = BTreeMap<String, String>;

/// What to lay over the container's own variables. `added` are those of `-cmdenv`.
pub fn variables(task: &TaskContext, added: &[(String, String)]) -> Result<Variables, ConfigError> {
    let (config, mut variables) = (with_facts(task), Variables::new());
    let limit = usize::try_from(config.get(&TRUNCATE_LIMIT)?).unwrap_or(usize::MAX);
    for (key, raw) in config.iter() {
        let value = config.lookup(key).ok().flatten().unwrap_or_else(|| raw.to_owned());
        let value: String = value.chars().take_while(|&c| c != '\0').take(limit).collect();
        for key in old_names(key).map(|name| -> &str { name }).chain([key]) {
            let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let room = LONGEST_VARIABLE.saturating_sub(name.len() + 1);
            variables.insert(name, value[..value.floor_char_boundary(room)].to_owned());
        }
    }

    let stage = if task.kind == TaskKind::Map { MAP } else { REDUCE };
    let mut listed = config.get_at(&STAGE_ENVIRONMENT, stage)?;
    if listed.is_empty() {
        listed = config.get(&TASK_ENVIRONMENT)?;
    }
    let prefix = STAGE_ENVIRONMENT.key_at(stage) + ".";
    let keyed = config.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value)));
    for (name, value) in listed.iter().filter_map(|assignment| assignment.split_once('=')).chain(keyed) {
        variables.insert(name.to_owned(), expand(value));
    }

    let spaced = config.get(&ADDED_ENVIRONMENT)?;
    let spaced = spaced.split(' ').filter_map(|assignment| assignment.split_once('='));
    variables.extend(spaced.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(added.iter().cloned());
    Ok(variables)
}

fn with_facts(task: &TaskContext) -> Config {
    let mut config = task.config.clone();
    let user = hadoop_user();
    let defaults = [("mapreduce.job.name", DEFAULT_NAME), ("mapreduce.job.user.name", &user)];
    let declared =
        job_settings::ALL.iter().chain(heddle_common::settings::ALL).map(|info| (info.key, info.default));
    for (key, default) in declared.chain(defaults) {
        if !default.is_empty() && task.config.lookup(key).is_ok_and(|value| value.is_none()) {
            config.set(key, default);
        }
    }
    config
        .set("mapreduce.job.id", task.attempt.task.job)
        .set("mapreduce.task.id", task.attempt.task)
        .set("mapreduce.task.attempt.id", task.attempt)
        .set("mapreduce.task.ismap", task.kind == TaskKind::Map)
        .set("mapreduce.task.partition", task.index)
        .set("mapreduce.job.local.dir", task.scratch_dir.display())
        .set(job_settings::MAPS.key, task.maps)
        .set(job_settings::REDUCERS.key, task.reducers);
    if let Some(output) = task.output {
        config.set("mapreduce.output.fileoutputformat.outputdir", output);
    }
    if let Some(dir) = task.draft_dir {
        config.set("mapreduce.task.output.dir", dir);
    }
    if let [piece] = task.pieces
        && let Some(file) = &piece.file
    {
        config
            .set("mapreduce.map.input.file", file)
            .set("mapreduce.map.input.start", piece.start)
            .set("mapreduce.map.input.length", piece.length);
    }
    config
}

/// Replaces each `$NAME` with the container's variable, except that `$PWD` is wherever the script is.
fn expand(value: &str) -> String {
    let mut pieces = value.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let len = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
        let found = match &piece[..len] {
            "" => "$".to_owned(),
            "PWD" => ".".to_owned(),
            name => std::env::var(name).unwrap_or_default(),
        };
        text + &found + &piece[len..]
    })
}
