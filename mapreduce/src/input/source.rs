//! An input file's bytes, decompressed, or its pairs.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::rc::Rc;

use heddle_formats::{Codec, Decoder, sequence};
use heddle_fs::{FileSystems, FsError, FsPath, ReadFile};

use super::Layout;
use crate::Piece;
use crate::task::error::Fault;

const COMPRESSED_CHUNK: usize = 128 << 10;

/// A file as a stream. Whoever shares `position` can tell how far it has been read.
pub struct Stored {
    file: Box<dyn ReadFile>,
    position: Rc<Cell<u64>>,
}

impl Stored {
    pub fn open(files: &FileSystems, path: &FsPath) -> Result<Self, FsError> {
        Ok(Self { file: files.of(path)?.open(path)?, position: Rc::default() })
    }

    pub fn buffered(self) -> BufReader<Self> {
        BufReader::with_capacity(self.file.len().clamp(1, COMPRESSED_CHUNK as u64) as usize, self)
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read_at(buffer, self.position.get()).map_err(io::Error::other)?;
        self.position.update(|position| position + read as u64);
        Ok(read)
    }
}

impl Seek for Stored {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position.set(match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => self.position.get().saturating_add_signed(step),
            SeekFrom::End(step) => self.file.len().saturating_add_signed(step),
        });
        Ok(self.position.get())
    }
}

pub struct Source {
    contents: Contents,
    position: Rc<Cell<u64>>,
    path: FsPath,
}

enum Contents {
    Plain(Stored),
    Compressed(Codec, Decoder<'static>),
    Pairs { reader: Box<sequence::Reader<BufReader<Stored>>>, as_text: bool },
}

impl Source {
    /// A plain file is read from `plain_start`.
    pub fn open(
        files: &FileSystems,
        (path, piece): (&FsPath, &Piece),
        layout: &Layout,
        plain_start: u64,
        longest_record: usize,
    ) -> Result<Self, Fault> {
        let stored = Stored::open(files, path)?;
        let (position, range) = (stored.position.clone(), piece.start..piece.start + piece.length);
        let contents = match (layout, layout.codec_of(path)) {
            (&Layout::Sequence { as_text }, _) if !stored.file.is_empty() => {
                let reader = sequence::Reader::open(stored.buffered(), range, longest_record);
                let reader = reader.map_err(|error| unreadable(path, SEQUENCE_FILE, error))?;
                Contents::Pairs { reader: reader.into(), as_text }
            }
            (_, Some(codec)) => {
                let is_whole = range.start == 0 && range.end >= stored.file.len();
                let stored = stored.buffered();
                let decoder =
                    if is_whole { codec.decoder(stored) } else { codec.range_decoder(stored, range) };
                Contents::Compressed(codec, decoder.map_err(|error| unreadable(path, codec, error))?)
            }
            (_, None) => {
                position.set(plain_start);
                Contents::Plain(stored)
            }
        };
        Ok(Self { contents, position, path: path.clone() })
    }

    /// Fills `buffer`, or as much of it as the rest of the file does.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize, Fault> {
        let mut filled = 0;
        while filled < buffer.len() {
            let space = &mut buffer[filled..];
            let read = match &mut self.contents {
                Contents::Plain(stored) => {
                    stored.read(space).map_err(|error| unreadable(&self.path, "text", error))
                }
                Contents::Compressed(codec, decoder) => {
                    decoder.read(space).map_err(|error| unreadable(&self.path, codec, error))
                }
                Contents::Pairs { .. } => Ok(0),
            };
            match read? {
                0 => break,
                read => filled += read,
            }
        }
        Ok(filled)
    }

    /// Appends the next pair of a SequenceFile to `key` and `value`, and returns its offset.
    pub fn next_pair(&mut self, key: &mut Vec<u8>, value: &mut Vec<u8>) -> Result<Option<u64>, Fault> {
        let Contents::Pairs { reader, as_text } = &mut self.contents else { return Ok(None) };
        let form = if *as_text { sequence::Writable::text } else { sequence::Writable::plain };
        let mut read = || {
            let Some(pair) = reader.next_pair()? else { return Ok(None) };
            form(&pair.header.key, pair.key, key)?;
            form(&pair.header.value, pair.value, value)?;
            Ok(Some(pair.offset))
        };
        read().map_err(|error| unreadable(&self.path, SEQUENCE_FILE, error))
    }

    /// In a part of a compressed file, the number of bytes after which the next part's begin.
    pub fn boundary(&self) -> Option<u64> {
        if let Contents::Compressed(_, decoder) = &self.contents { decoder.boundary() } else { None }
    }

    /// How far into the stored file the reading has come.
    pub fn position(&self) -> u64 {
        self.position.get()
    }
}

const SEQUENCE_FILE: &str = "a SequenceFile";

pub fn unreadable(path: &FsPath, format: impl std::fmt::Display, error: io::Error) -> Fault {
    match error.downcast::<FsError>() {
        Ok(error) => error.into(),
        Err(error) => Fault::Input(match error.kind() {
            io::ErrorKind::UnexpectedEof => format!("cannot read {path} as {format}: it is cut short"),
            io::ErrorKind::FileTooLarge => format!("in {path}, {error}; raise mapreduce.map.memory.mb"),
            _ => format!("cannot read {path} as {format}: {error}"),
        }),
    }
}
