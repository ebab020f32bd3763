//! A job that copies its input's lines, and misbehaves as told when it meets the line `fault`.
//! With the fault `script` it runs [`Scripted`] instead.

mod scripted;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use heddle_job::{Cluster, Conventions, Emit, Error, Job, Program, Record, TaskResult};
use scripted::Scripted;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Faulty {
    fault: String,
    /// Created when a task meets the fault.
    reached: PathBuf,
    /// A stalled task goes on once this exists.
    resume: PathBuf,
}

impl Job for Faulty {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();

    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult {
        if record.bytes() == b"fault" {
            let is_first = std::fs::File::create_new(&self.reached).is_ok();
            match self.fault.as_str() {
                "panic" => panic!("the mapper met its fault"),
                "abort" => std::process::abort(),
                "fail-once" if is_first => return Err("not this time".into()),
                "slow" => std::thread::sleep(Duration::from_millis(20)),
                "stall" => {
                    while !self.resume.exists() {
                        std::thread::sleep(Duration::from_millis(5));
                    }
                }
                _ => {}
            }
        }
        out.emit(record.bytes(), ());
        Ok(())
    }
}

fn driver(cluster: &Cluster, args: &[String]) -> heddle_job::Result<()> {
    let [fault, input, output] = args else { return Err(Error::usage("faulty FAULT IN OUT")) };
    let here = std::env::current_dir()?;
    if fault == "script" {
        let job = cluster.job(Scripted::new(here)).conventions(Conventions::Streaming);
        return job.set("mapreduce.job.maps", 1).input(input).output(output).run().map(drop);
    }
    let job = Faulty { fault: fault.clone(), reached: here.join("reached"), resume: here.join("resume") };
    cluster.job(job).input(input).output(output).run().map(drop)
}

fn main() -> ExitCode {
    Program::new().job::<Faulty>().job::<Scripted>().main(driver)
}
