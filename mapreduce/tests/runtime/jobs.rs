//! Jobs that several tests run.

use heddle_mapreduce::*;
use serde::{Deserialize, Serialize};

/// Writes each record as a line: in order of input with no reducers, and otherwise sorted.
#[derive(Serialize, Deserialize)]
pub struct Identity<const TOTAL_ORDER: bool>(pub Input);

pub const CAT: Identity<false> = Identity(Input::Lines);
pub const SORT: Identity<true> = Identity(Input::Lines);

impl<const TOTAL_ORDER: bool> Job for Identity<TOTAL_ORDER> {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();
    const TOTAL_ORDER: bool = TOTAL_ORDER;

    fn input(&self) -> Input {
        self.0.clone()
    }

    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.emit(&record, ());
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct WordCount;

impl Job for WordCount {
    type Key<'a> = &'a [u8];
    type Value<'a> = u64;
    const COMBINER: Option<Combiner<Self>> = Some(|total, count| *total += count);

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        line.words().for_each(|word| out.emit(word, 1));
        Ok(())
    }

    fn reduce(&mut self, word: &[u8], counts: &mut Values<Self>, out: &mut Output) -> TaskResult {
        out.write(word, counts.sum::<u64>());
        Ok(())
    }
}
