//! A script's standard error: `reporter:` lines go to the master, and the rest to the container's log.

use std::io::{self, Write};

use heddle_job::Reporter;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
const LONGEST_COUNTER: usize = 1024;
/// How much of the end explains a failure.
const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 20;

pub struct Messages {
    prefix: String,
    reporter: Reporter,
    partial: Vec<u8>,
    /// The end of what was logged.
    tail: Vec<u8>,
}

impl Messages {
    pub fn new(prefix: String, reporter: Reporter) -> Self {
        Self { prefix, reporter, partial: Vec::new(), tail: Vec::new() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let logged = self.tail.len();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.partial.extend_from_slice(piece);
            if matches!(piece, [.., b'\n' | b'\r']) || self.partial.len() > LONGEST_LINE {
                if !self.report() {
                    self.tail.extend_from_slice(&self.partial);
                }
                self.partial.clear();
            }
        }
        // A full log is no reason to fail a task.
        let _ = io::stderr().write_all(&self.tail[logged..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn finish(&mut self) {
        if !self.partial.is_empty() {
            self.feed(b"\n");
        }
    }

    /// Acts on the current line if it is a well-formed `reporter:` line.
    fn report(&self) -> bool {
        let Some(order) = self.partial.strip_prefix(self.prefix.as_bytes()) else { return false };
        let order = String::from_utf8_lossy(order);
        if let Some(status) = order.strip_prefix("status:") {
            self.reporter.set_status(status.trim());
            return true;
        }
        let counter = order.strip_prefix("counter:").filter(|counter| counter.len() <= LONGEST_COUNTER);
        let mut fields = counter.unwrap_or_default().trim().splitn(3, ',');
        let (Some(group), Some(name), Some(Ok(amount))) =
            (fields.next(), fields.next(), fields.next().map(str::parse))
        else {
            return false;
        };
        self.reporter.count(group, name, amount);
        true
    }

    /// The last lines, indented, and with nothing in them that a terminal would obey.
    pub fn tail(&self) -> String {
        let text = String::from_utf8_lossy(&self.tail);
        let lines: Vec<&str> = text.split(['\n', '\r']).filter(|line| !line.is_empty()).collect();
        let shown = |line: &&str| {
            format!("\n    {}", line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}"))
        };
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(shown).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reporter_lines_reach_the_master_and_malformed_ones_the_log() {
        let reporter = Reporter::default();
        let mut messages = Messages::new("reporter:".to_owned(), reporter.clone());
        let text = "reporter:counter:g,n,2\r\nreporter:counter:g,a,b,1\nreporter:status: half \nreporter:counter:g,n,-7";
        text.as_bytes().chunks(5).for_each(|chunk| messages.feed(chunk));
        messages.finish();
        assert_eq!((reporter.counters().len(), reporter.counters().get("g", "n")), (1, -5));
        assert_eq!(reporter.status(), "half");
        assert_eq!(messages.tail(), "\n    reporter:counter:g,a,b,1");
    }
}
