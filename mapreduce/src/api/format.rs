//! How a job's files are laid out.

use heddle_common::{Config, ConfigError};
use heddle_formats::sequence::Writable;
use heddle_formats::simple_class_name;
use serde::{Deserialize, Serialize};

use crate::settings;

/// The records that a job's maps receive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// Lines without their ends: LF, CR or CRLF, or else `textinputformat.record.delimiter`.
    Lines,
    /// Records that end with these bytes.
    Delimited(Vec<u8>),
    /// Lines, each cut at the first such byte into [`Record::key`](crate::Record::key) and the record.
    /// A line without one is all key.
    KeyValue(u8),
    /// Lines, this many to each map.
    NLines(u64),
    /// Records of this many bytes.
    Fixed(usize),
    /// The values of SequenceFiles, each with its [`Record::key`](crate::Record::key). `Text` and
    /// `BytesWritable` give their bytes, numbers their text, and other classes what Java serialized.
    SequenceFile,
    /// Likewise, but each field is what Java's `toString` gives.
    SequenceFileAsText,
    /// No files: `count` empty records whose [`Record::offset`](crate::Record::offset) counts from 0,
    /// shared among `maps` tasks.
    Numbers { count: u64, maps: u32 },
}

impl Input {
    /// What `mapreduce.job.inputformat.class` and that format's own settings ask for.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let class = config.get(&settings::INPUT_FORMAT)?;
        let name = simple_class_name(&class);
        Ok(match name.strip_suffix("inputformat").unwrap_or(&name) {
            "text" | "combinetext" | "lzotext" | "deprecatedlzotext" => Self::Lines,
            "keyvaluetext" => {
                let separator = settings::untrimmed(config, &settings::KEY_SEPARATOR);
                Self::KeyValue(separator.map_or(b'\t', |separator| separator[0]))
            }
            "nline" => Self::NLines(config.get(&settings::LINES_PER_MAP)?),
            "fixedlength" => Self::Fixed(config.get(&settings::RECORD_LENGTH)?),
            "sequencefile" | "combinesequencefile" => Self::SequenceFile,
            "sequencefileastext" => Self::SequenceFileAsText,
            _ => {
                let known = "one of the input formats Text, KeyValueText, NLine, FixedLength, SequenceFile and \
                             SequenceFileAsText; Java code cannot run in this job";
                return Err(ConfigError::invalid(settings::INPUT_FORMAT.key, class, known));
            }
        })
    }
}

/// What a job's tasks write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputFormat {
    /// A line for each pair.
    Text,
    /// Each field must suit its class: any bytes for `Text` or `Bytes`, a number for a number's class.
    SequenceFile { key: Writable, value: Writable },
    /// No part files.
    Null,
}

impl OutputFormat {
    /// What `mapreduce.job.outputformat.class` and the classes of keys and values ask for.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let class = config.get(&settings::OUTPUT_FORMAT)?;
        let name = simple_class_name(&class);
        Ok(match name.strip_suffix("outputformat").unwrap_or(&name) {
            "text" => Self::Text,
            "null" => Self::Null,
            "sequencefile" => Self::SequenceFile {
                key: config.get(&settings::OUTPUT_KEY_CLASS)?,
                value: config.get(&settings::OUTPUT_VALUE_CLASS)?,
            },
            _ => {
                let known =
                    "one of the output formats Text, SequenceFile and Null; Java code cannot run in this job";
                return Err(ConfigError::invalid(settings::OUTPUT_FORMAT.key, class, known));
            }
        })
    }
}
