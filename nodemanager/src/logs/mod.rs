//! Containers' logs: on the node while they are written, and in one file for each application and node
//! on the shared file system afterwards.

pub(crate) mod aggregator;
pub(crate) mod flood;
pub(crate) mod local;
mod remote;
mod tfile;

use std::io::{self, Read, Write};
use std::ops::Range;

use heddle_common::ids::ContainerId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
pub use remote::{AggregatedLogs, RemoteLogs};
use serde::{Deserialize, Serialize};

/// Followed by an application's id, the path at which a node lists the [`LogFile`]s that it holds.
/// Hadoop has no such list, so its `yarn logs` misses the ended containers of a running application.
pub const LISTING_PATH: &str = "/heddle/v1/logs";

/// What a node or the shared file system holds of one log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogFile {
    pub container: ContainerId,
    /// The node's id, or the name of its aggregated file.
    pub node: String,
    pub name: String,
    pub len: u64,
    pub modified_ms: u64,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// On the node, and its container still runs.
    Growing,
    Local,
    Aggregated,
}

impl Stage {
    /// Hadoop's name for it.
    pub fn label(self) -> &'static str {
        if self == Self::Aggregated { "AGGREGATED" } else { "LOCAL" }
    }
}

impl LogFile {
    /// The first `size` bytes, or the last for a negative size.
    pub fn span(&self, size: i64) -> Range<u64> {
        let count = size.unsigned_abs().min(self.len);
        if size < 0 { self.len - count..self.len } else { 0..count }
    }

    pub fn heading(&self) -> String {
        format!("Container: {} on {}", self.container, self.node)
    }

    /// In the local time zone, as Hadoop writes it.
    pub fn modified(&self) -> String {
        let time = jiff::Timestamp::from_millisecond(self.modified_ms as i64).unwrap_or_default();
        time.to_zoned(jiff::tz::TimeZone::system()).strftime("%a %b %d %H:%M:%S %z %Y").to_string()
    }

    /// Writes some of the log between Hadoop's header and footer.
    pub fn write_section(&self, mut part: impl Read, out: &mut impl Write) -> io::Result<()> {
        let Self { container, name, len, stage, .. } = self;
        let (heading, modified) = (self.heading(), self.modified());
        writeln!(out, "{heading}\nLogAggregationType: {}\n{}", stage.label(), "=".repeat(heading.len()))?;
        writeln!(out, "LogType:{name}\nLogLastModifiedTime:{modified}\nLogLength:{len}\nLogContents:")?;
        io::copy(&mut part, out)?;
        let end = format!("End of LogType:{name}");
        match stage {
            Stage::Growing => writeln!(
                out,
                "{end}.This log file belongs to a running container ({container}) and so may not be complete."
            ),
            Stage::Local => writeln!(out, "{end}."),
            Stage::Aggregated => writeln!(out, "\n{end}"),
        }?;
        writeln!(out, "{}\n", "*".repeat(end.len() + 50))
    }
}

/// The bytes in `span` of a log that can only be read from its start.
pub fn skip_to<R: Read>(mut log: R, span: Range<u64>) -> io::Result<io::Take<R>> {
    io::copy(&mut log.by_ref().take(span.start), &mut io::sink())?;
    Ok(log.take(span.end.saturating_sub(span.start)))
}

/// The path at which a node lists a container's logs, or serves one as plain text.
pub fn link(container: ContainerId, owner: &str, name: Option<&str>) -> String {
    let name = name.map(|name| format!("/{}", url_part(name))).unwrap_or_default();
    format!("/node/containerlogs/{container}/{}{name}", url_part(owner))
}

fn url_part(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED)
}
