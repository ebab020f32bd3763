//! An [`Input`] with its settings applied.

use heddle_common::Config;
use heddle_formats::Codec;
use heddle_fs::FsPath;
use serde::{Deserialize, Serialize};

use crate::{Input, PlanError, settings};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// Without a delimiter, records are lines.
    Text {
        delimiter: Option<Vec<u8>>,
        key_separator: Option<u8>,
        lines_per_map: Option<u64>,
    },
    Fixed(usize),
    Sequence {
        as_text: bool,
    },
    Numbers {
        count: u64,
        maps: u32,
    },
}

impl Layout {
    pub fn new(input: Input, config: &Config) -> Result<Self, PlanError> {
        let invalid = |problem: &str| Err(PlanError::Invalid(problem.to_owned()));
        let text = |key_separator, lines_per_map| {
            let delimiter = settings::untrimmed(config, &settings::RECORD_DELIMITER).map(Vec::from);
            Ok(Self::Text { delimiter, key_separator, lines_per_map })
        };
        match input {
            Input::Lines => text(None, None),
            Input::KeyValue(separator) => text(Some(separator), None),
            Input::NLines(0) => {
                invalid("a map needs at least 1 line; set mapreduce.input.lineinputformat.linespermap")
            }
            Input::NLines(lines) => text(None, Some(lines)),
            Input::Delimited(delimiter) if delimiter.is_empty() => {
                invalid("the job's record delimiter is empty")
            }
            Input::Delimited(delimiter) => {
                Ok(Self::Text { delimiter: Some(delimiter), key_separator: None, lines_per_map: None })
            }
            Input::Fixed(0) => {
                invalid("the job's record length is 0; set fixedlengthinputformat.record.length")
            }
            Input::Fixed(len) => Ok(Self::Fixed(len)),
            Input::SequenceFile => Ok(Self::Sequence { as_text: false }),
            Input::SequenceFileAsText => Ok(Self::Sequence { as_text: true }),
            Input::Numbers { count, maps } => Ok(Self::Numbers { count, maps }),
        }
    }

    /// A SequenceFile names its own codec, whatever its suffix.
    pub fn codec_of(&self, file: &FsPath) -> Option<Codec> {
        Codec::of_file(file.name()).filter(|_| !matches!(self, Self::Sequence { .. }))
    }

    /// Whether the planner has put each piece's edges exactly at the starts of records.
    pub fn is_cut_by_lines(&self) -> bool {
        matches!(self, Self::Text { lines_per_map: Some(_), .. })
    }

    /// Whether a reader can find the start of a record from anywhere in the file, or in its blocks.
    pub fn can_enter(&self, codec: Option<Codec>) -> bool {
        match self {
            // Where "\n\n" ends records, the meaning of "\n\n\n" depends on what came before it.
            Self::Text { delimiter: Some(end), .. }
                if (1..end.len()).any(|len| end.ends_with(&end[..len])) =>
            {
                false
            }
            Self::Text { .. } => matches!(codec, None | Some(Codec::Bzip2 | Codec::Lzop)),
            Self::Fixed(_) | Self::Sequence { .. } | Self::Numbers { .. } => codec.is_none(),
        }
    }
}
