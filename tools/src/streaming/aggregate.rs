//! `-reducer aggregate`: each key is `FUNCTION:NAME`, and the function folds the key's values.

use std::collections::BTreeMap;
use std::str::FromStr;

use heddle_common::writable::java_number;
use heddle_job::TaskResult;

const FUNCTIONS: &str = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, \
                         StringValueMin, UniqValueCount or ValueHistogram";

pub enum Aggregate {
    Long(i64, fn(i64, i64) -> i64),
    DoubleSum(f64),
    Text { best: Option<Vec<u8>>, wants_greatest: bool },
    Unique(BTreeMap<Vec<u8>, i64>),
    Histogram(BTreeMap<Vec<u8>, i64>),
}

impl Aggregate {
    /// The function that a key names, and the rest of the key.
    pub fn of_key(key: &[u8]) -> TaskResult<(Self, &[u8])> {
        let (function, name) =
            memchr::memchr(b':', key).map_or((&[][..], key), |at| (&key[..at], &key[at + 1..]));
        let is = |known: &str| function.eq_ignore_ascii_case(known.as_bytes());
        let aggregate = match () {
            () if is("LongValueSum") => Self::Long(0, i64::wrapping_add),
            () if is("LongValueMax") => Self::Long(i64::MIN, i64::max),
            () if is("LongValueMin") => Self::Long(i64::MAX, i64::min),
            () if is("DoubleValueSum") => Self::DoubleSum(0.0),
            () if is("StringValueMax") => Self::Text { best: None, wants_greatest: true },
            () if is("StringValueMin") => Self::Text { best: None, wants_greatest: false },
            () if is("UniqValueCount") => Self::Unique(BTreeMap::new()),
            () if is("ValueHistogram") => Self::Histogram(BTreeMap::new()),
            () => {
                let key = excerpt(key);
                return Err(format!(
                    "aggregate needs keys of the form FUNCTION:NAME, with {FUNCTIONS}, not {key}"
                )
                .into());
            }
        };
        Ok((aggregate, name))
    }

    pub fn add(&mut self, key: &[u8], value: &[u8]) -> TaskResult {
        match self {
            Self::Long(total, fold) => *total = fold(*total, number(key, value)?),
            Self::DoubleSum(total) => *total += number::<f64>(key, value)?,
            Self::Text { best, wants_greatest } => {
                if best.as_deref().is_none_or(|best| value != best && (value > best) == *wants_greatest) {
                    *best = Some(value.to_vec());
                }
            }
            Self::Unique(seen) => tally(seen, value, 1),
            Self::Histogram(counts) => match memchr::memrchr(b'\t', value) {
                Some(tab) => tally(counts, &value[..tab], number(key, &value[tab + 1..])?),
                None => tally(counts, value, 1),
            },
        }
        Ok(())
    }

    /// Values that stand for all those added.
    pub fn combined(self) -> Vec<Vec<u8>> {
        match self {
            Self::Unique(seen) => seen.into_keys().collect(),
            Self::Histogram(counts) => {
                let line =
                    |(value, count): (Vec<u8>, i64)| [value, format!("\t{count}").into_bytes()].concat();
                counts.into_iter().map(line).collect()
            }
            Self::Long(..) | Self::DoubleSum(_) | Self::Text { .. } => vec![self.report()],
        }
    }

    pub fn report(self) -> Vec<u8> {
        match self {
            Self::Long(total, _) => total.to_string().into(),
            Self::DoubleSum(total) => java_number(total).into(),
            Self::Text { best, .. } => best.unwrap_or_default(),
            Self::Unique(seen) => seen.len().to_string().into(),
            Self::Histogram(counts) => statistics(counts.into_values().collect()).into(),
        }
    }
}

fn tally(counts: &mut BTreeMap<Vec<u8>, i64>, value: &[u8], amount: i64) {
    match counts.get_mut(value) {
        Some(count) => *count = count.wrapping_add(amount),
        None => drop(counts.insert(value.to_vec(), amount)),
    }
}

/// How many counts there are, and their least, median, greatest, mean and standard deviation.
fn statistics(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let len = counts.len();
    let mean = counts.iter().copied().fold(0, i64::wrapping_add) as f64 / len as f64;
    let variance = counts.iter().map(|&count| (count as f64 - mean).powi(2)).sum::<f64>() / len as f64;
    let [mean, deviation] = [mean, variance.sqrt()].map(java_number);
    format!("{len}\t{}\t{}\t{}\t{mean}\t{deviation}", counts[0], counts[len / 2], counts[len - 1])
}

fn number<T: FromStr>(key: &[u8], value: &[u8]) -> TaskResult<T> {
    let parsed = str::from_utf8(value.trim_ascii()).ok().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| {
        format!("the value {} of {} is not a number of its kind", excerpt(value), excerpt(key)).into()
    })
}

fn excerpt(text: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(100)]))
}
