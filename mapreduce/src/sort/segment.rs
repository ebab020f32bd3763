//! The segment: one partition of a map's output, as it is stored and shuffled.
//!
//! Pairs in key order, each as the key's and the value's length (LEB128), the key and the value.
//! Then a trailer: the longest pair's length (u32), the format's version (u8) and the CRC32C of
//! everything before it (u32), all big-endian. With a codec, a segment that has pairs is compressed whole.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use crc_fast::{CrcAlgorithm, Digest};
use heddle_formats::{Codec, Encoder};
use heddle_yarn::shuffle::IndexEntry;

use super::WRITE_CHUNK;
use super::memory::HUGE_PAGE;
use crate::Job;
use crate::api::datum::{Sink, decoded, encoded};

const VERSION: u8 = 1;
pub const TRAILER: usize = 9;
const CRC: usize = 4;
pub const LONGEST_HEADER: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct Pair<'a> {
    /// The lengths, the key and the value.
    pub stored: &'a [u8],
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Pair<'a> {
    /// The pair at the front of `bytes`.
    #[inline(always)]
    pub fn at(bytes: &'a [u8]) -> Self {
        let (header, key_len, value_len) = read_header(bytes);
        let stored = &bytes[..header + key_len + value_len];
        let (key, value) = stored[header..].split_at(key_len);
        Self { stored, key, value }
    }
}

/// The lengths of a pair's header, key and value.
#[inline(always)]
pub fn read_header(bytes: &[u8]) -> (usize, usize, usize) {
    match *bytes {
        [key_len, value_len, ..] if (key_len | value_len) < 0x80 => (2, key_len.into(), value_len.into()),
        _ => read_long_header(bytes),
    }
}

fn read_long_header(bytes: &[u8]) -> (usize, usize, usize) {
    let mut at = 0;
    let [key_len, value_len] = [(); 2].map(|()| {
        let (mut length, mut shift) = (0, 0);
        loop {
            let byte = bytes[at];
            (length, shift, at) = (length | usize::from(byte & 0x7f) << shift, shift + 7, at + 1);
            if byte < 0x80 {
                return length;
            }
        }
    });
    (at, key_len, value_len)
}

#[inline(always)]
pub fn write_pair(key: &[u8], value: &[u8], out: &mut impl Sink) {
    for mut length in [key.len(), value.len()] {
        while length >= 0x80 {
            out.put(&[length as u8 | 0x80]);
            length >>= 7;
        }
        out.put(&[length as u8]);
    }
    out.put(key);
    out.put(value);
}

/// What a checked segment holds.
#[derive(Clone, Copy)]
pub struct Contents {
    /// The length without the trailer.
    pub len: usize,
    pub longest_pair: usize,
}

/// Verifies a segment, and tells `passed` from time to time how far it has read.
pub fn check(segment: &[u8], mut passed: impl FnMut(usize)) -> io::Result<Contents> {
    let invalid = |problem| io::Error::new(io::ErrorKind::InvalidData, problem);
    let Some((pairs, &[l0, l1, l2, l3, version, c0, c1, c2, c3])) = segment.split_last_chunk::<TRAILER>()
    else {
        return Err(invalid("the segment is truncated"));
    };
    let mut crc = Digest::new(CrcAlgorithm::Crc32Iscsi);
    for (index, chunk) in segment[..segment.len() - CRC].chunks(HUGE_PAGE).enumerate() {
        passed(index * HUGE_PAGE);
        crc.update(chunk);
    }
    if crc.finalize() as u32 != u32::from_be_bytes([c0, c1, c2, c3]) {
        return Err(invalid("the segment fails its checksum"));
    }
    if version != VERSION {
        return Err(invalid("the segment has an unknown format version"));
    }
    Ok(Contents { len: pairs.len(), longest_pair: u32::from_be_bytes([l0, l1, l2, l3]) as usize })
}

