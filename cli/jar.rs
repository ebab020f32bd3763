//! `yarn jar`: finds out what `JOB` is, and runs its driver.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use heddle_common::config::CONF_DIR_VARIABLE;
use heddle_tools::jobs::{self, BUILT_INS, BuiltIn};

use crate::settings;

pub enum Job {
    BuiltIn(&'static BuiltIn),
    Binary(PathBuf),
}

impl Job {
    /// A job binary wins over a built-in of the same name. Nothing is run to find out.
    pub fn find(name: &str) -> Result<Self> {
        let is_job_binary = File::open(name).map(heddle_job::is_job_binary);
        let wanted = if is_streaming_jar(name) { "streaming" } else { name };
        let built_in = BUILT_INS.iter().find(|built_in| built_in.name == wanted);
        match (is_job_binary, built_in) {
            (Ok(true), _) => Ok(Self::Binary(std::path::absolute(name)?)),
            (_, Some(built_in)) => Ok(Self::BuiltIn(built_in)),
            (Ok(false), None) if name.ends_with(".jar") => {
                bail!(
                    "{name} is a Java archive, which Heddle cannot run; give a job binary or one of {}",
                    names()
                )
            }
            (Ok(false), None) => {
                bail!(
                    "{name} is not a job binary; build one on the heddle-job crate, or give one of {}",
                    names()
                )
            }
            (Err(error), None) => {
                bail!("cannot open the job {name}: {error}; the built-in jobs are {}", names())
            }
        }
    }
}

/// Scripts have the path at which their Hadoop kept it, so the file need not exist.
fn is_streaming_jar(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with("hadoop") && name.contains("streaming") && name.ends_with(".jar")
}

pub fn run(conf_dir: Option<&Path>, args: &[String]) -> Result<i32> {
    let Some((name, args)) = args.split_first() else {
        bail!("usage: yarn jar JOB ARGS...\n\n{}", built_ins_help())
    };
    // A pattern such as hadoop-streaming*.jar may have matched several names.
    let args =
        &args[args.iter().take_while(|word| is_streaming_jar(name) && is_streaming_jar(word)).count()..];
    let job = Job::find(name)?;
    let config = settings::load(conf_dir)?;
    match job {
        Job::BuiltIn(built_in) => Ok(jobs::program().run_driver(built_in.driver, config, args).into()),
        Job::Binary(path) => {
            let error =
                Command::new(&path).args(args).envs(conf_dir.map(|dir| (CONF_DIR_VARIABLE, dir))).exec();
            Err(error).with_context(|| format!("cannot run {name} (is it executable?)"))
        }
    }
}

pub fn built_ins_help() -> String {
    let lines = BUILT_INS.iter().map(|built_in| format!("\n  {:<13} {}", built_in.name, built_in.summary));
    lines.fold("Built-in jobs:".to_owned(), |help, line| help + &line)
}

fn names() -> String {
    BUILT_INS.iter().map(|built_in| built_in.name).collect::<Vec<_>>().join(", ")
}
