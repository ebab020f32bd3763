//! Takes a map's pairs through combining, partitioning, sorting and spilling to its output files.

use std::fs::{self, File};
use std::io;

use heddle_yarn::shuffle::{self, IndexEntry};

use super::Task;
use super::error::Fault;
use super::map::Destination;
use crate::api::datum::{decoded, encoded};
use crate::api::job::group_of;
use crate::counters::{
    COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, MAP_OUTPUT_MATERIALIZED_BYTES, MAP_OUTPUT_RECORDS,
    SPILLED_RECORDS,
};
use crate::kind::decode_job;
use crate::sort::buffer::SortBuffer;
use crate::sort::cache::{CombineCache, INLINE, LONGEST_KEY, Queue, combine_in_place, in_place_combiner};
use crate::sort::memory::Arena;
use crate::sort::merge::Merge;
use crate::sort::partition::{self, Ranges};
use crate::sort::runs::{Run, Runs};
use crate::sort::segment::SegmentWriter;
use crate::{Counters, Emit, Job};

pub struct Collector<'a, J> {
    sorter: Sorter<'a, J>,
    queue: Queue,
    key_scratch: Vec<u8>,
    value_scratch: Vec<u8>,
    counters: Counters,
}

struct Sorter<'a, J> {
    task: Task<'a>,
    /// A copy of the job to ask for partitions, since the task's own is busy mapping.
    job: J,
    ranges: Ranges<'a>,
    reducers: u32,
    cache: CombineCache<'a>,
    buffer: SortBuffer<'a>,
    longest_pair: usize,
    spills: Option<Spills>,
    emitted: u64,
    fault: Option<Fault>,
}

/// Every spill of a task goes into one file, which has no name and so cannot be left behind.
struct Spills {
    writer: SegmentWriter,
    /// For each spill, the segment of each partition.
    indexes: Vec<Vec<IndexEntry>>,
}

impl<'a, J: Job> Collector<'a, J> {
    pub fn new(task: Task<'a>, working: &'a mut Arena, cache: &'a mut Arena) -> Result<Self, Fault> {
        let spec = &task.container.spec;
        let cache_memory = if in_place_combiner::<J>().is_some() { &mut cache[..] } else { &mut [] };
        let sorter = Sorter {
            task,
            job: decode_job(&spec.parameters)?,
            ranges: Ranges::new(&spec.boundaries),
            reducers: spec.reducers,
            cache: CombineCache::new(cache_memory, task.pieces.iter().map(|piece| piece.length).sum()),
            buffer: SortBuffer::new(working),
            longest_pair: task.container.budget.longest_record,
            spills: None,
            emitted: 0,
            fault: None,
        };
        Ok(Self {
            sorter,
            queue: Queue::new(),
            key_scratch: Vec::new(),
            value_scratch: Vec::new(),
            counters: Counters::new(),
        })
    }

    pub fn task(&self) -> Task<'a> {
        self.sorter.task
    }

    /// Writes the map's data file and index where the shuffle service looks for them.
    pub fn finish(mut self) -> Result<Counters, Fault> {
        self.sorter.combine(&mut self.queue);
        self.check()?;
        let (task, emitted) = (self.sorter.task, self.sorter.emitted);
        let pairs = task.on_local_disk(self.sorter.write_output(&mut self.counters))?;
        self.counters.add_framework(MAP_OUTPUT_RECORDS, emitted);
        if J::COMBINER.is_some() {
            self.counters.add_framework(COMBINE_INPUT_RECORDS, emitted);
            self.counters.add_framework(COMBINE_OUTPUT_RECORDS, pairs);
        }
        Ok(self.counters)
    }
}

impl<J: Job> Emit<J> for Collector<'_, J> {
    #[inline(always)]
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>) {
        let sorter = &mut self.sorter;
        let key_bytes = encoded(&key, &mut self.key_scratch);
        sorter.emitted += 1;
        if in_place_combiner::<J>().is_none()
            || key_bytes.len() > LONGEST_KEY
            || !sorter.cache.is_awake(sorter.emitted)
        {
            sorter.add(&key, key_bytes, encoded(&value, &mut self.value_scratch));
        } else if self.queue.push(&sorter.cache, key_bytes, &value) {
            sorter.combine(&mut self.queue);
        }
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.add(group, name, amount);
    }

    fn has_failed(&self) -> bool {
        self.sorter.fault.is_some()
    }
}

impl<J: Job> Destination<J> for Collector<'_, J> {
    #[inline]
    fn check(&mut self) -> Result<(), Fault> {
        Fault::raise(&mut self.sorter.fault)
    }
}

