//! Counts words: `heddle run target/release/examples/word_count IN OUT`.

use std::process::ExitCode;

use heddle_job::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct WordCount;

impl Job for WordCount {
    type Key<'a> = &'a [u8];
    type Value<'a> = u64;
    const COMBINER: Option<Combiner<Self>> = Some(|total, count| *total += count);

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        for word in line.words() {
            out.emit(word, 1);
        }
        Ok(())
    }

    fn reduce(&mut self, word: &[u8], counts: &mut Values<Self>, out: &mut Output) -> TaskResult {
        out.write(word, counts.sum::<u64>());
        Ok(())
    }
}

fn main() -> ExitCode {
    Program::new().job::<WordCount>().main(|cluster, args| {
        let [input, output] = args else { return Err(Error::usage("word_count IN OUT")) };
        cluster.job(WordCount).input(input).output(output).run().map(drop)
    })
}
