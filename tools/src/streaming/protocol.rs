//! How pairs are written to a script and read from it.

use heddle_common::ConfigError;
use heddle_common::config::Setting;
use heddle_common::writable::put_bytes;
use heddle_job::{Config, TaskResult};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::settings::{self, INPUT_PROTOCOL, INPUT_SEPARATOR, KEY_FIELDS, OUTPUT_PROTOCOL, OUTPUT_SEPARATOR};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    /// Lines. The key ends at the separator after `key_fields` fields, or else is the whole line.
    Text { separator: Vec<u8>, key_fields: usize },
    /// Lines that are keys.
    KeyOnly,
    /// The key and the value, each after its length in four bytes, big-endian. One that Hadoop would hold as
    /// `Text` is written as Java serializes that, with a second length.
    RawBytes { is_text: [bool; 2] },
}

impl Protocol {
    pub fn of_input(config: &Config, stage: &str) -> Result<Self, ConfigError> {
        Self::read(config, stage, &INPUT_PROTOCOL, &INPUT_SEPARATOR)
    }

    pub fn of_output(config: &Config, stage: &str) -> Result<Self, ConfigError> {
        Self::read(config, stage, &OUTPUT_PROTOCOL, &OUTPUT_SEPARATOR)
    }

    fn read(
        config: &Config,
        stage: &str,
        name: &Setting<String>,
        separator: &Setting<Option<String>>,
    ) -> Result<Self, ConfigError> {
        match config.get_at(name, stage)?.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text {
                separator: settings::separator(config, &separator.key_at(stage))?,
                key_fields: config.get_at(&KEY_FIELDS, stage)?,
            }),
            "keyonlytext" => Ok(Self::KeyOnly),
            "rawbytes" => Ok(Self::RawBytes { is_text: [false; 2] }),
            _ => Err(config
                .refuse(&name.key_at(stage), "text, keyonlytext or rawbytes, which are all that Heddle has")),
        }
    }

    #[inline]
    pub fn write(&self, key: Option<&[u8]>, value: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Text { separator, .. } => {
                if let Some(key) = key {
                    out.extend_from_slice(key);
                    match separator[..] {
                        [byte] => out.push(byte),
                        _ => out.extend_from_slice(separator),
                    }
                }
                out.extend_from_slice(value);
                out.push(b'\n');
            }
            Self::KeyOnly => {
                out.extend_from_slice(key.unwrap_or_default());
                out.push(b'\n');
            }
            Self::RawBytes { is_text } => {
                for (field, &is_text) in [key.unwrap_or_default(), value].into_iter().zip(is_text) {
                    let start = out.len() + 4;
                    out.resize(start, 0);
                    if is_text {
                        put_bytes(out, field)
                    } else {
                        out.extend_from_slice(field)
                    }
                    let len = (out.len() - start) as u32;
                    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
                }
            }
        }
    }

    #[inline]
    fn split_line<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Self::Text { separator, key_fields } = self else { return (line, &[]) };
        let mut value_start = 0;
        for _ in 0..*key_fields.max(&1) {
            let Some(at) = find(&line[value_start..], separator) else { return (line, &[]) };
            value_start += at + separator.len();
        }
        (&line[..value_start - separator.len()], &line[value_start..])
    }
}

#[inline]
pub fn find(bytes: &[u8], separator: &[u8]) -> Option<usize> {
    match *separator {
        // Setting up a vector search costs more than a short field does.
        [wanted] if bytes.len() <= 16 => bytes.iter().position(|&byte| byte == wanted),
        [wanted] => memchr::memchr(wanted, bytes),
        _ => memmem::find(bytes, separator),
    }
}

/// Cuts a script's output into pairs, however it arrives.
pub struct Parser {
    protocol: Protocol,
    /// The start of a record that the next bytes will finish.
    partial: Vec<u8>,
    /// The last line ended with CR, so an LF is part of that ending.
    follows_cr: bool,
    longest_record: usize,
}

impl Parser {
    pub fn new(protocol: Protocol, longest_record: usize) -> Self {
        Self { protocol, partial: Vec::new(), follows_cr: false, longest_record }
    }

    pub fn feed(&mut self, bytes: &[u8], pair: &mut impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult {
        match self.protocol {
            Protocol::RawBytes { .. } => self.feed_frames(bytes, pair)?,
            Protocol::Text { .. } | Protocol::KeyOnly => self.feed_lines(bytes, pair)?,
        }
        if self.partial.len() > self.longest_record {
            let limit = self.longest_record;
            return Err(format!(
                "a record of its output is longer than {limit} bytes, the limit in this container; \
                 raise mapreduce.map.memory.mb or mapreduce.reduce.memory.mb"
            )
            .into());
        }
        Ok(())
    }

    /// The last line needs no ending.
    pub fn finish(&mut self, pair: &mut impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult {
        match self.protocol {
            _ if self.partial.is_empty() => Ok(()),
            Protocol::RawBytes { .. } => Err("its output ends in the middle of a rawbytes pair".into()),
            Protocol::Text { .. } | Protocol::KeyOnly => self.feed_lines(b"\n", pair),
        }
    }

    fn feed_lines(&mut self, bytes: &[u8], pair: &mut impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let mut line = &bytes[start..end];
            start = end + 1;
            if !self.partial.is_empty() {
                self.partial.extend_from_slice(line);
                line = &self.partial;
            }
            let is_cr = bytes[end] == b'\r';
            if !(self.follows_cr && line.is_empty() && !is_cr) {
                let (key, value) = self.protocol.split_line(line);
                pair(key, value)?;
            }
            self.follows_cr = is_cr;
            self.partial.clear();
        }
        self.partial.extend_from_slice(&bytes[start..]);
        Ok(())
    }

    fn feed_frames(&mut self, bytes: &[u8], pair: &mut impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult {
        fn field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
            let (len, rest) = bytes.split_first_chunk()?;
            rest.split_at_checked(u32::from_be_bytes(*len) as usize)
        }
        self.partial.extend_from_slice(bytes);
        let mut rest = &self.partial[..];
        while let Some((key, after_key)) = field(rest)
            && let Some((value, after_value)) = field(after_key)
        {
            pair(key, value)?;
            rest = after_value;
        }
        self.partial.drain(..self.partial.len() - rest.len());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(protocol: &Protocol, bytes: &[u8], chunk: usize) -> Vec<String> {
        let (mut parser, mut pairs) = (Parser::new(protocol.clone(), 100), Vec::new());
        let mut keep = |key: &[u8], value: &[u8]| {
            pairs.push(format!("{}={}", key.escape_ascii(), value.escape_ascii()));
            Ok(())
        };
        bytes.chunks(chunk).for_each(|chunk| parser.feed(chunk, &mut keep).unwrap());
        parser.finish(&mut keep).unwrap();
        pairs
    }

    #[test]
    fn pairs_do_not_depend_on_how_the_output_arrives() {
        let text = Protocol::Text { separator: b"::".to_vec(), key_fields: 2 };
        let (raw, mut frames) = (Protocol::RawBytes { is_text: [false; 2] }, Vec::new());
        raw.write(Some(b"k\n"), b"", &mut frames);
        raw.write(Some(b""), b"v", &mut frames);
        for chunk in 1..30 {
            let lines = parse(&text, b"a::b::c::d\r\n\na::b\r\rx\n::::\r\nlast", chunk);
            assert_eq!(lines, ["a::b=c::d", "=", "a::b=", "=", "x=", "::=", "last="]);
            assert_eq!(parse(&raw, &frames, chunk), [r"k\n=", "=v"]);
        }
    }
}
