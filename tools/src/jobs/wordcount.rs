//! `wordcount IN... OUT`

use heddle_job::{Cluster, Combiner, Emit, Error, Job, Output, Record, Result, TaskResult, Values};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct WordCount;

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

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let Some((output, inputs @ [_, ..])) = args.split_last() else {
        return Err(Error::usage("wordcount IN... OUT"));
    };
    cluster.job(WordCount).name("word count").inputs(inputs).output(output).run().map(drop)
}