/// Writes segments one after another to a file.
pub struct SegmentWriter {
    file: File,
    codec: Option<Codec>,
    /// Takes the current segment on its way to the file.
    encoder: Option<Encoder<BufWriter<File>>>,
    buffer: Vec<u8>,
    /// The offset of the buffer in the file.
    flushed: u64,
    /// The bytes of the buffer before this are in `crc`, or belong to an earlier segment.
    summed: usize,
    crc: Digest,
    longest_pair: usize,
    pairs_written: u64,
}

impl SegmentWriter {
    pub fn new(file: File) -> Self {
        Self::compressing(file, None)
    }

    pub fn compressing(file: File, codec: Option<Codec>) -> Self {
        let crc = Digest::new(CrcAlgorithm::Crc32Iscsi);
        Self {
            file,
            codec,
            encoder: None,
            buffer: Vec::new(),
            flushed: 0,
            summed: 0,
            crc,
            longest_pair: 0,
            pairs_written: 0,
        }
    }

    /// Writes sorted pairs as one segment, with equal keys combined if the job has a combiner.
    pub fn write<'a, J: Job>(&mut self, mut pairs: impl Iterator<Item = Pair<'a>>) -> io::Result<IndexEntry> {
        let offset = self.position();
        let mut scratch = Vec::new();
        let mut next = pairs.next();
        if let Some(codec) = self.codec.filter(|_| next.is_some()) {
            self.flush(self.buffer.len())?;
            self.encoder =
                Some(codec.encoder(BufWriter::with_capacity(WRITE_CHUNK, self.file.try_clone()?))?);
        }
        while let Some(first) = next {
            let start = self.buffer.len();
            let mut total: Option<J::Value<'a>> = None;
            loop {
                next = pairs.next();
                let Some(combine) = J::COMBINER else { break };
                let Some(more) = next.filter(|more| more.key == first.key) else { break };
                combine(total.get_or_insert_with(|| decoded(first.value)), decoded(more.value));
            }
            match total {
                None => self.buffer.extend_from_slice(first.stored),
                Some(total) => write_pair(first.key, encoded(&total, &mut scratch), &mut self.buffer),
            }
            self.pairs_written += 1;
            self.longest_pair = self.longest_pair.max(self.buffer.len() - start);
            if self.buffer.len() >= WRITE_CHUNK {
                self.flush_chunks()?;
            }
        }
        self.end_segment(offset)
    }

    fn end_segment(&mut self, offset: u64) -> io::Result<IndexEntry> {
        let raw_length = self.position() - offset;
        self.buffer.extend((std::mem::take(&mut self.longest_pair) as u32).to_be_bytes());
        self.buffer.push(VERSION);
        self.crc.update(&self.buffer[self.summed..]);
        self.buffer.extend((self.crc.finalize_reset() as u32).to_be_bytes());
        self.summed = self.buffer.len();
        self.flush_chunks()?;
        if let Some(mut encoder) = self.encoder.take() {
            encoder.write_all(&self.buffer)?;
            self.buffer.clear();
            (self.summed, self.flushed) = (0, encoder.finish()?.stream_position()?);
        }
        Ok(IndexEntry { offset, raw_length, stored_length: self.position() - offset })
    }

    fn flush_chunks(&mut self) -> io::Result<()> {
        self.flush(self.buffer.len() - self.buffer.len() % WRITE_CHUNK)
    }

    fn flush(&mut self, len: usize) -> io::Result<()> {
        self.crc.update(&self.buffer[self.summed..]);
        match &mut self.encoder {
            Some(encoder) => encoder.write_all(&self.buffer[..len])?,
            None => self.file.write_all(&self.buffer[..len])?,
        }
        self.buffer.drain(..len);
        self.flushed += len as u64;
        self.summed = self.buffer.len();
        Ok(())
    }

    pub fn pairs_written(&self) -> u64 {
        self.pairs_written
    }

    pub fn position(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    /// Writes what is left. Nothing is synced: a map whose output is lost runs again.
    pub fn finish(mut self) -> io::Result<File> {
        self.file.write_all(&self.buffer)?;
        Ok(self.file)
    }
}
