//! `mapred job`, with stock Hadoop's options, output and exit codes.

mod history;
mod history_json;
mod link;
mod list;
mod status;

use std::io::{self, Write};

use anyhow::{Context, Result};
use heddle_common::Config;
use heddle_common::config::SettingValue;
use heddle_common::ipc::{CallError, RemoteError};
use heddle_mapreduce::{JobId, TaskAttemptId};
use heddle_mrappmaster::client_service::proto::JobState;
use heddle_mrappmaster::settings::Priority;
use heddle_yarn::YarnClient;

use self::link::Job;
use crate::yarn::options::{Misuse, Options, parsed};
use crate::yarn::{Command, FAILURE};

const USAGE: &str = "\
usage: mapred job -list [all]
       mapred job -status JOB
       mapred job -counter JOB GROUP COUNTER
       mapred job -kill JOB
       mapred job -kill-task ATTEMPT | -fail-task ATTEMPT
       mapred job -set-priority JOB VERY_HIGH|HIGH|NORMAL|LOW|VERY_LOW|DEFAULT|NUMBER
       mapred job -events JOB FIRST COUNT
       mapred job -list-attempt-ids JOB MAP|REDUCE pending|running|completed|failed|killed
       mapred job -history [all] JOB|FILE [-outfile FILE] [-format human|json]
       mapred job -config JOB FILE
       mapred job -logs JOB [ATTEMPT]
       mapred job -list-active-trackers | -list-blacklisted-trackers";

pub const JOB: Command = Command { names: &["job"], usage: USAGE, action: run };

fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let refusal = match act(config, options, out) {
        Err(error) if error.is::<link::NoSuchJob>() => error.to_string(),
        Err(error)
            if error.downcast_ref().is_some_and(|it: &CallError| it.is_class(RemoteError::ACCESS_DENIED)) =>
        {
            error.to_string()
        }
        outcome => return outcome,
    };
    refuse(&refusal, out)
}

fn refuse(message: &str, out: &mut dyn Write) -> Result<i32> {
    writeln!(out, "{message}")?;
    Ok(FAILURE)
}

fn act(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[
        &["list"],
        &["status"],
        &["counter"],
        &["kill"],
        &["kill-task"],
        &["fail-task"],
        &["set-priority"],
        &["events"],
        &["list-attempt-ids"],
        &["history", "outfile", "format"],
        &["config"],
        &["logs"],
        &["list-active-trackers"],
        &["list-blacklisted-trackers"],
    ])?;
    let find = |id: &str| Job::find(config, parsed::<JobId>(id)?);
    match (action, options.values(action).unwrap_or_default()) {
        ("list", []) => list::jobs(&YarnClient::new(config)?, false, out)?,
        ("list", [all]) if all == "all" => list::jobs(&YarnClient::new(config)?, true, out)?,
        ("status", [job]) => status::status(&mut find(job)?, out)?,
        ("counter", [job, group, name]) => status::counter(&mut find(job)?, group, name, out)?,
        ("kill", [job]) => return kill(&mut find(job)?, out),
        ("kill-task" | "fail-task", [attempt]) => {
            return stop_attempt(config, parsed(attempt)?, action == "fail-task", out);
        }
        ("set-priority", [job, priority]) => {
            let Priority(priority) = Priority::parse(priority.trim())
                .map_err(|expected| Misuse(format!("the priority must be {expected}")))?;
            YarnClient::new(config)?.set_priority(find(job)?.id.0, priority)?;
            writeln!(out, "Changed job priority.")?;
        }
        ("events", [job, first, count]) => {
            let (first, count) = (parsed(first)?, parsed(count)?);
            status::events(&mut find(job)?, first, count, out)?;
        }
        ("list-attempt-ids", [job, kind, state]) => {
            let choice = status::choice_of_tasks(kind, state)?;
            status::attempt_ids(&mut find(job)?, choice, out)?;
        }
        ("history", [source]) => history::run(config, source, false, options, out)?,
        ("history", [all, source]) if all == "all" => history::run(config, source, true, options, out)?,
        ("config", [job, file]) => {
            let xml = link::record(config, parsed(job)?)?.config.to_xml();
            std::fs::write(file, xml).with_context(|| format!("cannot write {file}"))?;
        }
        ("logs", [job]) => return logs(config, parsed(job)?, None),
        ("logs", [job, attempt]) => return logs(config, parsed(job)?, Some(parsed(attempt)?)),
        ("list-active-trackers", []) => {
            let nodes = YarnClient::new(config)?.nodes()?;
            nodes.iter().try_for_each(|node| writeln!(out, "tracker_{}", node.id))?;
        }
        // In YARN each job avoids nodes by itself, so Hadoop's list is always empty too.
        ("list-blacklisted-trackers", []) => {}
        _ => return Err(Misuse(format!("-{action} takes other values")).into()),
    }
    Ok(0)
}

fn kill(job: &mut Job, out: &mut dyn Write) -> Result<i32> {
    let id = job.id;
    match job.report.job_state() {
        JobState::JFailed | JobState::JError => {
            refuse(&format!("Could not mark the job {id} as killed, as it has already failed."), out)
        }
        JobState::JKilled => refuse(&format!("The job {id} has already been killed."), out),
        JobState::JSucceeded => {
            refuse(&format!("Could not kill the job {id}, as it has already succeeded."), out)
        }
        JobState::JNew | JobState::JInited | JobState::JRunning if job.kill()? => {
            writeln!(out, "Killed job {id}")?;
            Ok(0)
        }
        _ => refuse(&format!("Could not kill the job {id}, as it has already finished."), out),
    }
}

fn stop_attempt(config: &Config, id: TaskAttemptId, is_failure: bool, out: &mut dyn Write) -> Result<i32> {
    let (verb, manner) = if is_failure { ("fail", " by failing it") } else { ("kill", "") };
    if let Some(reason) = Job::find(config, id.task.job)?.stop_attempt(id, is_failure)? {
        writeln!(io::stderr(), "{reason}")?;
        return refuse(&format!("Could not {verb} task {id}"), out);
    }
    writeln!(out, "Killed task {id}{manner}")?;
    Ok(0)
}

/// The logs of an attempt's container, or of the latest master's.
fn logs(config: &Config, job: JobId, attempt: Option<TaskAttemptId>) -> Result<i32> {
    let record = link::record(config, job)?;
    let container = match attempt {
        Some(id) => record.attempt(id).with_context(|| format!("{job} has no attempt {id}"))?.container,
        None => record.masters.last().with_context(|| format!("{job} has had no master"))?.container,
    };
    let words = ["-containerId", &container.to_string(), "-appOwner", &record.summary.user];
    crate::logs::run(config, &words.map(str::to_owned))
}
