//! `-put` and `-get`.

use std::io::ErrorKind;

use super::draft::Draft;
use super::entry::{Entry, Location};
use super::failure::{EXISTS, IS_A_DIRECTORY, NOT_A_DIRECTORY, NOT_FOUND};
use super::{Arguments, Command, Failure, Result, Shell};

/// Two of the HDFS client's packets, which it then sends without copying.
const PIECE_BYTES: usize = 2 * heddle_hdfs_client::PACKET_BYTES;

pub const PUT: Command = Command {
    names: &["put", "copyFromLocal"],
    usage: "[-f] <localsrc> ... <dst>",
    help: "Copies local files and directories, or standard input for `-`. Each file appears whole or not at all.\n\
           -f  Replace files that exist.",
    flags: &["-f"],
    min_operands: 1,
    run: put,
};

pub const GET: Command = Command {
    names: &["get", "copyToLocal"],
    usage: "[-f] <src> ... <localdst>",
    help: "Copies files and directories to the local file system. Each file appears whole or not at all.\n\
           -f  Replace files that exist.",
    flags: &["-f"],
    min_operands: 1,
    run: get,
};

/// The sources and the destination, which is the current directory if there is only one operand.
fn split_operands<'a>(arguments: &'a Arguments<'_>) -> (&'a [&'a str], &'a str) {
    match arguments.operands.as_slice() {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

fn put(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let (sources, destination) = split_operands(arguments);
    let (destination, overwrite) = (remote_destination(shell, destination)?, arguments.has("-f"));
    if sources == ["-"] {
        return put_input(shell, &destination, overwrite);
    }
    let mut entries = Vec::new();
    shell.for_each(sources, |shell, source| {
        let at = shell.locate_local(source)?;
        entries.push(Entry { status: at.find()?.ok_or_else(|| at.failure(NOT_FOUND))?, at });
        Ok(())
    })?;
    copy_all(shell, entries, sources.len(), &destination, overwrite)
}

/// The one path that `text` matches, or else a new path of that name.
fn remote_destination(shell: &Shell<'_, '_>, text: &str) -> Result<Location> {
    match shell.glob(text)?.as_slice() {
        [only] if only.at.path != shell.locate(text)?.path => Ok(only.at.clone()),
        [] | [_] => shell.locate(text),
        _ => Err(Failure::at(text, "Too many matches")),
    }
}

fn get(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let (sources, destination) = split_operands(arguments);
    let (destination, mut entries) = (shell.locate_local(destination)?, Vec::new());
    shell.for_each_match(sources, |_, entry| {
        entries.push(entry);
        Ok(())
    })?;
    copy_all(shell, entries, sources.len(), &destination, arguments.has("-f"))
}

fn put_input(shell: &mut Shell<'_, '_>, target: &Location, overwrite: bool) -> Result<()> {
    check_parent(target)?;
    let mut draft = start_file(target, overwrite)?;
    let mut buffer = vec![0; PIECE_BYTES];
    loop {
        match shell.streams.input.read(&mut buffer) {
            Ok(0) => return draft.publish(overwrite),
            Ok(len) => draft.write(&buffer[..len])?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(Failure::at("-", error)),
        }
    }
}

/// Copies into `destination` if it is a directory, and otherwise to that name.
fn copy_all(
    shell: &mut Shell<'_, '_>,
    entries: Vec<Entry>,
    operand_count: usize,
    destination: &Location,
    overwrite: bool,
) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let is_many = operand_count.max(entries.len()) > 1;
    let is_spelled_as_folder = matches!(destination.shown.rsplit('/').next(), Some("" | "." | ".."));
    let is_folder = match destination.find()? {
        Some(status) if status.is_dir => true,
        Some(_) if is_many || is_spelled_as_folder => return Err(destination.failure(NOT_A_DIRECTORY)),
        Some(_) => false,
        None if is_many => return Err(destination.failure(NOT_FOUND)),
        None if is_spelled_as_folder => return Err(missing(destination)),
        None => check_parent(destination).map(|()| false)?,
    };
    shell.for_each(entries, |shell, entry| {
        let target = if is_folder { destination.child(entry.at.path.name()) } else { destination.clone() };
        if std::iter::successors(Some(target.path.clone()), |path| path.parent())
            .any(|path| path == entry.at.path)
        {
            return Err(entry
                .at
                .failure(format_args!("cannot be copied onto or into itself, `{}'", target.shown)));
        }
        copy(shell, &entry, &target, overwrite)
    })
}

fn missing(destination: &Location) -> Failure {
    destination.failure(format_args!("{NOT_FOUND}: `{}'", destination.path))
}

fn check_parent(target: &Location) -> Result<()> {
    let parent = target.run(|fs, path| fs.find(&path.join("..")))?;
    parent.map(drop).ok_or_else(|| missing(target))
}

fn copy(shell: &mut Shell<'_, '_>, source: &Entry, target: &Location, overwrite: bool) -> Result<()> {
    if !source.status.is_dir {
        let mut draft = start_file(target, overwrite)?;
        for_each_piece(&source.at, |piece| draft.write(piece))?;
        return draft.publish(overwrite);
    }
    if target.find()?.is_some_and(|status| !status.is_dir) {
        return Err(target.failure(if overwrite { NOT_A_DIRECTORY } else { EXISTS }));
    }
    let children = source.at.children()?;
    target.run(|fs, path| fs.mkdir(path, 0o777, false))?;
    shell.for_each(children, |shell, child| {
        copy(shell, &child, &target.child(child.at.path.name()), overwrite)
    })
}

fn start_file(target: &Location, overwrite: bool) -> Result<Draft> {
    match target.find()? {
        Some(status) if status.is_dir => Err(target.failure(IS_A_DIRECTORY)),
        Some(_) if !overwrite => Err(target.failure(EXISTS)),
        _ => Draft::create(target),
    }
}

/// Passes a file's contents to `take`, in order.
pub fn for_each_piece(source: &Location, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut file = source.run(|fs, path| fs.open(path))?;
    let (mut buffer, mut offset) = (vec![0; PIECE_BYTES], 0);
    loop {
        match file.read_at(&mut buffer, offset).map_err(Failure::of(&source.shown))? {
            0 => return Ok(()),
            len => {
                take(&buffer[..len])?;
                offset += len as u64;
            }
        }
    }
}
