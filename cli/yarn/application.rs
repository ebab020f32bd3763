//! `yarn application`.

use std::io::{self, Write};

use anyhow::Result;
use heddle_common::ids::ApplicationId;
use heddle_common::{Config, clock};
use heddle_yarn::protocol::exception::APPLICATION_NOT_FOUND;
use heddle_yarn::{
    ApplicationFilter, ApplicationReport, ApplicationState, Expiry, YarnClient, host_and_port,
};

use super::FAILURE;
use super::options::{Options, parsed};
use super::output::{self, Columns, joined, or_not_available};

pub const USAGE: &str = "\
usage: yarn application -list [-appStates STATE,...|ALL] [-appTypes TYPE,...] [-appTags TAG,...]
       yarn application -status ID|NAME
       yarn application -kill ID...
       yarn application -appId ID -changeQueue QUEUE
       yarn application -movetoqueue ID -queue QUEUE
       yarn application -appId ID -updatePriority PRIORITY
       yarn application -appId ID -updateLifetime SECONDS_FROM_NOW";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[
        &["list", "appStates", "appTypes", "appTags"],
        &["status", "appTypes"],
        &["kill"],
        &["changeQueue", "appId"],
        &["movetoqueue", "queue"],
        &["updatePriority", "appId"],
        &["updateLifetime", "appId"],
    ])?;
    let client = YarnClient::new(config)?;
    match action {
        "list" => list(&client, options, out)?,
        "status" => return status(&client, &options.one::<String>(action)?, out),
        "kill" => {
            let ids = options.list(action)?.iter().map(|id| parsed(id)).collect::<Result<Vec<_>, _>>()?;
            return kill(&client, &ids, out);
        }
        "changeQueue" => move_to(&client, options.one("appId")?, &options.one::<String>(action)?, out)?,
        "movetoqueue" => move_to(&client, options.one(action)?, &options.one::<String>("queue")?, out)?,
        "updatePriority" => set_priority(&client, options.one("appId")?, options.one(action)?, out)?,
        _ => set_lifetime(&client, options.one("appId")?, options.one(action)?, out)?,
    }
    Ok(0)
}

fn list(client: &YarnClient, options: &Options, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: Columns<9> = Columns([
        ("Application-Id", 30),
        ("Application-Name", 20),
        ("Application-Type", 20),
        ("User", 10),
        ("Queue", 10),
        ("State", 18),
        ("Final-State", 18),
        ("Progress", 15),
        ("Tracking-URL", 35),
    ]);
    options.bare("list")?;
    let mut filter = ApplicationFilter {
        states: options.states("appStates", ApplicationState::ALL)?,
        types: options.list("appTypes")?.iter().map(|kind| kind.to_uppercase()).collect(),
        tags: options.list("appTags")?,
        ..ApplicationFilter::default()
    };
    if filter.states.is_empty() {
        filter.states =
            vec![ApplicationState::Submitted, ApplicationState::Accepted, ApplicationState::Running];
    }
    let (types, states, tags) = (joined(&filter.types), joined(&filter.states), joined(&filter.tags));
    let reports = client.list(filter)?;
    writeln!(
        out,
        "Total number of applications (application-types: [{types}], states: [{states}] and tags: [{tags}]):{}",
        reports.len()
    )?;
    COLUMNS.heading(out)?;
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
            &or_not_available(report.tracking_url.as_ref()),
        ];
        COLUMNS.row(cells, out)?;
    }
    Ok(())
}

/// A name stands for the newest application that has it.
fn status(client: &YarnClient, id_or_name: &str, out: &mut dyn Write) -> Result<i32> {
    let report = if let Ok(id) = id_or_name.parse::<ApplicationId>() {
        output::found(client.report(id), &["Application"], id, out)?
    } else {
        let named =
            client.list(ApplicationFilter { name: Some(id_or_name.to_owned()), ..Default::default() })?;
        if named.is_empty() {
            writeln!(out, "Application with name '{id_or_name}' doesn't exist in RM or Timeline Server.")?;
        }
        named.into_iter().max_by_key(|report| report.id)
    };
    report.map_or(Ok(FAILURE), |report| Ok(describe(report, out).map(|()| 0)?))
}

