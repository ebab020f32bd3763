//! An input file's bytes, decompressed.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use heddle_fs::{FileSystems, FsError, FsPath, ReadFile};

use crate::task::error::Fault;

/// The suffixes that Hadoop decompresses and we cannot. Reading them as text would give a wrong result.
const UNSUPPORTED: [&str; 7] = ["bz2", "deflate", "lz4", "lzo", "lzo_deflate", "snappy", "zst"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
}

impl Codec {
    pub fn of(path: &FsPath) -> Result<Self, Fault> {
        let suffix = path.name().rsplit_once('.').map(|(_, suffix)| suffix.to_ascii_lowercase());
        match suffix.as_deref() {
            Some("gz") => Ok(Self::Gzip),
            Some(suffix) if UNSUPPORTED.contains(&suffix) => Err(Fault::Input(format!(
                "cannot read {path}: .{suffix} compression is not supported; decompress it, or use gzip"
            ))),
            _ => Ok(Self::None),
        }
    }
}

pub struct Stored {
    file: Box<dyn ReadFile>,
    position: u64,
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read_at(buffer, self.position).map_err(io::Error::other)?;
        self.position += read as u64;
        Ok(read)
    }
}

pub enum Source {
    Plain(Stored),
    Gzip(Box<MultiGzDecoder<Stored>>),
}

impl Source {
    pub fn open(files: &FileSystems, path: &FsPath, codec: Codec, position: u64) -> Result<Self, Fault> {
        let stored = Stored { file: files.of(path)?.open(path)?, position };
        Ok(match codec {
            Codec::Gzip if !stored.file.is_empty() => Self::Gzip(Box::new(MultiGzDecoder::new(stored))),
            _ => Self::Plain(stored),
        })
    }

    /// Fills `buffer`, or as much of it as the rest of the file does.
    pub fn fill(&mut self, buffer: &mut [u8], name: &str) -> Result<usize, Fault> {
        let reader: &mut dyn Read = match self {
            Self::Plain(stored) => stored,
            Self::Gzip(decoder) => decoder,
        };
        let mut filled = 0;
        while filled < buffer.len() {
            match reader.read(&mut buffer[filled..]).map_err(io::Error::downcast::<FsError>) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(Ok(error)) => return Err(error.into()),
                Err(Err(error)) => return Err(Fault::Input(format!("{name} is not valid gzip: {error}"))),
            }
        }
        Ok(filled)
    }

    /// How far into the stored file the reading has come.
    pub fn position(&self) -> u64 {
        match self {
            Self::Plain(stored) => stored.position,
            Self::Gzip(decoder) => decoder.get_ref().position,
        }
    }
}
