//! For each word, the files that hold it and how often: `heddle run …/examples/inverted_index IN OUT`.
//!
//! It shows a combiner on a compound key, and a serde value, which is written as JSON.

use std::collections::BTreeMap;
use std::process::ExitCode;

use heddle_job::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct InvertedIndex;

impl Job for InvertedIndex {
    /// A word and a file's name.
    type Key<'a> = (&'a [u8], &'a str);
    type Value<'a> = u64;
    const COMBINER: Option<Combiner<Self>> = Some(|total, count| *total += count);
    const GROUP_FIELDS: Option<usize> = Some(1);

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let file = line.file().rsplit('/').next().unwrap_or_default();
        line.words().for_each(|word| out.emit((word, file), 1));
        Ok(())
    }

    fn reduce(
        &mut self,
        (word, _): Self::Key<'_>,
        counts: &mut Values<Self>,
        out: &mut Output,
    ) -> TaskResult {
        let mut by_file = BTreeMap::<&str, u64>::new();
        while let Some(count) = counts.next() {
            *by_file.entry(counts.key().1).or_default() += count;
        }
        out.write(word, Serde(by_file));
        Ok(())
    }
}

fn main() -> ExitCode {
    Program::new().job::<InvertedIndex>().main(|cluster, args| {
        let [input, output] = args else { return Err(Error::usage("inverted_index IN OUT")) };
        cluster.job(InvertedIndex).input(input).output(output).run().map(drop)
    })
}
