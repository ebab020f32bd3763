//! `yarn application`, with stock Hadoop's options, output and exit codes.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_yarn::protocol::exception::APPLICATION_NOT_FOUND;
use heddle_yarn::{ApplicationFilter, ApplicationReport, ApplicationState, YarnClient};

const USAGE: &str = "\
usage: yarn application -list [-appStates STATE,...|ALL] [-appTypes TYPE,...] [-appTags TAG,...]
       yarn application -status ID
       yarn application -kill ID...";

/// What stock Hadoop exits with for an application that does not exist.
const NOT_FOUND: i32 = 255;
const NOT_AVAILABLE: &str = "N/A";

#[derive(Debug, PartialEq)]
enum Command {
    Help,
    List(Box<ApplicationFilter>),
    Status(ApplicationId),
    Kill(Vec<ApplicationId>),
}

/// `args` are those after `application`. Returns the exit code.
pub fn run(config: &Config, args: &[String]) -> Result<i32> {
    let out = &mut io::stdout().lock();
    match parse(args)? {
        Command::Help => writeln!(out, "{USAGE}")?,
        Command::List(filter) => list(&YarnClient::new(config)?, *filter, out)?,
        Command::Status(id) => match find(&YarnClient::new(config)?, id, out)? {
            Some(report) => status(&report, out)?,
            None => return Ok(NOT_FOUND),
        },
        Command::Kill(ids) => return kill(&YarnClient::new(config)?, &ids, out),
    }
    Ok(0)
}

fn parse(args: &[String]) -> Result<Command> {
    let mut command = None;
    let mut filter = ApplicationFilter::default();
    // Each option is followed by its values.
    for group in args.chunk_by(|_, next| !next.starts_with('-')) {
        let items = group[1..].iter().flat_map(|value| value.split(',')).map(str::trim);
        let items = Vec::from_iter(items.filter(|item| !item.is_empty()).map(str::to_owned));
        let option = group[0].strip_prefix("--").or(group[0].strip_prefix('-'));
        match (option.unwrap_or_default(), items.as_slice(), &command) {
            ("help" | "h", _, _) => return Ok(Command::Help),
            ("list", [], None) => command = Some(Command::List(Box::default())),
            ("status", [id], None) => command = Some(Command::Status(id.parse()?)),
            ("kill", [_, ..], None) => {
                command = Some(Command::Kill(items.iter().map(|id| id.parse()).collect::<Result<_, _>>()?));
            }
            ("appStates", [_, ..], _) => filter.states = states(&items)?,
            ("appTypes", [_, ..], _) => filter.types = items.iter().map(|kind| kind.to_uppercase()).collect(),
            ("appTags", [_, ..], _) => filter.tags = items,
            _ => bail!("cannot use `{}` here\n{USAGE}", group.join(" ")),
        }
    }
    if filter.states.is_empty() {
        filter.states =
            vec![ApplicationState::Submitted, ApplicationState::Accepted, ApplicationState::Running];
    }
    match command.with_context(|| format!("give one of -list, -status and -kill\n{USAGE}"))? {
        Command::List(_) => Ok(Command::List(Box::new(filter))),
        other => Ok(other),
    }
}

/// The named states, in the order in which an application passes through them.
fn states(names: &[String]) -> Result<Vec<ApplicationState>> {
    let all = ApplicationState::ALL;
    if names.iter().any(|name| name.eq_ignore_ascii_case("ALL")) {
        return Ok(all.to_vec());
    }
    if let Some(name) = names.iter().find(|name| ApplicationState::named(name).is_none()) {
        bail!("the application state {name} is invalid; use ALL or any of {}", joined(all));
    }
    let is_named =
        |state: &ApplicationState| names.iter().any(|name| ApplicationState::named(name) == Some(*state));
    Ok(all.iter().copied().filter(is_named).collect())
}

fn list(client: &YarnClient, filter: ApplicationFilter, out: &mut impl Write) -> Result<()> {
    let (types, states, tags) = (joined(&filter.types), joined(&filter.states), joined(&filter.tags));
    let reports = client.list(filter)?;
    writeln!(
        out,
        "Total number of applications (application-types: [{types}], states: [{states}] and tags: [{tags}]):{}",
        reports.len()
    )?;
    let headings =
        "Application-Id Application-Name Application-Type User Queue State Final-State Progress Tracking-URL";
    row(headings.split(' '), out)?;
    for report in &reports {
        let cells = [
            &report.id.to_string(),
            &report.name,
            &report.application_type,
            &report.user,
            &report.queue,
            report.state.name(),
            report.final_status.name(),
            &percentage(report.progress),
            report.tracking_url.as_deref().unwrap_or(NOT_AVAILABLE),
        ];
        row(cells, out)?;
    }
    Ok(())
}

