//! `-cat`, `-mkdir` and `-rm`.

use super::copy::for_each_piece;
use super::entry::{Entry, Location};
use super::failure::{EXISTS, IS_A_DIRECTORY, NOT_A_DIRECTORY, NOT_FOUND};
use super::{Arguments, Command, Failure, Result, Shell, settings};

pub const CAT: Command = Command {
    names: &["cat"],
    usage: "<src> ...",
    help: "Writes files to standard output.",
    flags: &[],
    min_operands: 1,
    run: cat,
};

fn cat(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    shell.for_each_match(&arguments.operands, |shell, Entry { at, status }| {
        if status.is_dir {
            return Err(at.failure(IS_A_DIRECTORY));
        }
        for_each_piece(&at, |piece| shell.streams.output.write_all(piece).map_err(Failure::output))
    })
}

pub const MKDIR: Command = Command {
    names: &["mkdir"],
    usage: "[-p] <path> ...",
    help: "Makes directories.\n\
           -p  Make missing parents too, and accept a directory that exists.",
    flags: &["-p"],
    min_operands: 1,
    run: mkdir,
};

fn mkdir(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let parents = arguments.has("-p");
    shell.for_each(&arguments.operands, |shell, text| {
        let at = shell.locate(text)?;
        match at.find()? {
            Some(status) if !status.is_dir => Err(at.failure(NOT_A_DIRECTORY)),
            Some(_) if parents => Ok(()),
            Some(_) => Err(at.failure(EXISTS)),
            None => {
                // Only the parent can be missing, so that is the path that an error names.
                let shown = at.path.parent().map_or(at.shown, |parent| parent.to_string());
                Location { shown, ..at }.run(|fs, path| fs.mkdir(path, 0o777, parents))
            }
        }
    })
}

pub const RM: Command = Command {
    names: &["rm"],
    usage: "[-f] [-r|-R] [-skipTrash] <src> ...",
    help: "Deletes files for good.\n\
           -f          Accept a path that does not exist.\n\
           -r, -R      Delete directories and all they hold.\n\
           -skipTrash  Delete even though fs.trash.interval asks for a trash, which Heddle lacks.",
    flags: &["-f", "-r", "-R", "-skipTrash"],
    min_operands: 1,
    run: rm,
};

fn rm(shell: &mut Shell<'_, '_>, arguments: &Arguments<'_>) -> Result<()> {
    let trash_minutes =
        shell.config.get(&settings::TRASH_INTERVAL).map_err(|error| Failure::Fatal(error.to_string()))?;
    if trash_minutes > 0.0 && !arguments.has("-skipTrash") {
        let problem =
            "fs.trash.interval asks for a trash, which Heddle lacks; add -skipTrash to delete for good";
        return Err(Failure::Fatal(problem.into()));
    }
    let is_recursive = arguments.has("-r") || arguments.has("-R");
    shell.for_each(&arguments.operands, |shell, pattern| {
        let entries = shell.glob(pattern)?;
        if entries.is_empty() && !arguments.has("-f") {
            return Err(Failure::at(pattern, NOT_FOUND));
        }
        shell.for_each(entries, |shell, Entry { at, status }| {
            if status.is_dir && !is_recursive {
                return Err(at.failure(IS_A_DIRECTORY));
            }
            // With no cluster configured, `/` is the local root.
            if at.path.parent().is_none() {
                return Err(at.failure("The root cannot be deleted"));
            }
            at.run(|fs, path| fs.delete(path, is_recursive))?;
            shell.print(format_args!("Deleted {}", at.shown))
        })
    })
}
