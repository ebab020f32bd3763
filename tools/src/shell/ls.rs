//! `-ls`.

use heddle_hdfs_client::mode_string;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::entry::Entry;
use super::{Arguments, Command, Result, Shell};

pub const LS: Command = Command {
    names: &["ls"],
    usage: "[-C] [-d] [-h] [-R] [<path> ...]",
    help: "Lists files and the contents of directories; with no path, your home directory.\n\
           Columns: mode, replicas, owner, group, size, date, time, path.\n\
           -C  Paths only.\n\
           -d  Directories themselves, not their contents.\n\
           -h  Sizes such as 1.5 G.\n\
           -R  Subdirectories too.",
    flags: &["-C", "-d", "-h", "-R"],
    min_operands: 0,
    run: ls,
};

struct Listing {
    paths_only: bool,
    is_recursive: bool,
    rounds_sizes: bool,
    zone: TimeZone,
    /// Of the replicas, owner, group and size. As in Hadoop they widen but never narrow again.
    widths: [usize; 4],
}

fn ls(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let mut listing = Listing {
        paths_only: arguments.has("-C"),
        is_recursive: arguments.has("-R") && !arguments.has("-d"),
        rounds_sizes: arguments.has("-h"),
        zone: TimeZone::system(),
        widths: [3, 0, 0, 10],
    };
    let patterns = if arguments.operands.is_empty() { &["."][..] } else { &arguments.operands };
    shell.for_each_match(patterns, |shell, entry| {
        if !entry.status.is_dir || arguments.has("-d") {
            return listing.print(shell, vec![entry]);
        }
        let children = entry.at.children()?;
        if !listing.paths_only && !listing.is_recursive && !children.is_empty() {
            shell.print(format_args!("Found {} items", children.len()))?;
        }
        listing.print(shell, children)
    })
}

impl Listing {
    fn print(&mut self, shell: &mut Shell<'_, '_>, entries: Vec<Entry>) -> Result<()> {
        for Entry { status, .. } in &entries {
            let cells =
                [&status.replication.to_string(), &status.owner, &status.group, &status.len.to_string()];
            self.widths =
                std::array::from_fn(|column| self.widths[column].max(cells[column].chars().count()));
        }
        shell.for_each(entries, |shell, entry| {
            self.print_line(shell, &entry)?;
            if self.is_recursive && entry.status.is_dir {
                self.print(shell, entry.at.children()?)
            } else {
                Ok(())
            }
        })
    }

    fn print_line(&self, shell: &mut Shell<'_, '_>, Entry { at, status }: &Entry) -> Result<()> {
        if self.paths_only {
            return shell.print(format_args!("{}", at.shown));
        }
        let [replicas_width, owner_width, group_width, size_width] = self.widths;
        let replicas = if status.is_dir { "-".into() } else { status.replication.to_string() };
        let size = if self.rounds_sizes { rounded(status.len) } else { status.len.to_string() };
        let modified = Timestamp::from_millisecond(status.modified_ms as i64).unwrap_or_default();
        shell.print(format_args!(
            "{} {replicas:>replicas_width$} {:owner_width$} {:group_width$} {size:>size_width$} {} {}",
            mode_string(status.is_dir, status.mode),
            status.owner,
            status.group,
            self.zone.to_datetime(modified).strftime("%Y-%m-%d %H:%M"),
            at.shown,
        ))
    }
}

/// A size with a binary prefix: whole if it is exact, otherwise to one decimal, rounded half up.
fn rounded(bytes: u64) -> String {
    const PREFIXES: [char; 7] = [' ', 'K', 'M', 'G', 'T', 'P', 'E'];
    let power = bytes.max(1).ilog(1024) as usize;
    let unit = 1u64 << (10 * power);
    match (u128::from(bytes) * 10 + u128::from(unit / 2)) / u128::from(unit) {
        _ if power == 0 => bytes.to_string(),
        _ if bytes.is_multiple_of(unit) => format!("{} {}", bytes / unit, PREFIXES[power]),
        10240 => format!("1.0 {}", PREFIXES[power + 1]),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, PREFIXES[power]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_round_as_in_hadoop() {
        let sizes = [0, 1023, 1024, 1025, 1280, (1 << 20) - 1, 3 << 30, u64::MAX];
        assert_eq!(
            sizes.map(super::rounded),
            ["0", "1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "3 G", "16.0 E"]
        );
    }
}
