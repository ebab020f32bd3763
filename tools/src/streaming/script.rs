//! A command as its user wrote it, the folder in which it runs, and why it may not start.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use heddle_job::{Reporter, TaskContext, TaskResult};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::environment::{self, Variables};
use super::protocol::Protocol;
use super::settings::{EXIT_CODE_MATTERS, REPORTER_PREFIX};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const CRLF_ADVICE: &str = "has Windows (CRLF) line ends; convert it, as with dos2unix";

#[derive(Serialize, Deserialize)]
pub struct Script {
    /// How messages name it, such as: the mapper `cut -f2`.
    pub title: String,
    words: Vec<String>,
    pub input: Protocol,
    pub output: Protocol,
}

/// What one attempt's scripts share.
pub struct Workplace {
    /// Holds a link to each side file. Containers are reused, but no attempt may find another's files.
    dir: TempDir,
    variables: Variables,
    pub reporter: Reporter,
    pub reporter_prefix: String,
    pub exit_code_matters: bool,
    pub longest_record: usize,
}

impl Workplace {
    pub fn new(task: &TaskContext, added: &[(String, String)]) -> TaskResult<Self> {
        let prepare = || {
            let dir = tempfile::Builder::new().prefix("script-").tempdir_in(task.scratch_dir)?;
            fs::create_dir(dir.path().join("work"))?;
            fs::create_dir(dir.path().join("tmp"))?;
            if task.side_dir.exists() {
                for entry in fs::read_dir(std::path::absolute(task.side_dir)?)? {
                    let entry = entry?;
                    std::os::unix::fs::symlink(
                        entry.path(),
                        dir.path().join("work").join(entry.file_name()),
                    )?;
                }
            }
            io::Result::Ok(dir)
        };
        let place = task.scratch_dir.display();
        Ok(Self {
            dir: prepare().map_err(|error| format!("cannot make a work folder in {place}: {error}"))?,
            variables: environment::variables(task, added)?,
            reporter: task.reporter.clone(),
            reporter_prefix: task.config.get(&REPORTER_PREFIX)?,
            exit_code_matters: task.config.get(&EXIT_CODE_MATTERS)?,
            longest_record: task.longest_record,
        })
    }

    fn work_dir(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    /// Looks in the work folder, and then along `PATH`.
    fn find_program(&self, name: &str) -> Option<PathBuf> {
        let path = self.variables.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        let path = path.unwrap_or_default();
        let on_path = std::env::split_paths(&path).filter(|_| !name.contains('/'));
        let is_runnable = |file: &PathBuf| {
            file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        std::iter::once(PathBuf::new())
            .chain(on_path)
            .map(|dir| self.work_dir().join(dir).join(name))
            .find(is_runnable)
    }
}

impl Script {
    /// `None` if the command has no words.
    pub fn new(role: &str, command: &str, input: Protocol, output: Protocol) -> Option<Self> {
        let words = split_command(command);
        (!words.is_empty()).then(|| Self { title: format!("the {role} `{command}`"), words, input, output })
    }

    /// The command to start, and what would probably be the cause if it then failed.
    pub fn command(&self, place: &Workplace) -> Result<(Command, Option<String>), String> {
        let (name, work_dir) = (&self.words[0], place.work_dir());
        let program = place.find_program(name).ok_or_else(|| not_found(name))?;
        let head = first_line(&program);
        let is_shell_text = !(head.is_empty() || head.starts_with(b"#!") || head.contains(&0));
        check_interpreter(name, &head, &work_dir)?;

        // Like a shell, Hadoop hands a program that names no interpreter to sh.
        let mut command = Command::new(if is_shell_text { Path::new("/bin/sh") } else { &program });
        command.args(is_shell_text.then_some(&program)).args(&self.words[1..]).current_dir(&work_dir);
        command.env("TMPDIR", place.dir.path().join("tmp")).env("PWD", &work_dir).envs(&place.variables);

        let has_crlf =
            |word: &&String| !word.starts_with('/') && first_line(&work_dir.join(word)).ends_with(b"\r");
        let is_shell_syntax =
            |word: &&String| ["|", "<", ">", ">>", ";", "&&", "||"].contains(&word.as_str());
        let suspicion = if is_shell_text {
            Some(format!(
                "{name} has no #! line, so sh ran it; begin it with one such as #!/usr/bin/env python3"
            ))
        } else if let Some(word) = self.words.iter().find(is_shell_syntax) {
            Some(format!("no shell runs the command, so {word} was an argument; write sh -c \"COMMAND\""))
        } else {
            self.words.iter().find(has_crlf).map(|word| format!("{word} {CRLF_ADVICE}"))
        };
        Ok((command, suspicion))
    }
}

fn not_found(name: &str) -> String {
    match name.starts_with('/') {
        true => format!(
            "{name} is not an executable file on this node; ship it with -files, and use its bare name"
        ),
        false => {
            format!("{name} is neither among the job's files nor on this node's PATH; ship it with -files")
        }
    }
}

/// The kernel's own verdict on these would be "No such file or directory".
fn check_interpreter(name: &str, first_line: &[u8], work_dir: &Path) -> Result<(), String> {
    if first_line.strip_prefix(BYTE_ORDER_MARK).is_some_and(|rest| rest.starts_with(b"#!")) {
        return Err(format!("{name} has a byte order mark before its #! line; save it as UTF-8 without one"));
    }
    let Some(line) = first_line.strip_prefix(b"#!") else { return Ok(()) };
    if line.ends_with(b"\r") {
        return Err(format!("{name} {CRLF_ADVICE}"));
    }
    let interpreter = line.trim_ascii().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let interpreter = OsStr::from_bytes(interpreter);
    if !work_dir.join(interpreter).is_file() {
        return Err(format!(
            "the #! line of {name} names the interpreter {interpreter:?}, which this node lacks"
        ));
    }
    Ok(())
}

/// Empty if the file cannot be read.
fn first_line(file: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if file.is_file() {
        let _ = File::open(file).and_then(|file| file.take(256).read_to_end(&mut head));
    }
    // A script that begins with an empty line still has one.
    head.truncate(head.iter().skip(1).position(|&byte| byte == b'\n').map_or(head.len(), |at| at + 1));
    head
}

/// Spaces separate words. Quotes group, and also end a word. Nothing escapes, and no word is empty.
fn split_command(command: &str) -> Vec<String> {
    let mut quote = None;
    let ends_word = |c: char| match quote {
        Some(open) => c == open && quote.take().is_some(),
        None if c == '\'' || c == '"' => quote.replace(c).is_none(),
        None => c == ' ',
    };
    command.split(ends_word).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_end_words() {
        let words = split_command(r#"cut  -d' ' "" "a 'b'"c \x 'open"#);
        assert_eq!(words, ["cut", "-d", " ", "a 'b'", "c", r"\x", "open"]);
    }
}
