//! The `heddle` binary: argument parsing, output and the local cluster. It holds no logic of a daemon.

mod arguments;
mod daemon;
mod haadmin;
mod hadoop_commands;
mod jar;
mod local;
mod logs;
mod mapred;
mod run;
mod settings;
mod yarn;

use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Parser;

use arguments::Command;
use daemon::Role;
use hadoop_commands::Tool;

fn main() -> ExitCode {
    // This binary is also the master and the tasks of the built-in jobs.
    if let Some(exit) = heddle_tools::jobs::program().run_container_role() {
        return exit;
    }
    match run() {
        Ok(code) => ExitCode::from(code as u8),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("heddle: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<i32> {
    let words =
        std::env::args_os().map(|word| word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8")));
    let words: Vec<String> = words.collect::<Result<_>>()?;
    let invoked_as = words.first().and_then(|path| Path::new(path).file_name()?.to_str());
    if let Some(tool) = Tool::ALL.into_iter().find(|tool| invoked_as == Some(tool.name())) {
        return tool.run(&words[1..]);
    }
    match Command::parse_from(words) {
        Command::Run { job_and_args } => return run::run(&job_and_args[0], &job_and_args[1..]),
        Command::Hadoop(words) => return Tool::Hadoop.run(&words.args),
        Command::Hdfs(words) => return Tool::Hdfs.run(&words.args),
        Command::Mapred(words) => return Tool::Mapred.run(&words.args),
        Command::Yarn(words) => return Tool::Yarn.run(&words.args),
        Command::Up(options) => local::up(&options)?,
        Command::Status { cluster, json } => local::status(&cluster.folder()?, json)?,
        Command::Down { cluster } => local::down(&cluster.folder()?)?,
        Command::Env { cluster } => local::env(&cluster.folder()?)?,
        Command::Settings => settings::print_reference()?,
        Command::Namenode(options) => daemon::run(Role::NameNode, &options.overrides)?,
        Command::Datanode(options) => daemon::run(Role::DataNode, &options.overrides)?,
        Command::Resourcemanager(options) => daemon::run(Role::ResourceManager, &options.overrides)?,
        Command::Nodemanager(options) => daemon::run(Role::NodeManager, &options.overrides)?,
        Command::Historyserver(options) => daemon::run(Role::HistoryServer, &options.overrides)?,
    }
    Ok(0)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
