//! Hadoop Streaming: a job whose mapper, combiner and reducer are any programs that filter lines.
//!
//! `options` turns the command line into a [`Streaming`] job, which runs its `script`s as `child` processes.
//! It uses only what any job's author can.

mod aggregate;
mod child;
mod environment;
mod field_selection;
mod job;
mod key_fields;
mod messages;
mod options;
mod protocol;
mod route;
mod script;
pub mod settings;
mod shuffle;
mod stages;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use heddle_job::{Cluster, Conventions, Error, PlanError, Result};

pub use self::job::Streaming;
use self::options::Options;

const HELP: &str = include_str!("help.txt");

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    run(cluster, args).map_err(|error| match exit_code(&error) {
        Some(code) => error.with_exit_code(code),
        None => error,
    })
}

fn run(cluster: &Cluster, args: &[String]) -> Result<()> {
    let mut config = cluster.config().clone();
    let Some(options) = Options::parse(args, &mut config)? else {
        return Ok(io::stdout().write_all(HELP.as_bytes())?);
    };
    options.warnings.iter().for_each(|warning| tell(warning));
    let streaming = Streaming::new(&options, &mut config)?;
    let mut job = cluster.job(streaming).conventions(Conventions::Streaming);
    job = job.name(options::DEFAULT_NAME).inputs(&options.inputs).output(&options.output);
    for (key, value) in config.iter() {
        job = job.set(key, value);
    }
    for path in &options.files {
        job = job.side_file(path);
    }
    if options.is_verbose {
        config.iter().for_each(|(key, value)| tell(&format!("STREAM: {key}={value}")));
    }
    if options.is_background && config.get(&settings::MAY_DETACH)? {
        return job.start().map(|_| tell("Job is running in background."));
    }
    if options.is_background {
        tell("-background is ignored, because this cluster ends with the command");
    }
    job.run().map(drop)
}

fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Hadoop Streaming's codes. Whatever else goes wrong ends with 1.
fn exit_code(error: &Error) -> Option<u8> {
    match error {
        Error::Plan(PlanError::MissingInput(_) | PlanError::NoMatch(_) | PlanError::HiddenInput(_)) => {
            Some(2)
        }
        Error::MissingSideFile(_) => Some(2),
        Error::Config(_) | Error::Plan(PlanError::Config(_) | PlanError::Invalid(_)) => Some(3),
        Error::OutputExists(_) => Some(4),
        Error::Plan(_) | Error::SideFile { .. } | Error::Fs(_) | Error::Io(_) | Error::Yarn(_) => Some(5),
        _ => None,
    }
}