impl<J: Job> Sorter<'_, J> {
    /// Empties the queue: into earlier pairs with the same keys, or else as new ones.
    #[inline(never)]
    fn combine(&mut self, queue: &mut Queue) {
        let Some((combine, width)) = in_place_combiner::<J>() else { return };
        for pair in queue.pairs() {
            self.cache.prefetch_value(pair, self.buffer.pairs_mut());
        }
        for pair in queue.pairs() {
            let (value, stored) = (&pair.value[..width], self.buffer.pairs_mut());
            if let Some(at) = self.cache.find(queue, pair, stored) {
                combine_in_place::<J>(combine, &mut stored[at..at + width], value);
                continue;
            }
            let mut scratch = [0; INLINE];
            let key = queue.key(pair, &mut scratch);
            if let Some(at) = self.add(&decoded(key), key, value) {
                self.cache.insert(pair, at);
            }
        }
        queue.clear();
        self.cache.judge(self.emitted);
    }

    /// Returns the offset of the value in the buffer, unless the task has failed.
    #[inline(always)]
    fn add(&mut self, key: &J::Key<'_>, key_bytes: &[u8], value: &[u8]) -> Option<usize> {
        let (partition, len) = (self.partition(key, key_bytes), key_bytes.len() + value.len());
        if partition >= self.reducers || len > self.longest_pair || !self.buffer.has_room(len) {
            self.fault = self.fault.take().or_else(|| self.make_room(partition, len).err());
            if self.fault.is_some() {
                return None;
            }
        }
        Some(self.buffer.push(partition, key_bytes, value))
    }

    #[inline]
    fn partition(&self, key: &J::Key<'_>, key_bytes: &[u8]) -> u32 {
        self.job.partition(key, self.reducers).unwrap_or_else(|| match self.reducers {
            1 => 0,
            _ if J::TOTAL_ORDER => self.ranges.find(group_of::<J>(key_bytes)),
            reducers => partition::by_hash(group_of::<J>(key_bytes), reducers),
        })
    }

    #[cold]
    fn make_room(&mut self, partition: u32, len: usize) -> Result<(), Fault> {
        let (task, reducers) = (self.task, self.reducers);
        if partition >= reducers {
            return Err(Fault::Job(format!(
                "the job chose partition {partition}, but has {reducers} reducers"
            )));
        }
        if len > self.longest_pair {
            return Err(Fault::too_long("an emitted pair", self.longest_pair));
        }
        task.on_local_disk(self.spill())
    }

    fn spill(&mut self) -> io::Result<()> {
        let spills = match &mut self.spills {
            Some(spills) => spills,
            none => {
                let writer = SegmentWriter::new(tempfile::tempfile_in(self.task.local_dir())?);
                none.insert(Spills { writer, indexes: Vec::new() })
            }
        };
        spills.indexes.push(write_sorted::<J>(&mut self.buffer, self.reducers, &mut spills.writer)?);
        self.buffer.clear();
        self.cache.clear();
        Ok(())
    }

    /// Returns the number of pairs in the output.
    fn write_output(mut self, counters: &mut Counters) -> io::Result<u64> {
        let dir = self.task.local_dir().join(shuffle::output_dir(&self.task.attempt.to_string()));
        // An application's folder that the node has cleaned up must stay gone.
        fs::metadata(self.task.local_dir())?;
        fs::create_dir_all(&dir)?;
        let file = File::create_new(dir.join(shuffle::DATA_FILE))?;
        let mut writer = SegmentWriter::compressing(file, self.task.container.spec.shuffle_codec);
        if self.spills.is_some() {
            self.spill()?;
        }
        let index = match self.spills {
            None => write_sorted::<J>(&mut self.buffer, self.reducers, &mut writer)?,
            Some(spills) => {
                self.buffer.release()?;
                merge_spills::<J>(self.task, spills, &mut writer, counters)?
            }
        };
        let pairs = writer.pairs_written();
        counters.add_framework(SPILLED_RECORDS, pairs);
        counters.add_framework(MAP_OUTPUT_MATERIALIZED_BYTES, writer.position());
        writer.finish()?;
        fs::write(dir.join(shuffle::INDEX_FILE), IndexEntry::encode_all(&index))?;
        Ok(pairs)
    }
}

fn write_sorted<J: Job>(
    buffer: &mut SortBuffer,
    reducers: u32,
    writer: &mut SegmentWriter,
) -> io::Result<Vec<IndexEntry>> {
    buffer.sort(reducers).map(|pairs| writer.write::<J>(pairs)).collect()
}

fn merge_spills<J: Job>(
    task: Task,
    spills: Spills,
    writer: &mut SegmentWriter,
    counters: &mut Counters,
) -> io::Result<Vec<IndexEntry>> {
    counters.add_framework(SPILLED_RECORDS, spills.writer.pairs_written());
    let file = spills.writer.finish()?;
    let merge_partition = |partition: usize| {
        let mut runs = Runs::new(task.container.budget.working, task.local_dir());
        for index in &spills.indexes {
            runs.add::<J>(Run::open(&file, index[partition])?)?;
        }
        let entry = writer.write::<J>(Merge::new(runs.cursors::<J>()?));
        counters.add_framework(SPILLED_RECORDS, runs.rewritten_pairs);
        entry
    };
    (0..task.container.spec.reducers as usize).map(merge_partition).collect()
}
