//! `teravalidate SORTED REPORT`: reports the sum of the rows' CRC-32s, and an `error` for each row out of order.

use heddle_common::checksum::crc32;
use heddle_job::{Cluster, Emit, Error, Input, Job, Output, Record, Result, TaskResult, Values};
use serde::{Deserialize, Serialize};

use super::teragen::{KEY_BYTES, ROW_BYTES};

type Key = [u8; KEY_BYTES];

// What a pair says, in the order in which the report needs it. The rest of its key is a file and an offset.
const CHECKSUM: u8 = 0;
/// The value is the keys of a row and of the smaller one that follows it.
const MISORDER: u8 = 1;
/// The value is the first and last keys of a split.
const SPLIT: u8 = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct TeraValidate {
    #[serde(skip)]
    split: Option<SplitSoFar>,
}

struct SplitSoFar {
    file: String,
    offset: u64,
    first: Key,
    last: Key,
    checksum: u128,
}

impl Job for TeraValidate {
    type Key<'a> = (u8, &'a str, u64);
    type Value<'a> = (Key, Key, u128);
    const GROUP_FIELDS: Option<usize> = Some(1);

    fn input(&self) -> Input {
        Input::Fixed(ROW_BYTES)
    }

    fn map(&mut self, row: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let key: Key = row[..KEY_BYTES].try_into()?;
        // Small files share a map.
        if row.offset() == 0 {
            self.finish_map(out)?;
        }
        let split = self.split.get_or_insert_with(|| {
            let file = row.file().rsplit('/').next().unwrap_or_default().to_owned();
            SplitSoFar { file, offset: row.offset(), first: key, last: key, checksum: 0 }
        });
        if key < split.last {
            out.emit((MISORDER, &split.file, row.offset()), (split.last, key, 0));
        }
        split.last = key;
        split.checksum += u128::from(crc32(&row));
        Ok(())
    }

    fn finish_map(&mut self, out: &mut impl Emit<Self>) -> TaskResult {
        if let Some(SplitSoFar { file, offset, first, last, checksum }) = self.split.take() {
            for subject in [CHECKSUM, SPLIT] {
                out.emit((subject, &file, offset), (first, last, checksum));
            }
        }
        Ok(())
    }

    fn reduce(
        &mut self,
        (subject, ..): Self::Key<'_>,
        values: &mut Values<Self>,
        out: &mut Output,
    ) -> TaskResult {
        if subject == CHECKSUM {
            out.write("checksum", format!("{:x}", values.map(|(.., checksum)| checksum).sum::<u128>()));
            return Ok(());
        }
        let mut previous = None;
        while let Some((first, last, _)) = values.next() {
            let (_, file, _) = values.key();
            if subject == MISORDER {
                out.write("error", disorder((file, first), (file, last)));
            } else if let Some(before) = previous.replace((file, last)).filter(|&(_, key)| first < key) {
                out.write("error", disorder(before, (file, first)));
            }
        }
        Ok(())
    }
}

fn disorder((file, key): (&str, Key), (next_file, next_key): (&str, Key)) -> String {
    let [key, next_key] = [key, next_key].map(|key| key.map(|byte| format!("{byte:02x}")).join(" "));
    if file == next_file {
        format!("misorder in {file} between {key} and {next_key}")
    } else {
        format!("bad key partitioning:\n  file {file}:end key {key}\n  file {next_file}:begin key {next_key}")
    }
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let [input, output] = args else { return Err(Error::usage("teravalidate SORTED REPORT")) };
    cluster.job(TeraValidate::default()).input(input).output(output).reducers(1).run().map(drop)
}
