//! SequenceFile, version 6: pairs of Java `Writable`s, with a marker now and then at which a reader can enter.

mod reader;
#[cfg(test)]
mod tests;
mod writable;
mod writer;

use std::io::{self, BufRead};

use heddle_common::config::SettingValue;
use heddle_common::writable::{get_text, put_text};
use serde::{Deserialize, Serialize};

pub use self::reader::{Pair, Reader};
pub use self::writable::Writable;
pub use self::writer::Writer;
use crate::Codec;
use crate::binary::{Fields, damaged};

/// What every SequenceFile starts with.
pub const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
/// Stands before each marker but the header's, where a record's length would.
const ESCAPE: [u8; 4] = [0xff; 4];

type Marker = [u8; 16];

/// What is compressed as one piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grouping {
    None,
    /// Each value.
    Record,
    /// The keys of many pairs, and their values.
    Block,
}

impl SettingValue for Grouping {
    const KIND: &'static str = "choice";

    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_uppercase().as_str() {
            "NONE" => Ok(Self::None),
            "RECORD" => Ok(Self::Record),
            "BLOCK" => Ok(Self::Block),
            _ => Err("NONE, RECORD or BLOCK".to_owned()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub key: Writable,
    pub value: Writable,
    /// `None` exactly if `grouping` is.
    codec: Option<Codec>,
    grouping: Grouping,
}

impl Header {
    pub fn new(key: Writable, value: Writable, codec: Option<Codec>, grouping: Grouping) -> Self {
        let codec = codec.filter(|_| grouping != Grouping::None);
        Self { key, value, codec, grouping: codec.map_or(Grouping::None, |_| grouping) }
    }

    fn write(&self, marker: &Marker, out: &mut Vec<u8>) {
        out.extend(MAGIC.iter().chain([&VERSION]));
        put_text(out, &self.key.class());
        put_text(out, &self.value.class());
        out.extend([self.codec.is_some(), self.grouping == Grouping::Block].map(u8::from));
        self.codec.inspect(|codec| put_text(out, codec.class()));
        let metadata_entries = 0u32;
        out.extend(metadata_entries.to_be_bytes());
        out.extend(marker);
    }

    fn read(stored: &mut impl BufRead) -> io::Result<(Self, Marker)> {
        if stored.array()? != *MAGIC {
            return Err(damaged("it does not start with SEQ"));
        }
        let [version] = stored.array()?;
        if version != VERSION {
            return Err(damaged(format!("it has version {version}, and only version {VERSION} is read")));
        }
        let (key, value) = (Writable::of_class(&get_text(stored)?), Writable::of_class(&get_text(stored)?));
        let [is_compressed, is_in_blocks] = stored.array()?.map(|flag| flag != 0);
        let codec = is_compressed.then(|| get_text(stored)).transpose()?;
        let unknown = |class: &str| damaged(format!("its codec {class:?} is not supported"));
        let codec = codec.map(|class| Codec::parse(&class).map_err(|_| unknown(&class))).transpose()?;
        for _ in 0..2 * u64::from(stored.be_u32()?) {
            get_text(stored)?;
        }
        let grouping = if is_in_blocks { Grouping::Block } else { Grouping::Record };
        Ok((Self::new(key, value, codec, grouping), stored.array()?))
    }
}
