//! `yarn applicationattempt`.

use std::io::Write;

use anyhow::Result;
use heddle_common::Config;
use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_yarn::{YarnClient, host_and_port};

use super::FAILURE;
use super::options::Options;
use super::output::{self, Columns, or_not_available};

pub const USAGE: &str = "\
usage: yarn applicationattempt -list APPLICATION_ID
       yarn applicationattempt -status ATTEMPT_ID
       yarn applicationattempt -fail ATTEMPT_ID";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[&["list"], &["status"], &["fail"]])?;
    let client = YarnClient::new(config)?;
    match action {
        "list" => list(&client, options.one(action)?, out)?,
        "status" => return status(&client, options.one(action)?, out),
        _ => {
            let id: AttemptId = options.one(action)?;
            writeln!(out, "Failing attempt {id} of application {}", id.application)?;
            client.fail_attempt(id)?;
        }
    }
    Ok(0)
}

fn list(client: &YarnClient, id: ApplicationId, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: Columns<4> = Columns([
        ("ApplicationAttempt-Id", 30),
        ("State", 20),
        ("AM-Container-Id", 35),
        ("Tracking-URL", 35),
    ]);
    let reports = client.attempts(id)?;
    writeln!(out, "Total number of application attempts :{}", reports.len())?;
    COLUMNS.heading(out)?;
    for report in reports {
        let (master, url) = (or_not_available(report.master_container), or_not_available(report.proxy_url));
        COLUMNS.row([&report.id.to_string(), report.state.name(), &master, &url], out)?;
    }
    Ok(())
}

fn status(client: &YarnClient, id: AttemptId, out: &mut dyn Write) -> Result<i32> {
    let subjects = ["Application for AppAttempt", "Application Attempt"];
    let Some(report) = output::found(client.attempt(id), &subjects, id, out)? else { return Ok(FAILURE) };
    let (host, port) = host_and_port(report.master);
    writeln!(out, "Application Attempt Report : ")?;
    let fields = [
        ("ApplicationAttempt-Id", id.to_string()),
        ("State", report.state.to_string()),
        ("AMContainer", or_not_available(report.master_container)),
        ("Tracking-URL", or_not_available(report.proxy_url)),
        ("RPC Port", port.to_string()),
        ("AM Host", host),
        ("Diagnostics", report.diagnostics),
    ];
    output::fields(fields, out)?;
    Ok(0)
}
