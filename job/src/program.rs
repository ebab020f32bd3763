use std::process::ExitCode;

use heddle_common::{Config, describe};
use heddle_mapreduce::{Job, JobKind};
use heddle_mrappmaster::{Role, run_master, run_worker};

use crate::{Cluster, Error, Result};

/// Runs a program's jobs. It receives the arguments that follow the generic options.
pub type Driver = fn(&Cluster, &[String]) -> Result<()>;

/// The jobs of one executable.
#[derive(Default)]
pub struct Program {
    kinds: Vec<JobKind>,
}

impl Program {
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a job, so that tasks can find its code.
    #[must_use]
    pub fn job<J: Job>(mut self) -> Self {
        self.kinds.push(JobKind::of::<J>());
        self
    }

    /// Does what the process was started for: in a container a master's or a worker's part, and otherwise
    /// the driver's. Call it first in `main`, since whatever precedes it runs in every container too.
    pub fn main(self, driver: Driver) -> ExitCode {
        self.run_container_role().unwrap_or_else(|| {
            let start = || Ok((Config::from_env()?, arguments()?));
            exit_code(start().and_then(|(config, args)| self.drive(driver, config, &args))).into()
        })
    }

    /// The first half of [`main`](Self::main), for a program with a command line of its own. `None` means
    /// that this process is neither a master nor a worker.
    pub fn run_container_role(&self) -> Option<ExitCode> {
        let outcome = match Role::from_args(&arguments().ok()?)? {
            Role::Master => run_master(&self.kinds),
            Role::Worker { master } => run_worker(master, &self.kinds),
        };
        Some(exit_code(outcome.map_err(Error::from)).into())
    }

    /// The second half: runs a driver, prints its error if it fails, and returns the exit code.
    pub fn run_driver(self, driver: Driver, config: Config, args: &[String]) -> u8 {
        exit_code(self.drive(driver, config, args))
    }

    fn drive(self, driver: Driver, mut config: Config, args: &[String]) -> Result<()> {
        let args = config.apply_generic_options(args)?;
        config.check_protections()?;
        driver(&Cluster::new(config, self.kinds)?, args)
    }
}

fn arguments() -> Result<Vec<String>> {
    let words = std::env::args_os().skip(1).map(|word| word.into_string());
    words
        .collect::<Result<_, _>>()
        .map_err(|word| Error::other(format!("the argument {word:?} is not UTF-8")))
}

fn exit_code(outcome: Result<()>) -> u8 {
    let Err(error) = outcome else { return 0 };
    let prefix = if matches!(error, Error::Usage(_)) { "" } else { "heddle: " };
    crate::display::say(format_args!("{prefix}{}", describe(&error)));
    error.exit_code()
}
