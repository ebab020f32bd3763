//! `terasort IN OUT`: the rows of `teragen` in the order of their keys, across the part files.

use heddle_job::{Cluster, Emit, Error, Input, Job, Output, Record, Result, TaskResult};
use serde::{Deserialize, Serialize};

use super::teragen::{KEY_BYTES, ROW_BYTES};

#[derive(Serialize, Deserialize)]
pub struct TeraSort;

impl Job for TeraSort {
    type Key<'a> = &'a [u8];
    type Value<'a> = &'a [u8];
    const TOTAL_ORDER: bool = true;

    fn input(&self) -> Input {
        Input::Fixed(ROW_BYTES)
    }

    fn map(&mut self, row: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.emit(&row[..KEY_BYTES], &row[KEY_BYTES..ROW_BYTES]);
        Ok(())
    }

    fn write(key: &[u8], rest: &[u8], out: &mut Output) {
        out.write_raw([key, rest]);
    }
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let [input, output] = args else { return Err(Error::usage("terasort IN OUT")) };
    cluster.job(TeraSort).input(input).output(output).run().map(drop)
}
