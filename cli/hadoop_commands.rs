//! `hadoop`, `hdfs`, `mapred` and `yarn`, whether run through a link of that name or as `heddle yarn …`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use heddle_common::Config;
use heddle_yarn::HADOOP_VERSION;

use crate::{jar, settings, yarn};

#[derive(Clone, Copy)]
pub enum Tool {
    Hadoop,
    Hdfs,
    Mapred,
    Yarn,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::Hadoop, Self::Hdfs, Self::Mapred, Self::Yarn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hadoop => "hadoop",
            Self::Hdfs => "hdfs",
            Self::Mapred => "mapred",
            Self::Yarn => "yarn",
        }
    }

    pub fn run(self, args: &[String]) -> Result<i32> {
        let (conf_dir, args) = match args {
            [flag, dir, rest @ ..] if flag == "--config" => (Some(Path::new(dir)), rest),
            _ => (None, args),
        };
        let Some((command, args)) = args.split_first() else { bail!("{}", self.usage()) };
        match (self, command.as_str()) {
            (Self::Hadoop, "fs") | (Self::Hdfs, "dfs") => {
                let (config, args) = configure(conf_dir, args)?;
                Ok(heddle_tools::shell::run(&config, args))
            }
            (Self::Yarn, name) if let Some(command) = yarn::Command::named(name) => {
                let (config, args) = configure(conf_dir, args)?;
                command.run(&config, args)
            }
            (Self::Yarn, "logs") => {
                let (config, args) = configure(conf_dir, args)?;
                crate::logs::run(&config, args)
            }
            (Self::Hadoop | Self::Mapred, "job") => {
                let (config, args) = configure(conf_dir, args)?;
                crate::mapred::JOB.run(&config, args)
            }
            (Self::Hadoop | Self::Yarn, "jar") => jar::run(conf_dir, args),
            (Self::Mapred, "streaming") => {
                jar::run(conf_dir, &[std::slice::from_ref(command), args].concat())
            }
            (_, "version") => {
                print(&format!("Hadoop {HADOOP_VERSION}\nHeddle {}", env!("CARGO_PKG_VERSION")))
            }
            (_, "--help" | "-help" | "-h" | "help") => print(&self.usage()),
            _ => bail!("{} has no command {command:?}; {}", self.name(), self.usage()),
        }
    }

    fn usage(self) -> String {
        let commands = match self {
            Self::Hadoop => "fs ARGS | jar JOB ARGS | job ARGS",
            Self::Hdfs => "dfs ARGS",
            Self::Mapred => "streaming ARGS | job ARGS",
            Self::Yarn => {
                "application | applicationattempt | container | node | queue | rmadmin | logs | jar JOB ARGS"
            }
        };
        format!("usage: {} [--config DIR] {commands} | version", self.name())
    }
}

/// The configuration with the generic options applied, and the arguments after them.
fn configure<'a>(conf_dir: Option<&Path>, args: &'a [String]) -> Result<(Config, &'a [String])> {
    let mut config = settings::load(conf_dir)?;
    let rest = config.apply_generic_options(args)?;
    Ok((config, rest))
}

fn print(text: &str) -> Result<i32> {
    writeln!(io::stdout(), "{text}")?;
    Ok(0)
}
