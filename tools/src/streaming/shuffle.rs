//! Which reducer gets a key, and in which order.
//!
//! The runtime sorts bytes. Under a comparator a key therefore travels as its sort key, itself, and its own
//! length in four bytes. So only keys that are the same are one group, as in Hadoop Streaming.

use heddle_common::ConfigError;
use heddle_job::Config;
use serde::{Deserialize, Serialize};

use super::key_fields::KeyFields;
use super::settings::{
    self, COMPARATOR, COMPARATOR_OPTIONS, PARTITION_FIELDS, PARTITIONER, PARTITIONER_OPTIONS,
};
use super::stages::class_name;

const KEY_FIELD_COMPARATOR: &str = "KeyFieldBasedComparator";
const GROUPING_COMPARATOR: &str = "mapreduce.job.output.group.comparator.class";

#[derive(Serialize, Deserialize)]
pub struct Shuffle {
    partitioner: Partitioner,
    comparator: Option<KeyFields>,
}

/// Each is named for the Java type whose hash it has.
#[derive(Serialize, Deserialize)]
enum Partitioner {
    Text,
    Long,
    String,
    Fields(KeyFields),
}

impl Shuffle {
    /// Keys are text, unless they are the offsets of lines that no script has seen.
    pub fn new(config: &Config, has_offset_keys: bool) -> Result<Self, ConfigError> {
        let separator = settings::separator(config, settings::KEY_FIELD_SEPARATOR.key)?;
        let fields = |key: &str, options: &str| {
            let parse = || KeyFields::parse(options, separator.clone());
            (!options.is_empty()).then(parse).transpose().map_err(|expected| config.refuse(key, expected))
        };
        let partitioner = match class_name(&config.get(&PARTITIONER)?) {
            "HashPartitioner" if has_offset_keys => Partitioner::Long,
            "HashPartitioner" => Partitioner::Text,
            "KeyFieldBasedPartitioner" => {
                let options = match config.get(&PARTITION_FIELDS)? {
                    Some(0) => String::new(),
                    Some(count) => format!("-k1,{count}"),
                    None => config.get(&PARTITIONER_OPTIONS)?,
                };
                fields(PARTITIONER_OPTIONS.key, &options)?.map_or(Partitioner::String, Partitioner::Fields)
            }
            _ => return Err(refuse(config, PARTITIONER.key, "HashPartitioner or KeyFieldBasedPartitioner")),
        };
        let class = config.get(&COMPARATOR)?;
        let comparator = match class.as_deref().map(class_name) {
            None if has_offset_keys => fields(COMPARATOR.key, "-n")?,
            None | Some("Text$Comparator") => None,
            Some(KEY_FIELD_COMPARATOR) => fields(COMPARATOR_OPTIONS.key, &config.get(&COMPARATOR_OPTIONS)?)?,
            Some(_) => return Err(refuse(config, COMPARATOR.key, KEY_FIELD_COMPARATOR)),
        };
        // This one has no effect on streaming in Hadoop either.
        if config.lookup(GROUPING_COMPARATOR)?.is_some_and(|class| class_name(&class) != KEY_FIELD_COMPARATOR)
        {
            return Err(refuse(config, GROUPING_COMPARATOR, KEY_FIELD_COMPARATOR));
        }
        Ok(Self { partitioner, comparator })
    }

    #[inline]
    pub fn wrap<'a>(&self, key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let Some(comparator) = &self.comparator else { return key };
        scratch.clear();
        comparator.write_sort_key(key, scratch);
        scratch.extend_from_slice(key);
        scratch.extend((key.len() as u32).to_be_bytes());
        scratch
    }

    #[inline]
    pub fn unwrap<'a>(&self, wrapped: &'a [u8]) -> &'a [u8] {
        if self.comparator.is_none() {
            return wrapped;
        }
        let (both, len) = wrapped.split_last_chunk().expect("`wrap` appended the length");
        &both[both.len() - u32::from_be_bytes(*len) as usize..]
    }

    #[inline]
    pub fn partition(&self, wrapped: &[u8], reducers: u32) -> Option<u32> {
        let step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        let of_bytes =
            |start, bytes: &[u8]| bytes.iter().map(|&byte| i32::from(byte as i8)).fold(start, step);
        let key = self.unwrap(wrapped);
        let hash = match &self.partitioner {
            _ if reducers == 1 => return None,
            Partitioner::Text if self.comparator.is_none() => return None,
            Partitioner::Text => of_bytes(1, key),
            Partitioner::Long => {
                let number: u64 = String::from_utf8_lossy(key).parse().unwrap_or_default();
                (number ^ number >> 32) as i32
            }
            Partitioner::String => String::from_utf8_lossy(key).encode_utf16().map(i32::from).fold(0, step),
            Partitioner::Fields(fields) => {
                fields.selected(String::from_utf8_lossy(key).as_bytes()).flatten().fold(0, of_bytes)
            }
        };
        Some((hash & i32::MAX) as u32 % reducers)
    }
}

fn refuse(config: &Config, key: &str, known: &str) -> ConfigError {
    config.refuse(key, format!("{known}; Java code cannot run in this job"))
}
