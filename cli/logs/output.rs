//! What `yarn logs` prints.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use heddle_common::ids::ContainerId;
use heddle_nodemanager::logs::{LogFile, Stage};

use super::options::{Action, Options};
use super::sources::Sink;

pub struct Output<'a> {
    options: &'a Options,
    has_ended: bool,
    /// The containers that `-am` chose.
    masters: Option<Vec<ContainerId>>,
    /// Whether any log was wanted, and whether one of those may still grow.
    pub has_matched: bool,
    pub has_growing: bool,
    /// How far each log has been printed.
    printed: HashMap<(ContainerId, String), u64>,
    last: Option<LogFile>,
}

impl<'a> Output<'a> {
    pub fn new(options: &'a Options, has_ended: bool, masters: Option<Vec<ContainerId>>) -> Self {
        Self {
            options,
            has_ended,
            masters,
            has_matched: false,
            has_growing: false,
            printed: HashMap::new(),
            last: None,
        }
    }

    fn is_chosen(&self, log: &LogFile) -> bool {
        let Options { attempt, container, names, .. } = self.options;
        attempt.is_none_or(|attempt| attempt == log.container.attempt)
            && container.is_none_or(|container| container == log.container)
            && self.masters.as_ref().is_none_or(|masters| masters.contains(&log.container))
            && names.as_ref().is_none_or(|names| names.is_match(&log.name))
    }

    fn print(&self, log: &LogFile, part: &mut dyn Read, is_new_container: bool) -> Result<()> {
        let Some(dir) = &self.options.out else {
            return Ok(write_section(log, part, &mut io::stdout().lock())?);
        };
        let dir = dir.join(log.node.replace([':', '/'], "_"));
        let path = dir.join(log.container.to_string());
        let mut save = || {
            fs::create_dir_all(&dir)?;
            let mut file = if is_new_container {
                File::create(&path)
            } else {
                File::options().append(true).open(&path)
            }?;
            write_section(log, part, &mut file)
        };
        save().with_context(|| format!("cannot save {}", path.display()))
    }
}

impl Sink for Output<'_> {
    fn wants(&mut self, log: &LogFile) -> Option<Range<u64>> {
        if !self.is_chosen(log) {
            return None;
        }
        self.has_matched = true;
        self.has_growing |= log.stage == Stage::Growing;
        let span = log.span(self.options.size.unwrap_or(i64::MAX));
        match self.options.action {
            Action::Print => Some(span),
            Action::Follow => {
                let printed = self.printed.insert((log.container, log.name.clone()), log.len);
                // A log that has been cut back is printed anew.
                let start = printed.filter(|&printed| printed <= log.len).unwrap_or(span.start);
                (start < log.len).then_some(start..log.len)
            }
            Action::ListContainers | Action::ListLogs | Action::ListNodes => Some(0..0),
        }
    }

    fn take(&mut self, log: &LogFile, part: &mut dyn Read) -> Result<()> {
        let last = self.last.replace(log.clone());
        let is_new_container = last.as_ref().is_none_or(|last| last.container != log.container);
        let out = &mut io::stdout().lock();
        match self.options.action {
            Action::Print => self.print(log, part, is_new_container)?,
            Action::Follow => {
                if is_new_container || last.as_ref().is_some_and(|last| last.name != log.name) {
                    writeln!(
                        out,
                        "{}==> {}/{} <==",
                        if last.is_some() { "\n" } else { "" },
                        log.container,
                        log.name
                    )?;
                }
                io::copy(part, out)?;
            }
            Action::ListContainers if is_new_container => {
                if last.is_none() {
                    writeln!(
                        out,
                        "Application State: {}",
                        if self.has_ended { "Completed." } else { "Running." }
                    )?;
                }
                writeln!(out, "{}", log.heading())?;
            }
            Action::ListLogs => {
                if is_new_container {
                    let (heading, rule) = (log.heading(), "=".repeat(2 * log.heading().len()));
                    writeln!(out, "{heading}\n{}", "=".repeat(heading.len()))?;
                    writeln!(
                        out,
                        "{}\n{rule}",
                        row(["LogFile", "LogLength", "LastModificationTime", "LogAggregationType"])
                    )?;
                }
                writeln!(
                    out,
                    "{}",
                    row([&log.name, &log.len.to_string(), &log.modified(), log.stage.label()])
                )?;
            }
            Action::ListNodes if last.is_none_or(|last| last.node != log.node) => {
                writeln!(out, "{}", log.node)?
            }
            Action::ListContainers | Action::ListNodes => {}
        }
        Ok(out.flush()?)
    }
}

fn write_section(log: &LogFile, part: &mut dyn Read, out: &mut impl Write) -> io::Result<()> {
    log.write_section(part, out)?;
    if log.stage == Stage::Aggregated { Ok(()) } else { writeln!(out) }
}

fn row(cells: [&str; 4]) -> String {
    cells.map(|cell| format!("{cell:>30}")).join("\t")
}
