//! `sort IN... OUT`: lines in the order of their bytes, across the part files.

use heddle_job::{Cluster, Emit, Error, Job, Record, Result, TaskResult};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Sort;

impl Job for Sort {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();
    const TOTAL_ORDER: bool = true;

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.emit(&line, ());
        Ok(())
    }
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let Some((output, inputs @ [_, ..])) = args.split_last() else {
        return Err(Error::usage("sort IN... OUT"));
    };
    cluster.job(Sort).name("sorter").inputs(inputs).output(output).run().map(drop)
}
