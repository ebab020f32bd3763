//! `hdfs dfs`: Hadoop's file shell, with its output, messages and exit codes.
//!
//! A command is one [`Command`] in [`COMMANDS`], which also gives its parsing, usage and help.

mod command;
mod copy;
mod draft;
mod entry;
mod failure;
mod files;
mod ls;
pub mod settings;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;

use heddle_common::Config;
use heddle_fs::FileSystems;

use self::command::{Arguments, Command};
use self::failure::{Failure, Result};

const COMMANDS: &[Command] = &[files::CAT, copy::GET, HELP, ls::LS, files::MKDIR, copy::PUT, files::RM];

const EXIT_FAILURE: i32 = 1;
const EXIT_USAGE: i32 = 255;

/// What stands in for the standard streams.
pub struct Streams<'a> {
    pub input: &'a mut dyn Read,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
}

/// Runs one command, given without the generic options, and returns its exit code.
pub fn run(config: &Config, args: &[String]) -> i32 {
    // `Stdout` would search every byte of a `-cat` for line ends.
    match io::stdout().as_fd().try_clone_to_owned() {
        Ok(stdout) => {
            let output = &mut BufWriter::new(File::from(stdout));
            run_with(config, args, Streams { input: &mut io::stdin(), output, errors: &mut io::stderr() })
        }
        Err(error) => {
            eprintln!("cannot use standard output: {error}");
            EXIT_FAILURE
        }
    }
}

/// Like [`run`], with other streams.
pub fn run_with(config: &Config, args: &[String], mut streams: Streams<'_>) -> i32 {
    let Some((word, rest)) = args.split_first() else {
        streams.complain(&usage());
        return EXIT_USAGE;
    };
    let Some((name, command)) = word.strip_prefix('-').and_then(|name| Some((name, find(name)?))) else {
        let hint = find(word).map(|_| format!("Did you mean -{word}?  This command begins with a dash.\n"));
        streams.complain(&format!("{word}: Unknown command\n{}{}", hint.unwrap_or_default(), usage()));
        return EXIT_USAGE;
    };
    let arguments = match command.parse(rest) {
        Ok(arguments) => arguments,
        Err(problem) => {
            streams.complain(&format!(
                "{word}: {problem}\nUsage: hadoop fs [generic options] {word} {}",
                command.usage
            ));
            return EXIT_USAGE;
        }
    };
    let file_systems = match FileSystems::new(config) {
        Ok(file_systems) => file_systems,
        Err(error) => {
            streams.complain(&format!("{name}: {}", heddle_common::describe(&error)));
            return EXIT_FAILURE;
        }
    };
    let mut shell = Shell { name, config, file_systems, streams, has_failed: false };
    match (command.run)(&mut shell, &arguments)
        .and_then(|()| shell.streams.output.flush().map_err(Failure::output))
    {
        Ok(()) | Err(Failure::ClosedPipe) => {}
        Err(Failure::Item(message) | Failure::Fatal(message)) => shell.report(&message),
    }
    if shell.has_failed { EXIT_FAILURE } else { 0 }
}

impl Streams<'_> {
    fn complain(&mut self, message: &str) {
        // Output first, so that a terminal shows both in order. There is nowhere to report a failure here.
        let _ = self.output.flush();
        let _ = writeln!(self.errors, "{message}");
    }
}

/// A running command.
struct Shell<'a, 's> {
    name: &'a str,
    config: &'a Config,
    file_systems: FileSystems,
    streams: Streams<'s>,
    has_failed: bool,
}

impl Shell<'_, '_> {
    /// Acts on each item. One that fails is reported, and the rest still get their turn.
    fn for_each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut act: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for item in items {
            match act(self, item) {
                Err(Failure::Item(message)) => self.report(&message),
                other => other?,
            }
        }
        Ok(())
    }

    fn print(&mut self, line: std::fmt::Arguments<'_>) -> Result<()> {
        writeln!(self.streams.output, "{line}").map_err(Failure::output)
    }

    fn report(&mut self, message: &str) {
        self.has_failed = true;
        self.streams.complain(&format!("{}: {message}", self.name));
    }
}

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.names.contains(&name))
}

fn usage() -> String {
    let lines = COMMANDS
        .iter()
        .flat_map(|command| command.names.iter().map(|name| format!("\n\t[-{name} {}]", command.usage)));
    format!("Usage: hadoop fs [generic options]{}", lines.collect::<String>())
}

const HELP: Command = Command {
    names: &["help"],
    usage: "[cmd ...]",
    help: "Describes the given commands, or all of them.",
    flags: &[],
    min_operands: 0,
    run: help,
};

fn help(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let mut names = arguments.operands.clone();
    if names.is_empty() {
        shell.print(format_args!("{}\n", usage()))?;
        names.extend(COMMANDS.iter().map(|command| command.names[0]));
    }
    shell.for_each(names, |shell, name| {
        let command = find(name).ok_or_else(|| Failure::Item(format!("{name}: Unknown command")))?;
        shell.print(format_args!("-{name} {} :\n  {}\n", command.usage, command.help.replace('\n', "\n  ")))
    })
}
