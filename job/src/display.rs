//! Shows a job on standard error: bars on a terminal, and elsewhere the log lines that tools parse.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use heddle_fs::FsPath;
use heddle_mapreduce::{Counters, JobId, counters};
use heddle_mrappmaster::protocol::{FailedAttempt, JobReport, Progress};
use indicatif::{HumanBytes, HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Most waits for a master are over before anyone could read why.
const QUIET_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Display {
    started: Instant,
    /// `None` off a terminal.
    bars: Option<Bars>,
    shown: Option<Progress>,
    /// Explanations that were given once and are not repeated.
    told: HashSet<String>,
}

struct Bars {
    all: MultiProgress,
    maps: ProgressBar,
    reduces: ProgressBar,
}

impl Display {
    pub fn new() -> Self {
        Self { started: Instant::now(), bars: None, shown: None, told: HashSet::new() }
    }

    pub fn submitted(&mut self, job: JobId, name: &str, maps: usize, reduces: u32) {
        if !io::stderr().is_terminal() {
            log("mapreduce.JobSubmitter", format_args!("number of splits:{maps}"));
            log("impl.YarnClientImpl", format_args!("Submitted application {}", job.0));
            return log_job(format_args!("Running job: {job}"));
        }
        say(format_args!("Running {} as {job}", name.escape_debug()));
        let all = MultiProgress::new();
        let style = ProgressStyle::with_template("{prefix:>7} [{bar:40}] {pos:>3}% of {msg}")
            .expect("a valid template");
        let bar = |label, tasks: u64| {
            let bar = if tasks == 0 { ProgressBar::hidden() } else { all.add(ProgressBar::new(100)) };
            let bar =
                bar.with_style(style.clone().progress_chars("=> ")).with_finish(ProgressFinish::AndClear);
            bar.with_prefix(label).with_message(HumanCount(tasks).to_string())
        };
        let (maps, reduces) = (bar("maps", maps as u64), bar("reduces", reduces.into()));
        self.bars = Some(Bars { all, maps, reduces });
    }

    /// `reason` is the ResourceManager's, if it gives one. It is not repeated when only its numbers change.
    pub fn waiting(&mut self, purpose: &str, reason: &str) {
        let line = format!("Waiting for the cluster {purpose}. {reason}");
        if self.started.elapsed() > QUIET_WAIT && self.told.insert(line.replace(char::is_numeric, "")) {
            self.note(line.trim_end());
        }
    }

    /// A master has started. Only the first is news.
    pub fn running(&mut self, job: JobId, is_uber: bool) {
        let line = format!("Job {job} running in uber mode : {is_uber}");
        if (is_uber || self.bars.is_none()) && self.told.insert(line.clone()) {
            self.note(&line);
        }
    }

    pub fn progress(&mut self, progress: Progress) {
        let Progress { maps, reduces } = progress;
        match &self.bars {
            Some(bars) => {
                bars.maps.set_position(maps.into());
                bars.reduces.set_position(reduces.into());
            }
            None if self.shown.replace(progress) == Some(progress) => {}
            None => log_job(format_args!(" map {maps}% reduce {reduces}%")),
        }
    }

    pub fn attempt_failed(&mut self, FailedAttempt { attempt, reason }: &FailedAttempt) {
        let is_news = self.told.insert(reason.clone());
        match (&self.bars, is_news) {
            (Some(_), true) => self.note(&format!("{attempt} failed and will be retried: {reason}")),
            (Some(_), false) => {}
            (None, true) => self.note(&format!("Task Id : {attempt}, Status : FAILED\nError: {reason}")),
            (None, false) => self.note(&format!("Task Id : {attempt}, Status : FAILED")),
        }
    }

    pub fn ended(&mut self, job: JobId, report: &JobReport, output: Option<&FsPath>) {
        match (self.bars.take().map(drop), &report.failure) {
            (Some(()), None) => {
                say(format_args!("{}", summary(self.started.elapsed(), &report.counters, output)))
            }
            (Some(()), Some(_)) => {}
            (None, None) => {
                log_job(format_args!("Job {job} completed successfully"));
                log_job(format_args!("{}", counter_table(&report.counters)));
                output.inspect(|output| log_job(format_args!("Output directory: {output}")));
            }
            (None, Some(_)) => {
                let state = if report.was_killed { "KILLED" } else { "FAILED" };
                log_job(format_args!("Job {job} failed with state {state}"));
            }
        }
    }

    pub fn note(&self, text: &str) {
        match &self.bars {
            Some(bars) => bars.all.suspend(|| say(format_args!("{text}"))),
            None => log_job(format_args!("{text}")),
        }
    }
}

fn summary(elapsed: Duration, counters: &Counters, output: Option<&FsPath>) -> String {
    let flow = |records, group, bytes| {
        let records = HumanCount(counters.get(counters::FRAMEWORK, records) as u64);
        format!("{records} records, {}", HumanBytes(counters.get(group, bytes) as u64))
    };
    let read = flow(counters::MAP_INPUT_RECORDS, counters::FILE_INPUT, counters::BYTES_READ);
    let mut summary = format!("Finished in {:.2} s\n   read  {read}", elapsed.as_secs_f64());
    if let Some(output) = output {
        let has_reduced = counters.get(counters::FRAMEWORK, counters::SHUFFLED_MAPS) > 0;
        let records =
            if has_reduced { counters::REDUCE_OUTPUT_RECORDS } else { counters::MAP_OUTPUT_RECORDS };
        let place = if output.is_local() { output.path().to_owned() } else { output.to_string() };
        summary += &format!(
            "\n  wrote  {}\n output  {place}",
            flow(records, counters::FILE_OUTPUT, counters::BYTES_WRITTEN)
        );
    }
    summary
}

fn counter_table(counters: &Counters) -> String {
    // A line end in a name would forge a line for the tools that parse these.
    let one_line = |name: &str| name.replace(['\r', '\n'], " ");
    let mut table = format!("Counters: {}", counters.len());
    for (group, members) in counters.groups() {
        table += &format!("\n\t{}", one_line(group));
        table.extend(members.map(|(name, value)| format!("\n\t\t{}={value}", one_line(name))));
    }
    table
}

fn log_job(message: fmt::Arguments<'_>) {
    log("mapreduce.Job", message);
}

fn log(logger: &str, message: fmt::Arguments<'_>) {
    say(format_args!("{} INFO {logger}: {message}", jiff::Zoned::now().strftime("%F %T,%3f")));
}

/// Writes one line in one piece. A reader that has gone away is no reason to stop a job.
pub(crate) fn say(line: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
