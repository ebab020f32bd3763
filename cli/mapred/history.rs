//! `mapred job -history`, in the layout of Hadoop's report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result, ensure};
use heddle_common::Config;
use heddle_fs::FileSystems;
use heddle_mapreduce::TaskKind;
use heddle_mrappmaster::client_service::protocol::{MAX_RECORD_MIB, decode_record};
use heddle_mrappmaster::client_service::settings::WEB_ADDRESS;
use heddle_mrappmaster::client_service::views::{
    Stage, attempts_in, counter_table, kind_name, logs_url, web_address,
};
use heddle_mrappmaster::history::{JobRecord, State, TaskRecord};

use super::{history_json, link};
use crate::yarn::options::{Misuse, Options};
use crate::yarn::output::{local_time, printable};

const KINDS: [TaskKind; 2] = [TaskKind::Map, TaskKind::Reduce];
const SLOWEST_TASKS: usize = 10;

/// `source` is a job's id or a record's path. `is_full` adds the tasks that succeeded, and every attempt.
pub fn run(
    config: &Config,
    source: &str,
    is_full: bool,
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    let option = |name| options.has(name).then(|| options.one::<String>(name)).transpose();
    let (format, file) = (option("format")?.unwrap_or_else(|| "human".to_owned()), option("outfile")?);
    if !["human", "json"].contains(&format.as_str()) {
        return Err(Misuse(format!("-format is {format:?}, but must be human or json")).into());
    }
    let record = match source.trim().parse() {
        Ok(job) => link::record(config, job)?,
        Err(_) => read(config, source)?,
    };
    let (server, id) = (config.get(&WEB_ADDRESS)?, record.summary.id);
    let conf_url = format!("http://{server}/ws/v1/history/mapreduce/jobs/{id}/conf");
    let write = |out: &mut dyn Write| {
        match format.as_str() {
            "json" => writeln!(out, "{}", history_json::report(&record, &conf_url, is_full))?,
            _ => report(&record, &conf_url, is_full, out)?,
        }
        out.flush()
    };
    let Some(file) = file else { return Ok(write(out)?) };
    File::create(&file)
        .and_then(|it| write(&mut BufWriter::new(it)))
        .with_context(|| format!("cannot write {file}"))
}

fn read(config: &Config, path: &str) -> Result<JobRecord> {
    let file_systems = FileSystems::new(config)?;
    let path = file_systems.resolve(path)?;
    let file_system = file_systems.of(&path)?;
    let is_small = file_system.status(&path)?.len <= MAX_RECORD_MIB << 20;
    ensure!(is_small, "{path} is larger than a job's record may be, which is {MAX_RECORD_MIB} MiB");
    decode_record(&file_system.read(&path)?).with_context(|| format!("cannot use {path} as a job's record"))
}

/// The attempts of one kind of task. Times are 0 until they happen.
#[derive(Default)]
pub struct Census {
    pub total: usize,
    pub successful: usize,
    pub failed: usize,
    pub killed: usize,
    pub start_ms: u64,
    pub finish_ms: u64,
}

impl Census {
    /// Hadoop's set-up and clean-up tasks have rows, though YARN runs none.
    pub fn of_each_kind(record: &JobRecord) -> [(&'static str, Self); 4] {
        let of = |tasks: &[TaskRecord]| {
            let attempts = || tasks.iter().flat_map(|task| &task.attempts);
            Self {
                total: attempts().count(),
                successful: tasks.iter().filter(|task| task.state == State::Succeeded).count(),
                failed: attempts_in(tasks, State::Failed).count(),
                killed: attempts_in(tasks, State::Killed).count(),
                start_ms: attempts().map(|attempt| attempt.started_ms).min().unwrap_or(0),
                finish_ms: attempts().filter_map(|attempt| attempt.finished_ms).max().unwrap_or(0),
            }
        };
        [("Setup", of(&[])), ("Map", of(&record.maps)), ("Reduce", of(&record.reduces)), ("Cleanup", of(&[]))]
    }
}

pub fn status(record: &JobRecord) -> &'static str {
    if record.summary.state.is_final() { record.summary.state.name() } else { "Incomplete" }
}

/// Why a task that did not succeed came to its end.
pub fn error_of(task: &TaskRecord) -> &str {
    task.attempts.last().filter(|_| task.state != State::Succeeded).map_or("", |last| &last.diagnostics)
}