fn row<'a>(cells: impl IntoIterator<Item = &'a str>, out: &mut impl Write) -> io::Result<()> {
    const WIDTHS: [usize; 9] = [30, 20, 20, 10, 10, 18, 18, 15, 35];
    let padded =
        cells.into_iter().zip(WIDTHS).map(|(cell, width)| format!("{:>width$}", printable(cell, &[])));
    writeln!(out, "{}", Vec::from_iter(padded).join("\t"))
}

fn status(report: &ApplicationReport, out: &mut impl Write) -> io::Result<()> {
    let master = report.master.as_ref();
    let seconds = |memory, vcores| format!("{memory} MB-seconds, {vcores} vcore-seconds");
    let fields = [
        ("Application-Id", report.id.to_string()),
        ("Application-Name", report.name.clone()),
        ("Application-Type", report.application_type.clone()),
        ("User", report.user.clone()),
        ("Queue", report.queue.clone()),
        ("Application Priority", report.priority.to_string()),
        ("Start-Time", report.start_ms.to_string()),
        ("Finish-Time", report.finish_ms.to_string()),
        ("Progress", percentage(report.progress)),
        ("State", report.state.to_string()),
        ("Final-State", report.final_status.to_string()),
        ("Tracking-URL", report.tracking_url.as_deref().unwrap_or(NOT_AVAILABLE).to_owned()),
        ("RPC Port", master.map_or(-1, |master| master.port.into()).to_string()),
        ("AM Host", master.map_or(NOT_AVAILABLE, |master| &master.host).to_owned()),
        (
            "Aggregate Resource Allocation",
            seconds(report.usage.memory_mb_seconds, report.usage.vcore_seconds),
        ),
        ("Aggregate Resource Preempted", seconds(0, 0)),
        ("Log Aggregation Status", "DISABLED".to_owned()),
        ("Diagnostics", report.diagnostics.clone()),
        ("Unmanaged Application", "false".to_owned()),
        ("Application Node Label Expression", "<Not set>".to_owned()),
        ("AM container Node Label Expression", "<DEFAULT_PARTITION>".to_owned()),
    ];
    writeln!(out, "Application Report : ")?;
    for (name, value) in fields {
        let kept: &[char] = if name == "Diagnostics" { &['\n', '\t'] } else { &[] };
        writeln!(out, "\t{name} : {}", printable(&value, kept))?;
    }
    writeln!(out, "\tTimeoutType : LIFETIME\tExpiryTime : UNLIMITED\tRemainingTime : -1seconds\n")
}

/// Succeeds if any of the applications exists, as stock Hadoop does.
fn kill(client: &YarnClient, ids: &[ApplicationId], out: &mut impl Write) -> Result<i32> {
    let mut code = NOT_FOUND;
    for &id in ids {
        let Some(report) = find(client, id, out)? else { continue };
        if report.state.is_final() {
            writeln!(out, "Application {id} has already finished ")?;
        } else {
            writeln!(out, "Killing application {id}")?;
            client.kill(id)?;
        }
        code = 0;
    }
    Ok(code)
}

/// The application's report. If there is none, says so.
fn find(client: &YarnClient, id: ApplicationId, out: &mut impl Write) -> Result<Option<ApplicationReport>> {
    match client.report(id) {
        Err(error) if error.is_class(APPLICATION_NOT_FOUND) => {
            writeln!(out, "Application with id '{id}' doesn't exist in RM.")?;
            Ok(None)
        }
        report => Ok(Some(report?)),
    }
}

fn percentage(fraction: f32) -> String {
    format!("{}%", (f64::from(fraction) * 10_000.0).round() / 100.0)
}

fn joined(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(", ")
}

/// Other users chose this text, so it must not add rows to a table or drive the terminal.
fn printable(text: &str, kept: &[char]) -> String {
    text.replace(|character: char| character.is_control() && !kept.contains(&character), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Command> {
        parse(&Vec::from_iter(line.split_whitespace().map(str::to_owned)))
    }

    #[test]
    fn options_come_in_any_order_and_case() {
        let expected = ApplicationFilter {
            states: vec![ApplicationState::Running, ApplicationState::Killed],
            types: vec!["SPARK".to_owned()],
            ..ApplicationFilter::default()
        };
        let command = parsed("-appStates killed, Running --list -appTypes spark").unwrap();
        assert_eq!(command, Command::List(Box::new(expected)));
    }

    #[test]
    fn mistakes_are_named() {
        for (line, complaint) in [
            ("", "give one of"),
            ("list", "`list`"),
            ("-kill", "`-kill`"),
            ("-list -status application_1_0001", "`-status application_1_0001`"),
            ("-status job_1_0001", "job_1_0001"),
            ("-list -appStates DONE", "DONE is invalid"),
        ] {
            let error = parsed(line).unwrap_err().to_string();
            assert!(error.contains(complaint), "{line}: {error}");
        }
    }

    #[test]
    fn progress_has_at_most_two_decimals() {
        assert_eq!([0.0, 0.05, 1.0 / 3.0, 1.0].map(percentage), ["0%", "5%", "33.33%", "100%"]);
    }
}
