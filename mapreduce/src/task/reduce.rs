//! The reduce task.

use heddle_fs::FsPath;

use super::error::Fault;
use super::inbox::Inbox;
use super::part::Folder;
use super::{Buffers, PROGRESS_INTERVAL, Task, fetch};
use crate::counters::{REDUCE_INPUT_GROUPS, REDUCE_INPUT_RECORDS, REDUCE_OUTPUT_RECORDS, SPILLED_RECORDS};
use crate::{Counters, Job, Output, Phase, Values};

pub fn run<J: Job>(
    task: Task,
    buffers: &mut Buffers,
    maps: u32,
    output_dir: Option<&FsPath>,
) -> Result<Counters, Fault> {
    let mut job = task.set_up_job::<J>(output_dir)?;
    task.reporter.set_floor(fetch::FETCH_SHARE);
    let codec = task.container.spec.shuffle_codec;
    let mut inbox = task.on_local_disk(Inbox::<J>::new(&mut buffers.working, task.local_dir(), codec))?;
    let mut counters = fetch::fetch_all(task, maps, &mut inbox)?;
    task.link.set_phase(Phase::Sort);
    let mut values = Values::<J>::new(task.on_local_disk(inbox.merge())?);
    task.link.set_phase(Phase::Reduce);
    let mut out = Output::create(Folder::new(task, output_dir)?);
    let mut groups = 0;
    while values.start_group() {
        let reduced = job.reduce(values.key(), &mut values, &mut out);
        out.check()?;
        reduced.map_err(Fault::job)?;
        values.finish_group();
        if groups % PROGRESS_INTERVAL == 0 {
            task.set_progress(fetch::FETCH_SHARE + (1.0 - fetch::FETCH_SHARE) * values.progress());
        }
        groups += 1;
    }
    task.set_progress(1.0);
    let finished = job.finish_reduce(&mut out);
    out.check()?;
    finished.map_err(Fault::job)?;
    counters.merge(&out.close(REDUCE_OUTPUT_RECORDS)?);
    counters.add_framework(REDUCE_INPUT_GROUPS, groups);
    counters.add_framework(REDUCE_INPUT_RECORDS, values.taken());
    counters.add_framework(SPILLED_RECORDS, inbox.rewritten_pairs());
    Ok(counters)
}