fn report(record: &JobRecord, conf_url: &str, is_full: bool, out: &mut dyn Write) -> io::Result<()> {
    details(record, conf_url, out)?;
    let rule = "=".repeat(28);
    writeln!(
        out,
        "\nTask Summary\n{rule}\nKind\tTotal\tSuccessful\tFailed\tKilled\tStartTime\tFinishTime\n"
    )?;
    for (kind, Census { total, successful, failed, killed, start_ms, finish_ms }) in
        Census::of_each_kind(record)
    {
        let (start, finish) = (moment(start_ms, 0), moment(finish_ms, start_ms));
        writeln!(out, "{kind}\t{total}\t{successful}\t\t{failed}\t{killed}\t{start}\t{finish}")?;
    }
    writeln!(out, "{rule}\n")?;
    analysis(record, out)?;
    for kind in KINDS {
        [State::Failed, State::Killed].into_iter().try_for_each(|state| tasks(record, kind, state, out))?;
    }
    if is_full {
        KINDS.into_iter().try_for_each(|kind| tasks(record, kind, State::Succeeded, out))?;
        attempts(record, "JOB_SETUP", &[], out)?;
        KINDS.into_iter().try_for_each(|kind| attempts(record, kind_name(kind), record.tasks(kind), out))?;
        attempts(record, "JOB_CLEANUP", &[], out)?;
    }
    [State::Failed, State::Killed].into_iter().try_for_each(|state| by_node(record, state, out))
}

fn details(record: &JobRecord, conf_url: &str, out: &mut dyn Write) -> io::Result<()> {
    let (job, rule) = (&record.summary, "=".repeat(37));
    writeln!(out, "\nHadoop job: {}\n{rule}", job.id)?;
    writeln!(out, "User: {}\nJobName: {}\nJobConf: {conf_url}", one_line(&job.user), one_line(&job.name))?;
    writeln!(out, "Submitted At: {}", moment(job.submitted_ms, 0))?;
    writeln!(out, "Launched At: {}", moment(job.started_ms, job.submitted_ms))?;
    writeln!(out, "Finished At: {}", moment(job.finished_ms.unwrap_or(0), job.started_ms))?;
    writeln!(out, "Status: {}\nCounters: \n", status(record))?;
    let row = |group: &str, name: &str, [maps, reduces, total]: [String; 3]| {
        format!("|{:30}|{:30}|{maps:10}|{reduces:10}|{total:10}", one_line(group), one_line(name))
    };
    let headings = ["Map Value", "Reduce Value", "Total Value"].map(str::to_owned);
    writeln!(out, "{}|\n{}", row("Group Name", "Counter name", headings), "-".repeat(87))?;
    let groups = counter_table(record, |group, members| {
        String::from_iter(
            members.iter().map(|(it, values)| row(group.display, it.display, values.map(with_commas)) + "\n"),
        )
    });
    writeln!(out, "{}\n{rule}", groups.concat())
}

fn analysis(record: &JobRecord, out: &mut dyn Write) -> io::Result<()> {
    if record.summary.state != State::Succeeded {
        return writeln!(out, "No Analysis available as job did not finish");
    }
    writeln!(out, "\nAnalysis\n=========")?;
    let stages = [
        ("map", &record.maps, Stage::Whole),
        ("shuffle", &record.reduces, Stage::Shuffle),
        ("reduce", &record.reduces, Stage::Reduce),
    ];
    for (name, tasks, stage) in stages {
        let mut ranked = Vec::from_iter(attempts_in(tasks, State::Succeeded));
        ranked.sort_by_key(|attempt| Reverse(stage.elapsed_ms(attempt)));
        let last =
            ranked.iter().map(|attempt| (stage.span_ms(attempt).1.unwrap_or(0), attempt.id.task)).max();
        let (Some(best), Some((last_ms, last))) = (ranked.last(), last) else { continue };
        let best_time = duration(stage.elapsed_ms(best));
        writeln!(out, "\nTime taken by best performing {name} task {}: {best_time}", best.id.task)?;
        writeln!(out, "Average time taken by {name} tasks: {}", duration(stage.average_ms(tasks)))?;
        writeln!(out, "Worse performing {name} tasks: \nTaskId\t\tTimetaken")?;
        for attempt in ranked.iter().take(SLOWEST_TASKS) {
            writeln!(out, "{} {}", attempt.id.task, duration(stage.elapsed_ms(attempt)))?;
        }
        let end = moment(last_ms, record.summary.started_ms);
        writeln!(out, "The last {name} task {last} finished at (relative to the Job launch time): {end}")?;
    }
    writeln!(out, "=========")
}

