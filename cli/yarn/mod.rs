//! The `yarn` commands that talk to the ResourceManager, with stock Hadoop's options, output and exit codes.

mod application;
mod attempt;
mod container;
mod node;
pub mod options;
pub mod output;
mod queue;
mod rmadmin;

use std::io::{self, Write};

use anyhow::Result;
use heddle_common::Config;

use self::options::{Misuse, Options};

/// What stock Hadoop exits with after a wrong option, and when something does not exist.
pub const FAILURE: i32 = 255;

/// Takes the options that it understands, writes its output and returns the exit code.
type Action = fn(&Config, &Options, &mut dyn Write) -> Result<i32>;

pub struct Command {
    pub names: &'static [&'static str],
    pub usage: &'static str,
    pub action: Action,
}

const COMMANDS: [Command; 6] = [
    Command { names: &["application", "app"], usage: application::USAGE, action: application::run },
    Command { names: &["applicationattempt"], usage: attempt::USAGE, action: attempt::run },
    Command { names: &["container"], usage: container::USAGE, action: container::run },
    Command { names: &["node"], usage: node::USAGE, action: node::run },
    Command { names: &["queue"], usage: queue::USAGE, action: queue::run },
    Command { names: &["rmadmin"], usage: rmadmin::USAGE, action: rmadmin::run },
];

impl Command {
    pub fn named(name: &str) -> Option<Self> {
        COMMANDS.into_iter().find(|command| command.names.contains(&name))
    }

    /// `args` are those after the command's name. Returns the exit code.
    pub fn run(&self, config: &Config, args: &[String]) -> Result<i32> {
        let (options, mut out) = (Options::new(args), io::BufWriter::new(io::stdout().lock()));
        let outcome = match options.values("help").or(options.values("h")) {
            Some(_) => writeln!(out, "{}", self.usage).map(|()| 0).map_err(Into::into),
            None => (self.action)(config, &options, &mut out),
        };
        out.flush()?;
        match outcome {
            Err(error) if error.is::<Misuse>() => {
                eprintln!("{}: {error}\n{}", self.names[0], self.usage);
                Ok(FAILURE)
            }
            outcome => outcome,
        }
    }
}
