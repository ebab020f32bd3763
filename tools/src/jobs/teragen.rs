//! `teragen ROWS OUT`: the binary rows of the sort benchmark, byte for byte as Hadoop writes them.

use heddle_common::checksum::crc32;
use heddle_job::{Cluster, Emit, Error, Input, Job, Output, Record, Result, TaskResult};
use serde::{Deserialize, Serialize};

pub const ROW_BYTES: usize = 100;
pub const KEY_BYTES: usize = 10;

/// The benchmark's linear congruential generator, modulo 2^128.
const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;

#[derive(Serialize, Deserialize)]
pub struct TeraGen {
    rows: u64,
    maps: u32,
    #[serde(skip)]
    random: Option<u128>,
    #[serde(skip)]
    checksum: i64,
}

impl Job for TeraGen {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();

    fn input(&self) -> Input {
        Input::Numbers { count: self.rows, maps: self.maps }
    }

    fn map(&mut self, number: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let random = self.random.get_or_insert_with(|| after_steps(number.offset()));
        *random = random.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        let row = row(*random, number.offset());
        self.checksum = self.checksum.wrapping_add(crc32(&row).into());
        out.emit(&row, ());
        Ok(())
    }

    fn finish_map(&mut self, out: &mut impl Emit<Self>) -> TaskResult {
        out.count("org.apache.hadoop.examples.terasort.TeraGen$Counters", "CHECKSUM", self.checksum);
        Ok(())
    }

    fn write(row: &[u8], (): (), out: &mut Output) {
        out.write_raw([row]);
    }
}

/// The generator's state after some steps from 0, by repeated squaring.
fn after_steps(steps: u64) -> u128 {
    let (mut state, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            state = state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(multiplier).wrapping_add(increment);
        multiplier = multiplier.wrapping_mul(multiplier);
    }
    state
}

fn row(random: u128, number: u64) -> [u8; ROW_BYTES] {
    let digit = |value: u64, place: usize| b"0123456789ABCDEF"[(value >> (4 * place)) as usize & 15];
    let mut row = [b'0'; ROW_BYTES];
    row[..KEY_BYTES].copy_from_slice(&random.to_be_bytes()[..KEY_BYTES]);
    row[10..12].copy_from_slice(b"\x00\x11");
    for index in 0..16 {
        row[28 + index] = digit(number, 15 - index);
    }
    row[44..48].copy_from_slice(b"\x88\x99\xaa\xbb");
    for index in 0..12 {
        row[48 + 4 * index..][..4].fill(digit(random as u64, 11 - index));
    }
    row[96..].copy_from_slice(b"\xcc\xdd\xee\xff");
    row
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let [rows, output] = args else { return Err(Error::usage("teragen ROWS[k|m|b|t] OUT")) };
    let maps = cluster.config().get(&heddle_job::settings::MAPS)?;
    let job = TeraGen { rows: parse_rows(rows)?, maps, random: None, checksum: 0 };
    cluster.job(job).output(output).reducers(0).run().map(drop)
}

fn parse_rows(text: &str) -> Result<u64> {
    let scaled = |(suffix, power)| Some((text.strip_suffix(suffix)?, 1000u64.pow(power)));
    let (digits, unit) = "kmbt".chars().zip(1..).find_map(scaled).unwrap_or((text, 1));
    let rows = super::number::<u64>("ROWS", digits)?.checked_mul(unit);
    rows.ok_or_else(|| Error::other(format!("{text} rows are more than can be numbered")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_have_the_checksums_of_hadoops() {
        for (number, checksum) in [(0, 0x97503e23), (1, 0xa5e95dce), (9999999, 0xaf68f280)] {
            assert_eq!(crc32(&row(after_steps(number + 1), number)), checksum, "row {number}");
        }
    }

    #[test]
    fn row_counts_take_decimal_suffixes() {
        assert_eq!(["7", "7k", "7b"].map(|text| parse_rows(text).unwrap()), [7, 7_000, 7_000_000_000]);
        assert!(["", "-1", "7g", "99999999t"].iter().all(|text| parse_rows(text).is_err()));
    }
}
