//! A job that copies its input's lines, with one map for each file, and that files in a folder steer.
//!
//! An attempt is named as in `m3_0`. It writes its host and process id to `began/NAME`. It then fails if
//! `fail-HOST` exists, and waits while `hold-NAME` does. After its last record it waits while
//! `hold-NAME-end` exists.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use heddle_job::{Emit, Job, Output, Record, TaskContext, TaskKind, TaskResult};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Scripted {
    dir: PathBuf,
    name: String,
}

impl Scripted {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, name: String::new() }
    }

    /// With a child process, which must not outlive the attempt.
    fn wait(&self, suffix: &str) -> TaskResult {
        let hold = self.dir.join(format!("hold-{}{suffix}", self.name));
        if hold.exists() {
            let mut child = Command::new("sleep").arg("600").spawn()?;
            while hold.exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }
}

impl Job for Scripted {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();

    fn set_up(&mut self, task: &TaskContext) -> TaskResult {
        let kind = if task.kind == TaskKind::Map { 'm' } else { 'r' };
        self.name = format!("{kind}{}_{}", task.index, task.attempt.attempt);
        task.reporter.set_status(&format!("this is {}", self.name));
        task.reporter.count("script", "Began", 1);
        let (host, unfinished) = (std::env::var("NM_HOST")?, self.dir.join(&self.name));
        std::fs::write(&unfinished, format!("{host} {}", std::process::id()))?;
        std::fs::rename(unfinished, self.dir.join("began").join(&self.name))?;
        if self.dir.join(format!("fail-{host}")).exists() {
            return Err(format!("{host} is broken").into());
        }
        self.wait("")
    }

    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.emit(record.bytes(), ());
        Ok(())
    }

    fn finish_map(&mut self, _: &mut impl Emit<Self>) -> TaskResult {
        self.wait("-end")
    }

    fn finish_reduce(&mut self, out: &mut Output) -> TaskResult {
        out.named("notes/end").write("end", ());
        self.wait("-end")
    }
}
