//! The forms of Hadoop's listings and reports.

use std::io::{self, Write};

use anyhow::Result;
use heddle_yarn::protocol::exception::{APPLICATION_NOT_FOUND, ATTEMPT_NOT_FOUND, CONTAINER_NOT_FOUND};
use heddle_yarn::{NOT_AVAILABLE, YarnError};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Right-aligned columns between tabs.
pub struct Columns<const N: usize>(pub [(&'static str, usize); N]);

impl<const N: usize> Columns<N> {
    pub fn heading(&self, out: &mut dyn Write) -> io::Result<()> {
        self.row(self.0.map(|(heading, _)| heading), out)
    }

    pub fn row(&self, cells: [&str; N], out: &mut dyn Write) -> io::Result<()> {
        let padded =
            cells.iter().zip(self.0).map(|(cell, (_, width))| format!("{:>width$}", printable(cell, &[])));
        writeln!(out, "{}", Vec::from_iter(padded).join("\t"))
    }
}

/// One indented line for each field.
pub fn fields<'a>(
    fields: impl IntoIterator<Item = (&'a str, String)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (name, value) in fields {
        let kept: &[char] = if name == "Diagnostics" { &['\n', '\t'] } else { &[] };
        writeln!(out, "\t{name} : {}", printable(&value, kept))?;
    }
    Ok(())
}

/// Other users chose this text, so it must not add rows to a table or drive the terminal.
pub fn printable(text: &str, kept: &[char]) -> String {
    text.replace(|character: char| character.is_control() && !kept.contains(&character), " ")
}

pub fn joined(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(", ")
}

pub fn or_not_available(value: Option<impl ToString>) -> String {
    value.map_or_else(|| NOT_AVAILABLE.to_owned(), |value| value.to_string())
}

pub fn local_time(time_ms: u64, format: &str) -> String {
    let time = Timestamp::from_millisecond(time_ms as i64).unwrap_or_default();
    time.to_zoned(TimeZone::system()).strftime(format).to_string()
}

/// The answer to a call. If the ResourceManager does not know what was asked about, `None`, after saying
/// so. `subjects` name the missing application, attempt and container, as far as the call has them.
pub fn found<T>(
    answer: Result<T, YarnError>,
    subjects: &[&str],
    id: impl ToString,
    out: &mut dyn Write,
) -> Result<Option<T>> {
    let classes = [APPLICATION_NOT_FOUND, ATTEMPT_NOT_FOUND, CONTAINER_NOT_FOUND];
    let Err(error) = answer else { return Ok(answer.ok()) };
    let Some((_, subject)) = classes.iter().zip(subjects).find(|(class, _)| error.is_class(class)) else {
        return Err(error.into());
    };
    writeln!(out, "{subject} with id '{}' doesn't exist in RM or Timeline Server.", id.to_string())?;
    Ok(None)
}
