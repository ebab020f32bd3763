//! The command line. An option that only stands for a setting goes straight into the configuration.

use std::path::Path;

use heddle_common::config::Assignment;
use heddle_job::fs::FsPath;
use heddle_job::settings::{CACHE_ARCHIVES, CACHE_FILES, INPUT_FORMAT, OUTPUT_FORMAT, OUTPUT_LAZY, REDUCERS};
use heddle_job::{Config, Error, Result};

use super::settings::{INPUT_PROTOCOL, MAP, OUTPUT_PROTOCOL, PARTITIONER, REDUCE};

pub const DEFAULT_NAME: &str = "streamjob";

#[derive(Default)]
pub struct Options {
    pub inputs: Vec<String>,
    pub output: String,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    pub input_reader: Option<String>,
    /// The URIs of `-file`.
    pub files: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub is_background: bool,
    pub is_verbose: bool,
    pub warnings: Vec<String>,
}

impl Options {
    /// `None` means that the user asked for help.
    pub fn parse(mut args: &[String], config: &mut Config) -> Result<Option<Self>> {
        let (mut options, mut given) = (Self::default(), Vec::new());
        while let Some((flag, rest)) = args.split_first() {
            let Some(name) = flag.strip_prefix("--").or(flag.strip_prefix('-')) else {
                return Err(mistake(format!("Found an unexpected argument: {flag}")));
            };
            let count = match name {
                "help" | "info" | "h" => return Ok(None),
                "background" | "verbose" | "debug" | "lazyOutput" | "inputtagged" => 0,
                "input" | "file" | "jobconf" | "cmdenv" | "cacheFile" | "cacheArchive" => {
                    rest.iter().take_while(|word| !word.starts_with('-')).count().max(1)
                }
                "output" | "mapper" | "combiner" | "reducer" | "numReduceTasks" | "partitioner" | "io"
                | "inputformat" | "outputformat" | "inputreader" | "mapdebug" | "reducedebug" | "dfs"
                | "additionalconfspec" => 1,
                _ => return Err(unrecognized(flag, name)),
            };
            let missing = || mistake(format!("Missing argument for option: {name}"));
            let (values, rest) = rest.split_at_checked(count).ok_or_else(missing)?;
            given.extend(values.iter().map(|value| (name, value.as_str())));
            given.extend((count == 0).then_some((name, "")));
            args = rest;
        }
        // The other options win over these wherever they stand.
        given.sort_by_key(|(name, _)| !matches!(*name, "jobconf" | "additionalconfspec"));
        for (name, value) in given {
            options.take(name, value, config)?;
        }
        if options.inputs.is_empty() || options.output.is_empty() {
            let name = if options.inputs.is_empty() { "input" } else { "output" };
            return Err(mistake(format!("Required argument: -{name} <name>")));
        }
        if options.reducer.take_if(|reducer| reducer == "NONE").is_some() {
            config.set(REDUCERS.key, 0);
        }
        Ok(Some(options))
    }

    fn take(&mut self, name: &str, value: &str, config: &mut Config) -> Result<()> {
        let text = value.to_owned();
        match name {
            "input" => self.inputs.push(text),
            "output" => self.output = text,
            "mapper" => self.mapper = Some(text),
            "combiner" => self.combiner = Some(text),
            "reducer" => self.reducer = Some(text),
            "inputreader" => self.input_reader = Some(text),
            "background" => self.is_background = true,
            "verbose" => self.is_verbose = true,
            "file" => self.files.push(value.parse().or_else(|_| FsPath::local(value))?.to_string()),
            "cacheFile" => config.add_to_list(CACHE_FILES.key, value),
            "cacheArchive" => config.add_to_list(CACHE_ARCHIVES.key, value),
            "numReduceTasks" => drop(config.set(REDUCERS.key, value)),
            "partitioner" => drop(config.set(PARTITIONER.key, value)),
            "inputformat" => drop(config.set(INPUT_FORMAT.key, value)),
            "outputformat" => drop(config.set(OUTPUT_FORMAT.key, value)),
            "lazyOutput" => drop(config.set(OUTPUT_LAZY.key, true)),
            "additionalconfspec" => config.load_file(Path::new(value))?,
            "jobconf" => {
                let assignment: Assignment = value.parse().map_err(|_| not_assignment(name, value))?;
                config.extend([&assignment]);
            }
            "cmdenv" => {
                let assignment = value.split_once('=').filter(|(variable, _)| !variable.is_empty());
                let (variable, value) = assignment.ok_or_else(|| not_assignment(name, value))?;
                self.variables.push((variable.to_owned(), value.to_owned()));
            }
            "io" => {
                for stage in [MAP, REDUCE] {
                    config.set(INPUT_PROTOCOL.key_at(stage), value).set(OUTPUT_PROTOCOL.key_at(stage), value);
                }
            }
            "dfs" => {
                return Err(mistake("-dfs is not supported; put -fs URI before the other options".into()));
            }
            "mapdebug" | "reducedebug" => self
                .warnings
                .push(format!("-{name} is ignored; a script that fails shows its standard error")),
            _ => {}
        }
        Ok(())
    }
}

fn unrecognized(flag: &str, name: &str) -> Error {
    let is_generic = name.starts_with('D') || ["files", "archives", "libjars", "conf", "fs"].contains(&name);
    let advice = if is_generic { "; generic options must come before all the others" } else { "" };
    mistake(format!("Unrecognized option: {flag}{advice}"))
}

fn not_assignment(name: &str, value: &str) -> Error {
    mistake(format!("-{name} takes NAME=VALUE, not {value:?}"))
}

fn mistake(problem: String) -> Error {
    Error::other(format!("{problem}\nTry `mapred streaming -help`"))
}
