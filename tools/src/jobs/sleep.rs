//! `sleep [-m MAPS] [-r REDUCERS] [-mt MAP_MS] [-rt REDUCE_MS] [-recordt MS]`: tasks that only take up room.

use std::thread::sleep;
use std::time::Duration;

use heddle_job::{Cluster, Emit, Error, Input, Job, Output, Record, Result, TaskResult};
use serde::{Deserialize, Serialize};

use super::number;

const USAGE: &str = "sleep [-m MAPS] [-r REDUCERS] [-mt MAP_MS] [-rt REDUCE_MS] [-recordt RECORD_MS]";

#[derive(Serialize, Deserialize)]
pub struct Sleep {
    maps: u32,
    map_ms: u64,
    reduce_ms: u64,
    /// A map sleeps this long for each record, so that its progress moves.
    record_ms: u64,
}

impl Sleep {
    fn records_per_map(&self) -> u64 {
        self.map_ms.div_ceil(self.record_ms.max(1)).clamp(1, u32::MAX.into())
    }
}

impl Job for Sleep {
    type Key<'a> = ();
    type Value<'a> = ();

    fn input(&self) -> Input {
        Input::Numbers { count: u64::from(self.maps) * self.records_per_map(), maps: self.maps }
    }

    fn map(&mut self, _: Record, _: &mut impl Emit<Self>) -> TaskResult {
        sleep(Duration::from_millis(self.map_ms) / self.records_per_map() as u32);
        Ok(())
    }

    fn finish_reduce(&mut self, _: &mut Output) -> TaskResult {
        sleep(Duration::from_millis(self.reduce_ms));
        Ok(())
    }
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let (options @ [_, ..], []) = args.as_chunks() else { return Err(Error::usage(USAGE)) };
    let (mut job, mut reducers) = (Sleep { maps: 1, map_ms: 100, reduce_ms: 100, record_ms: 100 }, 1);
    for [option, value] in options {
        match option.as_str() {
            "-m" => job.maps = number(option, value)?,
            "-r" => reducers = number(option, value)?,
            "-mt" => job.map_ms = number(option, value)?,
            "-rt" => job.reduce_ms = number(option, value)?,
            "-recordt" => job.record_ms = number(option, value)?,
            _ => return Err(Error::usage(USAGE)),
        }
    }
    cluster.job(job).name("Sleep job").reducers(reducers).run().map(drop)
}
