//! Enters a bzip2 file in the middle.
//!
//! A block starts with a 48-bit mark, at any bit, and has its own checksum. So the bits from one mark to the
//! next, wrapped as a stream of one block, are something that the library decompresses and verifies.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use super::blocks::Unpack;
use crate::binary::{cut_short, damaged};

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: u64 = 48;
const CHECKSUM_BITS: u64 = 32;
const STREAM_HEADER: &[u8; 4] = b"BZh9";
/// 900,000 symbols of at most 20 bits, and their tables.
const LONGEST_BLOCK_BITS: u64 = 20_000_000;
/// Compressed data may hold a mark by chance, about once in 16 TB.
const MOST_FALSE_MARKS: usize = 2;

pub struct Blocks<R> {
    window: Window<R>,
    next: Next,
}

/// Positions count bits from the start of the file.
#[derive(Clone, Copy)]
enum Next {
    /// The first real block at or after this position.
    Search(u64),
    Stream(u64),
    Mark(u64),
}

impl<R: BufRead + Seek> Blocks<R> {
    pub fn new(mut stored: R, start: u64) -> io::Result<Self> {
        stored.seek(SeekFrom::Start(start))?;
        let next = if start == 0 { Next::Stream(0) } else { Next::Search(8 * start) };
        Ok(Self { window: Window { stored, bytes: Vec::new(), offset: start }, next })
    }
}

impl<R: BufRead> Unpack for Blocks<R> {
    fn next_block(&mut self, out: &mut Vec<u8>) -> io::Result<Option<u64>> {
        loop {
            match self.next {
                Next::Stream(at) if !self.window.reach(at + 8)? => return Ok(None),
                Next::Stream(at) if self.window.bits(at, 24)? == 0x42_5a68 => self.next = Next::Mark(at + 32),
                Next::Stream(at) => return Err(damaged(format!("no bzip2 stream starts at {}", at / 8))),
                Next::Mark(at) => match self.window.bits(at, MARK_BITS)? {
                    BLOCK_MARK => return self.decompress(at, out).map(Some),
                    END_MARK => {
                        self.window.bits(at + MARK_BITS, CHECKSUM_BITS)?;
                        self.next = Next::Stream((at + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8));
                    }
                    _ => return Err(damaged(format!("no block starts at {}", at / 8))),
                },
                Next::Search(from) => {
                    let Some(at) = self.window.find_mark(from)? else { return Ok(None) };
                    self.next = Next::Search(at + 1);
                    // If this is a real block and damaged, the reader of the range before fails on it.
                    match self.window.bits(at, MARK_BITS)?.eq(&BLOCK_MARK).then(|| self.decompress(at, out)) {
                        Some(Err(error)) if is_damage(&error) => {}
                        Some(block) => return block.map(Some),
                        None => {}
                    }
                }
            }
        }
    }
}

fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
}

impl<R: BufRead> Blocks<R> {
    /// Returns the byte in which the block starts.
    fn decompress(&mut self, start: u64, out: &mut Vec<u8>) -> io::Result<u64> {
        self.window.forget_before(start);
        let mut end = start;
        for _ in 0..=MOST_FALSE_MARKS {
            end = self.window.find_mark(end + 1)?.ok_or_else(cut_short)?;
            out.clear();
            let stream = self.wrap(start, end)?;
            if bzip2::bufread::BzDecoder::new(&stream[..]).read_to_end(out).is_ok() {
                self.next = Next::Mark(end);
                return Ok(start / 8);
            }
        }
        Err(damaged(format!("the block at {} is damaged", start / 8)))
    }

    fn wrap(&mut self, start: u64, end: u64) -> io::Result<Vec<u8>> {
        let (whole_bytes, odd_bits) = (((end - start) / 8) as usize, (end - start) % 8);
        // The checksum of a stream of one block is that block's.
        let checksum = self.window.bits(start + MARK_BITS, CHECKSUM_BITS)?;
        let last_bits = self.window.bits(end - odd_bits, odd_bits)?;
        let tail = (u128::from(last_bits) << MARK_BITS | u128::from(END_MARK)) << CHECKSUM_BITS
            | u128::from(checksum);

        let mut stream = STREAM_HEADER.to_vec();
        let pairs = self.window.bytes[self.window.index(start)..].array_windows().take(whole_bytes);
        stream.extend(pairs.map(|pair| (u16::from_be_bytes(*pair) << (start % 8) >> 8) as u8));
        stream.extend((tail << (128 - odd_bits - MARK_BITS - CHECKSUM_BITS)).to_be_bytes());
        Ok(stream)
    }
}

/// The part of the file that is being looked at.
struct Window<R> {
    stored: R,
    bytes: Vec<u8>,
    /// Of `bytes[0]` in the file.
    offset: u64,
}

impl<R: BufRead> Window<R> {
    fn index(&self, position: u64) -> usize {
        (position / 8 - self.offset) as usize
    }

    /// Loads every bit before `position`, unless the file ends first.
    fn reach(&mut self, position: u64) -> io::Result<bool> {
        while 8 * (self.offset + self.bytes.len() as u64) < position {
            let ready = self.stored.fill_buf()?;
            if ready.is_empty() {
                return Ok(false);
            }
            let len = ready.len().min(64 << 10);
            self.bytes.extend_from_slice(&ready[..len]);
            self.stored.consume(len);
        }
        Ok(true)
    }

    fn forget_before(&mut self, position: u64) {
        self.bytes.drain(..self.index(position));
        self.offset = position / 8;
    }

    fn bits(&mut self, start: u64, count: u64) -> io::Result<u64> {
        let end = start + count;
        if !self.reach(end)? {
            return Err(cut_short());
        }
        let bytes = &self.bytes[self.index(start)..self.index(end + 7)];
        let joined = bytes.iter().fold(0, |joined, &byte| joined << 8 | u64::from(byte));
        Ok(joined >> (end.next_multiple_of(8) - end) & ((1 << count) - 1))
    }

    /// The first mark of either kind at or after `from`.
    fn find_mark(&mut self, from: u64) -> io::Result<Option<u64>> {
        let (mut recent, mut seen) = (0u64, from / 8 * 8);
        while self.reach(seen + 8)? {
            for &byte in &self.bytes[self.index(seen)..] {
                (recent, seen) = (recent << 8 | u64::from(byte), seen + 8);
                let is_mark = |shift: &u64| {
                    matches!(recent >> shift & ((1 << MARK_BITS) - 1), BLOCK_MARK | END_MARK)
                        && seen >= from + MARK_BITS + shift
                };
                if let Some(shift) = (0..8).rev().find(is_mark) {
                    return Ok(Some(seen - shift - MARK_BITS));
                }
            }
            if seen - from > LONGEST_BLOCK_BITS {
                return Err(damaged(format!("no block follows offset {}", from / 8)));
            }
        }
        Ok(None)
    }
}
