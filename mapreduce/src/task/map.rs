//! The map task.

use heddle_fs::FsPath;

use super::collector::Collector;
use super::error::{Context, Fault};
use super::part::Folder;
use super::presort::Presorter;
use super::{Buffers, Container, PROGRESS_INTERVAL, Task};
use crate::counters::{BYTES_READ, FILE_INPUT, MAP_INPUT_RECORDS, MAP_OUTPUT_RECORDS};
use crate::input::Reader;
use crate::sort::memory::{Arena, CACHE_LINE};
use crate::{Counters, Emit, Job, Output, Split, liveness};

/// The share of a map's progress that reading makes up when a sort follows, as in Hadoop.
const READ_SHARE: f32 = 2.0 / 3.0;

/// Takes a map's pairs, and keeps the first failure until it is asked.
pub trait Destination<J: Job>: Emit<J> {
    fn check(&mut self) -> Result<(), Fault>;
}

pub fn run<J: Job>(
    task: Task,
    buffers: &mut Buffers,
    split: &Split,
    output_dir: Option<&FsPath>,
) -> Result<Counters, Fault> {
    let mut job = task.set_up_job::<J>(output_dir)?;
    let Buffers { working, cache, input } = buffers;
    let (records, mut counters) = if task.container.spec.reducers == 0 {
        let mut out = Unsorted(Output::create(Folder::new(task, output_dir)?));
        (map_pieces(task, &mut job, input, &mut out, 1.0)?, out.0.close(MAP_OUTPUT_RECORDS)?)
    } else if job.combines_sorted() {
        let [mut uncombined, mut combined] = halves(working).context(|| "reserve memory".to_owned())?;
        let collector = Collector::<J>::new(task, &mut combined, cache)?;
        let longest_pair = task.container.budget.longest_record;
        let mut out = Presorter::new(task.set_up_job(output_dir)?, &mut uncombined, collector, longest_pair);
        (map_pieces(task, &mut job, input, &mut out, READ_SHARE)?, out.finish()?)
    } else {
        let mut out = Collector::<J>::new(task, working, cache)?;
        (map_pieces(task, &mut job, input, &mut out, READ_SHARE)?, out.finish()?)
    };
    counters.add_framework(MAP_INPUT_RECORDS, records);
    counters.add(FILE_INPUT, BYTES_READ, split.bytes() as i64);
    Ok(counters)
}

/// Two arenas in place of one, whose pages are given back.
fn halves(whole: &mut Arena) -> std::io::Result<[Arena; 2]> {
    whole.release_from(0)?;
    let half = whole.len() / 2 / CACHE_LINE * CACHE_LINE;
    Ok([Arena::new(half)?, Arena::new(half)?])
}

fn map_pieces<J: Job>(
    task: Task,
    job: &mut J,
    buffer: &mut Vec<u8>,
    out: &mut impl Destination<J>,
    share: f32,
) -> Result<u64, Fault> {
    let Container { files, spec, budget, .. } = task.container;
    let mut records = 0;
    for (index, piece) in task.pieces.iter().enumerate() {
        task.current.piece.set(index);
        let reader = Reader::open(files, &spec.layouts[piece.input], piece, buffer, budget.longest_record)?;
        let report = |read: f32| task.set_progress(share * (index as f32 + read) / task.pieces.len() as f32);
        records += map_records(task, job, reader, out, &report)?;
    }
    task.set_progress(share);
    let finished = job.finish_map(out);
    out.check()?;
    finished.map_err(Fault::job)?;
    Ok(records)
}

#[inline(never)]
fn map_records<J: Job>(
    task: Task,
    job: &mut J,
    mut reader: Reader,
    out: &mut impl Destination<J>,
    report: &dyn Fn(f32),
) -> Result<u64, Fault> {
    let mut records = 0;
    while let Some(record) = reader.next()? {
        task.current.offset.set(Some(record.offset()));
        // What the job returns may only follow from a failure to store its pairs.
        let mapped = job.map(record, out);
        out.check()?;
        mapped.map_err(Fault::job)?;
        task.current.offset.set(None);
        liveness::mark();
        if records % PROGRESS_INTERVAL == 0 {
            report(reader.progress());
        }
        records += 1;
    }
    Ok(records)
}

/// The destination in a map-only job: the part file itself.
struct Unsorted(Output);

impl<J: Job> Emit<J> for Unsorted {
    #[inline]
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>) {
        J::write(key, value, &mut self.0);
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.0.count(group, name, amount);
    }

    fn has_failed(&self) -> bool {
        self.0.has_failed()
    }
}

impl<J: Job> Destination<J> for Unsorted {
    #[inline]
    fn check(&mut self) -> Result<(), Fault> {
        self.0.check()
    }
}
