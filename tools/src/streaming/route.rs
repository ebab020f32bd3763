//! Where a stage's pairs go: into the shuffle, or into a part file.

use std::io::Write;

use heddle_common::ConfigError;
use heddle_job::settings::{OUTPUT_KEY_CLASS, OUTPUT_VALUE_CLASS};
use heddle_job::{Config, Datum, Emit, Job, Output, OutputFormat, Place, Sink, TaskResult};
use serde::{Deserialize, Serialize};

use super::Streaming;
use super::child::Receiver;
use super::protocol::Protocol;
use super::script::Script;
use super::shuffle::Shuffle;
use super::stages::Stage;

#[derive(Serialize, Deserialize)]
pub struct Route {
    /// A map-only job has none.
    pub shuffle: Option<Shuffle>,
    ending: Ending,
}

/// How pairs appear in the part files.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Ending {
    Pair,
    KeyOnly,
    /// As Java prints bytes: `61 62`.
    Hexadecimal,
}

impl Route {
    /// The last stage that changes pairs decides the output's classes, which are set in `config`.
    pub fn new(shuffle: Option<Shuffle>, last: &Stage, config: &mut Config) -> Result<Self, ConfigError> {
        let ending = match last {
            Stage::Script(Script { output: Protocol::KeyOnly, .. }) => {
                config.set(OUTPUT_VALUE_CLASS.key, "NullWritable");
                Ending::KeyOnly
            }
            Stage::Script(Script { output: Protocol::RawBytes { .. }, .. }) => {
                config
                    .set(OUTPUT_KEY_CLASS.key, "BytesWritable")
                    .set(OUTPUT_VALUE_CLASS.key, "BytesWritable");
                let is_text = OutputFormat::from_config(config)? == OutputFormat::Text;
                if is_text { Ending::Hexadecimal } else { Ending::Pair }
            }
            _ => Ending::Pair,
        };
        Ok(Self { shuffle, ending })
    }

    /// The key that [`Self::emitter`] was given.
    #[inline]
    pub fn unwrap<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        self.shuffle.as_ref().map_or(key, |shuffle| shuffle.unwrap(key))
    }

    /// Takes a mapper's or a combiner's pairs.
    #[inline]
    pub fn emitter(&self, scratch: &mut Vec<u8>, out: &mut impl Emit<Streaming>) -> impl Receiver {
        move |key: &[u8], value: &[u8]| {
            let (key, value) = match &self.shuffle {
                Some(shuffle) => (shuffle.wrap(key, scratch), Value(Some(value))),
                None => self.ending.apply(key, value, scratch),
            };
            out.emit(key, value);
            stop_if(out.has_failed())
        }
    }

    /// Takes a reducer's pairs.
    #[inline]
    pub fn writer(&self, scratch: &mut Vec<u8>, out: &mut Output) -> impl Receiver {
        move |key: &[u8], value: &[u8]| {
            let (key, value) = self.ending.apply(key, value, scratch);
            Streaming::write(key, value, out);
            stop_if(out.has_failed())
        }
    }
}

/// The task reports the real cause in place of this error.
#[inline]
fn stop_if(has_failed: bool) -> TaskResult {
    if has_failed { Err("its output cannot be stored".into()) } else { Ok(()) }
}

impl Ending {
    #[inline]
    fn apply<'a>(self, key: &'a [u8], value: &'a [u8], scratch: &'a mut Vec<u8>) -> (&'a [u8], Value<'a>) {
        match self {
            Self::Pair => (key, Value(Some(value))),
            Self::KeyOnly => (key, Value(None)),
            Self::Hexadecimal => {
                scratch.clear();
                for byte in key.iter().chain(value) {
                    write!(scratch, "{byte:02x} ").expect("a Vec accepts every write");
                }
                let (key, value) = scratch.split_at(3 * key.len());
                (key.trim_ascii_end(), Value(Some(value.trim_ascii_end())))
            }
        }
    }
}

/// `None` is written without even a separator. It never enters the shuffle.
#[derive(Clone, Copy)]
pub struct Value<'a>(pub Option<&'a [u8]>);

impl<'a> Value<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0.unwrap_or_default()
    }
}

impl<'a> Datum<'a> for Value<'a> {
    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        self.bytes().encode(place, out);
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        Self(Some(Datum::decode(bytes, place)))
    }

    #[inline]
    fn write_text(&self, out: &mut Vec<u8>) {
        self.bytes().write_text(out);
    }

    #[inline]
    fn verbatim(&self) -> Option<&[u8]> {
        Some(self.bytes())
    }
}
