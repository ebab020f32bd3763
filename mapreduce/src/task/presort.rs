//! Sorts a map's pairs a buffer at a time for [`Job::combine_sorted`], and collects what that emits.

use super::collector::Collector;
use super::error::Fault;
use super::map::Destination;
use crate::api::datum::{decoded, encoded};
use crate::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, FRAMEWORK, MAP_OUTPUT_RECORDS};
use crate::sort::buffer::SortBuffer;
use crate::sort::memory::Arena;
use crate::{Counters, Emit, Job, liveness};

pub struct Presorter<'a, J> {
    /// A copy of the job, since the task's own is busy mapping.
    combiner: J,
    buffer: SortBuffer<'a>,
    collector: Collector<'a, J>,
    longest_pair: usize,
    key_scratch: Vec<u8>,
    value_scratch: Vec<u8>,
    emitted: u64,
    combined: u64,
    fault: Option<Fault>,
}

impl<'a, J: Job> Presorter<'a, J> {
    pub fn new(combiner: J, memory: &'a mut Arena, collector: Collector<'a, J>, longest_pair: usize) -> Self {
        Self {
            combiner,
            buffer: SortBuffer::new(memory),
            collector,
            longest_pair,
            key_scratch: Vec::new(),
            value_scratch: Vec::new(),
            emitted: 0,
            combined: 0,
            fault: None,
        }
    }

    pub fn finish(mut self) -> Result<Counters, Fault> {
        if self.emitted > self.combined {
            combine(&mut self.combiner, &mut self.buffer, &mut self.collector)?;
        }
        self.collector.task().on_local_disk(self.buffer.release())?;
        let mut counters = self.collector.finish()?;
        let collected = counters.get(FRAMEWORK, MAP_OUTPUT_RECORDS);
        counters.add(FRAMEWORK, MAP_OUTPUT_RECORDS, self.emitted as i64 - collected);
        counters.add(FRAMEWORK, COMBINE_OUTPUT_RECORDS, collected);
        counters.add_framework(COMBINE_INPUT_RECORDS, self.emitted);
        Ok(counters)
    }
}

#[inline(never)]
fn combine<J: Job>(job: &mut J, buffer: &mut SortBuffer, out: &mut Collector<J>) -> Result<(), Fault> {
    let sorted = buffer.sort(1).flatten().inspect(|_| liveness::mark());
    let combined = job.combine_sorted(sorted.map(|pair| (decoded(pair.key), decoded(pair.value))), out);
    buffer.clear();
    out.check().and(combined.map_err(Fault::job))
}

impl<J: Job> Emit<J> for Presorter<'_, J> {
    #[inline]
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>) {
        let (key, value) = (encoded(&key, &mut self.key_scratch), encoded(&value, &mut self.value_scratch));
        let len = key.len() + value.len();
        if len > self.longest_pair {
            self.fault.get_or_insert_with(|| Fault::too_long("an emitted pair", self.longest_pair));
        } else if self.fault.is_none() && !self.buffer.has_room(len) {
            self.fault = combine(&mut self.combiner, &mut self.buffer, &mut self.collector).err();
            self.combined = self.emitted;
        }
        if self.fault.is_none() {
            self.buffer.push(0, key, value);
            self.emitted += 1;
        }
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.collector.count(group, name, amount);
    }

    fn has_failed(&self) -> bool {
        self.fault.is_some()
    }
}

impl<J: Job> Destination<J> for Presorter<'_, J> {
    #[inline]
    fn check(&mut self) -> Result<(), Fault> {
        Fault::raise(&mut self.fault)
    }
}
