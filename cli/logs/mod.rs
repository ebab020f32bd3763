//! `yarn logs`, with stock Hadoop's options, output and exit codes, and `-f` to follow.

mod options;
mod output;
mod sources;

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use heddle_common::Config;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_yarn::protocol::exception::APPLICATION_NOT_FOUND;
use heddle_yarn::settings::AGGREGATES_LOGS;
use heddle_yarn::{ApplicationState, NodeReport, NodeState, YarnClient, YarnError};

use self::options::{Action, Options, USAGE};
use self::output::Output;
use self::sources::Sources;

/// What stock Hadoop exits with, whatever went wrong.
const FAILURE: i32 = 255;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// `args` are those after `logs`. Returns the exit code.
pub fn run(config: &Config, args: &[String]) -> Result<i32> {
    if args.iter().any(|word| ["-help", "--help", "-h"].contains(&word.as_str())) {
        writeln!(io::stdout(), "{USAGE}")?;
        return Ok(0);
    }
    match Options::parse(args).and_then(|(id, options)| show(config, id, &options)) {
        Err(error) if !crate::is_closed_pipe(&error) => {
            eprintln!("{error:#}");
            Ok(FAILURE)
        }
        _ => Ok(0),
    }
}

fn show(config: &Config, id: ApplicationId, options: &Options) -> Result<()> {
    let client = YarnClient::new(config)?;
    let (report, is_reachable) = match client.report(id) {
        Ok(report) => (Some(report), true),
        Err(error)
            if error.is_class(APPLICATION_NOT_FOUND) || matches!(error, YarnError::Unreachable { .. }) =>
        {
            eprintln!(
                "Unable to get ApplicationState. Attempting to fetch logs directly from the filesystem."
            );
            (None, error.is_class(APPLICATION_NOT_FOUND))
        }
        Err(error) => return Err(error.into()),
    };
    let has_ended = report.as_ref().is_none_or(|report| report.state.is_final());
    let is_following = options.action == Action::Follow && !has_ended;
    // There is no master to choose before one has started.
    while is_following && options.masters.is_some() && client.report(id)?.state == ApplicationState::Accepted
    {
        client.await_change(id, ApplicationState::Accepted)?;
    }
    let masters = options.masters.as_ref().map(|numbers| masters(&client, id, numbers)).transpose()?;
    let mut output = Output::new(options, has_ended, masters);
    let mut sources = Sources::new(config, id, report.map(|report| report.user).or(options.owner.clone()));
    if is_following {
        follow(&client, id, options, &mut sources, &mut output)?;
    }
    let nodes = if is_reachable { nodes(&client, options)? } else { Vec::new() };
    sources.visit_nodes(&Vec::from_iter(&nodes), &mut output)?;
    if config.get(&AGGREGATES_LOGS)? || !sources.has_seen_any() {
        sources.visit_aggregated(options.node.as_ref(), &mut output)?;
    }
    if options.action == Action::ListNodes && output.has_matched {
        writeln!(io::stdout())?;
    }
    ensure!(has_ended || is_following || sources.has_seen_any(), "Logs are not available right now.");
    ensure!(sources.has_seen_any(), "Can not find the logs for the application: {id}");
    ensure!(output.has_matched, "Can not find any log file matching the options for the application: {id}");
    Ok(())
}

/// Returns when the application and its containers have ended.
fn follow(
    client: &YarnClient,
    id: ApplicationId,
    options: &Options,
    sources: &mut Sources,
    output: &mut Output,
) -> Result<()> {
    let mut known = nodes(client, options)?;
    // After the first round, only the nodes that hold logs or containers are asked.
    let mut busy = HashSet::<_>::from_iter(known.iter().map(|node| node.id.clone()));
    loop {
        let report = client.report(id)?;
        let running = report.attempt.and_then(|attempt| client.containers(attempt).ok()).unwrap_or_default();
        busy.extend(running.into_iter().map(|container| container.node));
        if options.node.is_none() && busy.iter().any(|id| !known.iter().any(|node| node.id == *id)) {
            known = nodes(client, options)?;
        }
        output.has_growing = false;
        let asked = Vec::from_iter(known.iter().filter(|node| busy.contains(&node.id)));
        busy = sources.visit_nodes(&asked, output)?.into_iter().collect();
        if report.state.is_final() && !output.has_growing {
            return Ok(());
        }
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}

fn nodes(client: &YarnClient, options: &Options) -> Result<Vec<NodeReport>> {
    let mut nodes =
        client.nodes_in(&[NodeState::Running, NodeState::Unhealthy, NodeState::Decommissioning])?;
    nodes.retain(|node| options.node.as_ref().is_none_or(|only| *only == node.id));
    nodes.sort_by(|left, right| left.id.cmp(&right.id));
    Ok(nodes)
}

/// The masters' containers of the attempts with these numbers, or of all if there are none.
fn masters(client: &YarnClient, id: ApplicationId, numbers: &[i32]) -> Result<Vec<ContainerId>> {
    let attempts = client
        .attempts(id)
        .with_context(|| format!("Unable to get AM container informations for the application:{id}"))?;
    let all = Vec::from_iter(attempts.into_iter().filter_map(|attempt| attempt.master_container));
    let find = |&number: &i32| {
        let found = if number == -1 {
            all.last()
        } else {
            all.iter().find(|master| master.attempt.attempt == number)
        };
        let count = all.len();
        found.copied().with_context(|| {
            format!(
                "ERROR: Specified AM containerId ({number}) exceeds the number of AM containers ({count})."
            )
        })
    };
    if numbers.is_empty() { Ok(all) } else { numbers.iter().map(find).collect() }
}
