use std::io::{self, BufRead, Read, Seek};
use std::ops::Range;

use heddle_common::writable::get_vlong;

use super::{ESCAPE, Grouping, Header, Marker};
use crate::Codec;
use crate::binary::{Fields, Positioned, damaged};

const SEARCH_CHUNK: u64 = 16 << 10;

/// Reads the pairs that follow the markers in one range of a file, so that adjoining ranges yield each
/// pair once.
pub struct Reader<R> {
    stored: Positioned<R>,
    header: Header,
    marker: Marker,
    range_end: u64,
    is_done: bool,
    /// The most bytes that one pair, or one column of a block, may take in memory.
    limit: usize,
    packed: Vec<u8>,
    /// The keys' lengths, the keys, the values' lengths and the values. A lone pair has no lengths.
    columns: [Column; 4],
    left_in_block: u64,
    offset: u64,
}

/// A key and a value, as Java serialized them.
pub struct Pair<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub header: &'a Header,
    /// Where the pair, or its block, starts in the file.
    pub offset: u64,
}

#[derive(Default)]
struct Column {
    bytes: Vec<u8>,
    taken: usize,
}

impl<R: BufRead + Seek> Reader<R> {
    pub fn open(stored: R, range: Range<u64>, limit: usize) -> io::Result<Self> {
        let mut stored = Positioned::new(stored, 0);
        let (header, marker) = Header::read(&mut stored)?;
        let mut reader = Self {
            stored,
            header,
            marker,
            range_end: range.end,
            is_done: false,
            limit,
            packed: Vec::new(),
            columns: Default::default(),
            left_in_block: 0,
            offset: 0,
        };
        if range.start > 0 {
            reader.is_done = !reader.seek_marker(range.start.max(reader.stored.position))?;
        }
        Ok(reader)
    }

    fn seek_marker(&mut self, mut from: u64) -> io::Result<bool> {
        let wanted = [&ESCAPE[..], &self.marker].concat();
        while from < self.range_end {
            self.stored.seek_to(from)?;
            self.packed.clear();
            self.stored.by_ref().take(SEARCH_CHUNK + wanted.len() as u64).read_to_end(&mut self.packed)?;
            match memchr::memmem::find(&self.packed, &wanted) {
                Some(at) => return self.stored.seek_to(from + at as u64).map(|()| true),
                None if (self.packed.len() as u64) < SEARCH_CHUNK => break,
                None => from += SEARCH_CHUNK,
            }
        }
        Ok(false)
    }
}

impl<R: BufRead> Reader<R> {
    pub fn next_pair(&mut self) -> io::Result<Option<Pair<'_>>> {
        while self.left_in_block == 0 {
            self.offset = self.stored.position;
            if self.is_done || self.stored.is_at_end()? {
                return Ok(None);
            }
            match self.stored.array()? {
                ESCAPE => self.pass_marker()?,
                _ if self.header.grouping == Grouping::Block => return Err(self.damage("has no marker")),
                len => {
                    self.read_record(u32::from_be_bytes(len) as usize)?;
                    let (key, value) = (&self.columns[1].bytes, &self.columns[3].bytes);
                    return Ok(Some(Pair { key, value, header: &self.header, offset: self.offset }));
                }
            }
        }
        self.left_in_block -= 1;
        let [key_lengths, keys, value_lengths, values] = &mut self.columns;
        let (key, value) = (keys.take(key_lengths)?, values.take(value_lengths)?);
        Ok(Some(Pair { key, value, header: &self.header, offset: self.offset }))
    }

    fn pass_marker(&mut self) -> io::Result<()> {
        if self.stored.array()? != self.marker {
            return Err(self.damage("has the wrong marker"));
        }
        self.is_done = self.offset >= self.range_end;
        let Some(codec) = self.header.codec.filter(|_| self.header.grouping == Grouping::Block) else {
            return Ok(());
        };
        if self.is_done || self.stored.is_at_end()? {
            return Ok(());
        }
        if self.columns.iter().any(|column| column.taken < column.bytes.len()) {
            return Err(self.damage("follows a block with more pairs than it claims"));
        }
        self.left_in_block = get_vlong(&mut self.stored)? as u64;
        for column in 0..self.columns.len() {
            let len = get_vlong(&mut self.stored)? as usize;
            self.read_packed(codec, len, column)?;
        }
        Ok(())
    }

    fn read_record(&mut self, len: usize) -> io::Result<()> {
        let key_len = self.stored.be_u32()? as usize;
        let value_len = len.checked_sub(key_len).ok_or_else(|| self.damage("has impossible lengths"))?;
        self.check_length(len)?;
        self.stored.read_into(key_len, &mut self.columns[1].bytes)?;
        match self.header.codec {
            Some(codec) => self.read_packed(codec, value_len, 3),
            None => self.stored.read_into(value_len, &mut self.columns[3].bytes),
        }
    }

    fn read_packed(&mut self, codec: Codec, len: usize, column: usize) -> io::Result<()> {
        self.check_length(len)?;
        self.stored.read_into(len, &mut self.packed)?;
        let Column { bytes, taken } = &mut self.columns[column];
        *taken = 0;
        bytes.clear();
        let len = codec.decoder(&self.packed[..])?.take(self.limit as u64 + 1).read_to_end(bytes)?;
        self.check_length(len)
    }

    fn check_length(&self, len: usize) -> io::Result<()> {
        if len <= self.limit {
            return Ok(());
        }
        let problem = format!("the record at offset {} is longer than {} bytes", self.offset, self.limit);
        Err(io::Error::new(io::ErrorKind::FileTooLarge, problem))
    }

    fn damage(&self, problem: &str) -> io::Error {
        damaged(format!("the record at offset {} {problem}", self.offset))
    }
}

impl Column {
    fn take(&mut self, lengths: &mut Self) -> io::Result<&[u8]> {
        let mut rest = &lengths.bytes[lengths.taken..];
        let len = get_vlong(&mut rest)? as usize;
        lengths.taken = lengths.bytes.len() - rest.len();
        let field =
            self.bytes[self.taken..].get(..len).ok_or_else(|| damaged("a block has impossible lengths"))?;
        self.taken += len;
        Ok(field)
    }
}