fn describe(report: ApplicationReport, out: &mut dyn Write) -> io::Result<()> {
    let ((host, port), usage) = (host_and_port(report.master), report.usage);
    let seconds = |memory, vcores| format!("{memory} MB-seconds, {vcores} vcore-seconds");
    let fields = [
        ("Application-Id", report.id.to_string()),
        ("Application-Name", report.name),
        ("Application-Type", report.application_type),
        ("User", report.user),
        ("Queue", report.queue),
        ("Application Priority", report.priority.to_string()),
        ("Start-Time", report.start_ms.to_string()),
        ("Finish-Time", report.finish_ms.to_string()),
        ("Progress", percentage(report.progress)),
        ("State", report.state.to_string()),
        ("Final-State", report.final_status.to_string()),
        ("Tracking-URL", or_not_available(report.tracking_url)),
        ("RPC Port", port.to_string()),
        ("AM Host", host),
        ("Aggregate Resource Allocation", seconds(usage.memory_mb_seconds, usage.vcore_seconds)),
        (
            "Aggregate Resource Preempted",
            seconds(usage.preempted_memory_mb_seconds, usage.preempted_vcore_seconds),
        ),
        ("Log Aggregation Status", or_not_available(report.log_status)),
        ("Diagnostics", report.diagnostics),
        ("Unmanaged Application", report.is_unmanaged.to_string()),
        ("Application Node Label Expression", "<Not set>".to_owned()),
        ("AM container Node Label Expression", "<DEFAULT_PARTITION>".to_owned()),
    ];
    writeln!(out, "Application Report : ")?;
    output::fields(fields, out)?;
    let (expiry, remaining_s) = report.lifetime.shown();
    writeln!(out, "\tTimeoutType : LIFETIME\tExpiryTime : {expiry}\tRemainingTime : {remaining_s}seconds\n")
}

/// Succeeds if any of the applications exists, as stock Hadoop does.
fn kill(client: &YarnClient, ids: &[ApplicationId], out: &mut dyn Write) -> Result<i32> {
    let mut code = FAILURE;
    for &id in ids {
        match client.report(id) {
            Err(error) if error.is_class(APPLICATION_NOT_FOUND) => {
                writeln!(out, "Application with id '{id}' doesn't exist in RM.")?;
            }
            report => {
                if is_unfinished(&report?, out)? {
                    writeln!(out, "Killing application {id}")?;
                    client.kill(id)?;
                }
                code = 0;
            }
        }
    }
    Ok(code)
}

/// If the application has ended, says so.
fn is_unfinished(report: &ApplicationReport, out: &mut dyn Write) -> io::Result<bool> {
    if report.state.is_final() {
        writeln!(out, "Application {} has already finished ", report.id)?;
    }
    Ok(!report.state.is_final())
}

fn move_to(client: &YarnClient, id: ApplicationId, queue: &str, out: &mut dyn Write) -> Result<()> {
    if is_unfinished(&client.report(id)?, out)? {
        writeln!(out, "Moving application {id} to queue {queue}")?;
        client.move_to_queue(id, queue)?;
        writeln!(out, "Successfully completed move.")?;
    }
    Ok(())
}

fn set_priority(client: &YarnClient, id: ApplicationId, priority: i32, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "Updating priority of an application {id}")?;
    if client.set_priority(id, priority)? == priority {
        return Ok(writeln!(out, "Successfully updated the application {id} with priority '{priority}'")?);
    }
    let outcome = "to cluster max priority OR keeping old priority as application is in final states";
    Ok(writeln!(out, "Updated priority of an application  {id} {outcome}")?)
}

fn set_lifetime(client: &YarnClient, id: ApplicationId, lifetime_s: u32, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "Updating timeout for given timeoutType: LIFETIME of an application {id}")?;
    let wanted = Expiry::after(clock::now_ms(), lifetime_s.into());
    let expiry = client.set_expiry(id, wanted)?;
    let outcome = match expiry == wanted {
        true => format!("Successfully updated LIFETIME of an application {id}"),
        false => format!("Updated lifetime of an application  {id} to queue max/default lifetime"),
    };
    Ok(writeln!(out, "{outcome}. New expiry time is {expiry}")?)
}

fn percentage(fraction: f32) -> String {
    format!("{}%", (f64::from(fraction) * 10_000.0).round() / 100.0)
}
