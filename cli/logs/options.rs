//! The options of `yarn logs`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::NodeId;
use regex::RegexSet;

pub const USAGE: &str = "\
usage: yarn logs -applicationId ID | -applicationAttemptId ID | -containerId ID [OPTIONS]
  -am N,...|ALL                only these attempts' masters; -1 is the latest
  -nodeAddress HOST:PORT       only this node's containers
  -log_files NAME,...          only these logs
  -log_files_pattern REGEX,... only the logs whose names match
  -size N                      the first N bytes of each, or the last for a negative N
  -out DIR                     write to DIR/NODE/CONTAINER
  -f                           go on printing what is logged, until the application ends
  -appOwner USER               for an application that the ResourceManager has forgotten
  -show_application_log_info   list the containers
  -show_container_log_info     list their logs
  -list_nodes                  list the nodes";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    #[default]
    Print,
    Follow,
    ListContainers,
    ListLogs,
    ListNodes,
}

#[derive(Default)]
pub struct Options {
    application: Option<ApplicationId>,
    pub attempt: Option<AttemptId>,
    pub container: Option<ContainerId>,
    /// Attempts' numbers, with -1 for the latest. An empty list is all of them.
    pub masters: Option<Vec<i32>>,
    pub node: Option<NodeId>,
    pub owner: Option<String>,
    /// The logs' names.
    pub names: Option<RegexSet>,
    pub size: Option<i64>,
    pub out: Option<PathBuf>,
    pub action: Action,
}

impl Options {
    pub fn parse(args: &[String]) -> Result<(ApplicationId, Self)> {
        let mut options = Self::default();
        // Each option is followed by its values, which may be negative numbers.
        let is_value =
            |word: &str| word.strip_prefix('-').is_none_or(|rest| rest.starts_with(char::is_numeric));
        for group in args.chunk_by(|_, next| is_value(next)) {
            options
                .add(&group[0], &group[1..])
                .with_context(|| format!("cannot use `{}`", group.join(" ")))?;
        }
        let attempt = options.attempt.or(options.container.map(|container| container.attempt));
        let Some(id) = options.application.or(attempt.map(|attempt| attempt.application)) else {
            bail!(
                "None of applicationId, appAttemptId and containerId is available, one of them must be specified.\n{USAGE}"
            );
        };
        if let Some(attempt) = options.attempt {
            ensure!(attempt.application == id, "The Application:{id} does not have the AppAttempt:{attempt}");
        }
        if let Some(container) = options.container {
            ensure!(
                container.attempt.application == id,
                "The Application:{id} does not have the container:{container}"
            );
        }
        ensure!(options.action != Action::Follow || options.out.is_none(), "give only one of -f and -out");
        Ok((id, options))
    }

    fn add(&mut self, option: &str, values: &[String]) -> Result<()> {
        let items =
            values.iter().flat_map(|value| value.split(',')).map(str::trim).filter(|item| !item.is_empty());
        let items = Vec::from_iter(items);
        let is_all = items.iter().any(|item| item.eq_ignore_ascii_case("ALL") || ["*", ".*"].contains(item));
        let name = option.strip_prefix("--").or(option.strip_prefix('-')).unwrap_or_default();
        match (name, values) {
            ("applicationId", [id]) => self.application = Some(id.trim().parse()?),
            ("applicationAttemptId", [id]) => self.attempt = Some(id.trim().parse()?),
            ("containerId", [id]) => self.container = Some(id.trim().parse()?),
            ("nodeAddress", [address]) => self.node = Some(address.trim().parse()?),
            ("appOwner", [user]) => self.owner = Some(user.clone()),
            ("size", [bytes]) => self.size = Some(bytes.trim().parse()?),
            ("out", [dir]) => self.out = Some(dir.into()),
            ("am", [_, ..]) if is_all => self.masters = Some(Vec::new()),
            ("am", [_, ..]) => {
                let number = |item: &&str| item.parse().ok().filter(|&number| number == -1 || number > 0);
                let numbers = items.iter().map(number).collect::<Option<_>>();
                self.masters = Some(numbers.context("give ALL, -1 or numbers from 1")?);
            }
            ("log_files" | "logFiles" | "log_files_pattern", [_, ..]) if is_all => {}
            ("log_files" | "logFiles", [_, ..]) => {
                self.choose_names(items.iter().map(|name| format!("^{}$", regex::escape(name))))?
            }
            ("log_files_pattern", [_, ..]) => self.choose_names(items.iter().map(ToString::to_string))?,
            ("f" | "follow", []) => self.choose(Action::Follow)?,
            ("show_application_log_info", []) => self.choose(Action::ListContainers)?,
            ("show_container_log_info", []) => self.choose(Action::ListLogs)?,
            ("list_nodes", []) => self.choose(Action::ListNodes)?,
            // Scripts pass these to get round Hadoop's limits, which Heddle does not have.
            ("size_limit_mb" | "client_max_retries" | "client_retry_interval_ms", [_]) => {}
            _ => bail!("\n{USAGE}"),
        }
        Ok(())
    }

    fn choose(&mut self, action: Action) -> Result<()> {
        ensure!(
            std::mem::replace(&mut self.action, action) == Action::Print,
            "give only one of -f and the lists"
        );
        Ok(())
    }

    fn choose_names(&mut self, patterns: impl Iterator<Item = String>) -> Result<()> {
        ensure!(
            self.names.replace(RegexSet::new(patterns)?).is_none(),
            "give only one of -log_files and -log_files_pattern"
        );
        Ok(())
    }
}