/// Hadoop repeats the heading for each task.
fn tasks(record: &JobRecord, kind: TaskKind, state: State, out: &mut dyn Write) -> io::Result<()> {
    let (splits_heading, splits) = if kind == TaskKind::Map { ("\tInputSplits", "\t") } else { ("", "") };
    for task in record.tasks(kind).iter().filter(|task| task.state == state) {
        writeln!(out, "\n{} {} task list for {}", state.name(), kind_name(kind), record.summary.id)?;
        writeln!(out, "TaskId\t\tStartTime\tFinishTime\tError{splits_heading}\n{}", "=".repeat(52))?;
        let start_ms = task.started_ms().unwrap_or(0);
        let (start, finish) = (moment(start_ms, 0), moment(task.finished_ms().unwrap_or(0), start_ms));
        writeln!(out, "{}\t{start}\t{finish}\t{}{splits}", task.id, one_line(error_of(task)))?;
    }
    Ok(())
}

fn attempts(record: &JobRecord, kind: &str, tasks: &[TaskRecord], out: &mut dyn Write) -> io::Result<()> {
    let has_stages = kind == kind_name(TaskKind::Reduce);
    let stages = if has_stages { "\tShuffleFinished\tSortFinished" } else { "" };
    writeln!(out, "\n{kind} task list for {}", record.summary.id)?;
    writeln!(out, "TaskId\t\tStartTime{stages}\tFinishTime\tHostName\tError\tTaskLogs\n{}", "=".repeat(52))?;
    for attempt in tasks.iter().flat_map(|task| &task.attempts) {
        let end_of = |stage: Stage| {
            let (start_ms, end_ms) = stage.span_ms(attempt);
            moment(end_ms.unwrap_or(0), start_ms.unwrap_or(0))
        };
        write!(out, "{}\t{}\t", attempt.id, moment(attempt.started_ms, 0))?;
        if has_stages {
            write!(out, "{}\t{}\t", end_of(Stage::Shuffle), end_of(Stage::Merge))?;
        }
        let node = web_address(record, attempt);
        let cells = [&node.host, &attempt.diagnostics, &logs_url(record, &node, attempt.container)];
        writeln!(out, "{}\t{}", end_of(Stage::Whole), cells.map(|cell| one_line(cell)).join("\t"))?;
    }
    Ok(())
}

fn by_node(record: &JobRecord, state: State, out: &mut dyn Write) -> io::Result<()> {
    let mut hosts = BTreeMap::<&str, BTreeSet<_>>::new();
    for attempt in attempts_in(&record.maps, state).chain(attempts_in(&record.reduces, state)) {
        hosts.entry(&record.node_of(attempt).id.host).or_default().insert(attempt.id.task);
    }
    if !hosts.is_empty() {
        writeln!(
            out,
            "\n{} task attempts by nodes\nHostname\tFailedTasks\n{}",
            state.name(),
            "=".repeat(31)
        )?;
    }
    for (host, tasks) in hosts {
        writeln!(
            out,
            "{}\t{}",
            one_line(host),
            String::from_iter(tasks.iter().map(|task| format!("{task}, ")))
        )?;
    }
    Ok(())
}

fn one_line(text: &str) -> String {
    printable(text, &[])
}

/// A time, and how long after `since_ms` it came. Either may be 0, for none.
fn moment(time_ms: u64, since_ms: u64) -> String {
    let time = local_time(time_ms, "%-d-%b-%Y %H:%M:%S");
    match (time_ms, since_ms) {
        (0, _) => String::new(),
        (_, 0) => time,
        _ => format!("{time} ({})", duration(time_ms.saturating_sub(since_ms))),
    }
}

fn duration(time_ms: u64) -> String {
    let seconds = time_ms / 1000;
    let part = |count: u64, unit| if count == 0 { String::new() } else { format!("{count}{unit}, ") };
    format!("{}{}{}sec", part(seconds / 3600, "hrs"), part(seconds / 60 % 60, "mins"), seconds % 60)
}

fn with_commas(number: i64) -> String {
    let mut text = number.to_string();
    for at in (usize::from(number < 0) + 1..=text.len().saturating_sub(3)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}
