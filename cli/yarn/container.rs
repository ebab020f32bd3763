//! `yarn container`. The ResourceManager knows only the containers that have not ended.

use std::io::Write;

use anyhow::Result;
use heddle_common::Config;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_yarn::{NOT_AVAILABLE, YarnClient};

use super::FAILURE;
use super::options::{Options, parsed};
use super::output::{self, Columns, local_time};

pub const USAGE: &str = "\
usage: yarn container -list ATTEMPT_ID|APPLICATION_ID
       yarn container -status CONTAINER_ID";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[&["list"], &["status"]])?;
    let client = YarnClient::new(config)?;
    match action {
        "list" => list(&client, &options.one::<String>(action)?, out).map(|()| 0),
        _ => status(&client, options.one(action)?, out),
    }
}

fn list(client: &YarnClient, id: &str, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: Columns<7> = Columns([
        ("Container-Id", 30),
        ("Start Time", 20),
        ("Finish Time", 20),
        ("State", 20),
        ("Host", 20),
        ("Node Http Address", 20),
        ("LOG-URL", 35),
    ]);
    let attempt = match id.parse::<ApplicationId>() {
        Ok(application) => client.report(application)?.attempt,
        Err(_) => Some(parsed(id)?),
    };
    let reports = attempt.map(|attempt| client.containers(attempt)).transpose()?.unwrap_or_default();
    writeln!(out, "Total number of containers :{}", reports.len())?;
    COLUMNS.heading(out)?;
    for report in reports {
        let (id, node) = (report.id.to_string(), report.node.to_string());
        let started = local_time(report.start_ms, "%a %b %d %H:%M:%S %z %Y");
        COLUMNS.row(
            [&id, &started, NOT_AVAILABLE, "RUNNING", &node, &report.node_url(), &report.log_url],
            out,
        )?;
    }
    Ok(())
}

fn status(client: &YarnClient, id: ContainerId, out: &mut dyn Write) -> Result<i32> {
    let subjects = ["Application for Container", "Application Attempt for Container", "Container"];
    let Some(report) = output::found(client.container(id), &subjects, id, out)? else { return Ok(FAILURE) };
    writeln!(out, "Container Report : ")?;
    let fields = [
        ("Container-Id", id.to_string()),
        ("Start-Time", report.start_ms.to_string()),
        ("Finish-Time", "0".to_owned()),
        ("State", "RUNNING".to_owned()),
        ("Execution-Type", "GUARANTEED".to_owned()),
        ("LOG-URL", report.log_url.clone()),
        ("Host", report.node.to_string()),
        ("NodeHttpAddress", report.node_url()),
        ("ExposedPorts", String::new()),
        ("Diagnostics", "null".to_owned()),
    ];
    output::fields(fields, out)?;
    Ok(0)
}
