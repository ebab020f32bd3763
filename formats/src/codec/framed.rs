//! Hadoop's framing of LZ4, Snappy and LZO.
//!
//! A block is its uncompressed length and then chunks, each with its compressed length, until they make up
//! that many bytes. Lengths are 32 bits, big-endian. There is no checksum and no mark at the end.

use std::io::{self, BufRead};

use super::blocks::{LONGEST_BLOCK, Pack, Unpack};
use crate::binary::{Fields, damaged};

/// No chunk of any of the three grows more than this when it is decompressed.
const BEST_RATIO: usize = 256;
const LZ4_FRAME_MARK: u32 = 0x0422_4d18;
const SNAPPY_FRAME_MARK: u32 = 0xff06_0000;

#[derive(Clone, Copy)]
pub enum Raw {
    Lz4,
    Snappy,
    Lzo,
}

impl Raw {
    /// Replaces `out` with a chunk's bytes, of which there are at most `limit`.
    pub fn decompress(self, chunk: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<()> {
        out.resize(limit.min(chunk.len().saturating_mul(BEST_RATIO)).min(LONGEST_BLOCK), 0);
        let len = match self {
            Self::Lz4 => lz4_flex::block::decompress_into(chunk, out).map_err(damaged)?,
            Self::Snappy => snap::raw::Decoder::new().decompress(chunk, out).map_err(damaged)?,
            Self::Lzo => lzokay::decompress::decompress(chunk, out).map_err(damaged)?,
        };
        out.truncate(len);
        Ok(())
    }

    pub fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Lz4 => Ok(lz4_flex::block::compress(bytes)),
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(bytes)?),
            Self::Lzo => Ok(super::lzo::compress(bytes)),
        }
    }
}

pub struct Framed<R> {
    raw: Raw,
    stored: R,
    left_in_block: usize,
    chunk: Vec<u8>,
}

impl<R> Framed<R> {
    pub fn new(raw: Raw, stored: R) -> Self {
        Self { raw, stored, left_in_block: 0, chunk: Vec::new() }
    }
}

impl<R: BufRead> Unpack for Framed<R> {
    fn next_block(&mut self, out: &mut Vec<u8>) -> io::Result<Option<u64>> {
        while self.left_in_block == 0 {
            if self.stored.is_at_end()? {
                return Ok(None);
            }
            self.left_in_block = match self.stored.be_u32()? {
                LZ4_FRAME_MARK | SNAPPY_FRAME_MARK => {
                    return Err(damaged("it has the framing of the command-line tool, not Hadoop's"));
                }
                len => len as usize,
            };
        }
        let len = self.stored.be_u32()? as usize;
        if len > LONGEST_BLOCK {
            return Err(damaged(format!("a chunk claims {len} bytes, and the limit is {LONGEST_BLOCK}")));
        }
        self.stored.read_into(len, &mut self.chunk)?;
        self.raw.decompress(&self.chunk, self.left_in_block, out)?;
        self.left_in_block -= out.len();
        Ok(Some(0))
    }
}

pub struct Packer {
    raw: Raw,
    is_empty: bool,
}

impl Packer {
    pub fn new(raw: Raw) -> Self {
        Self { raw, is_empty: true }
    }
}

impl Pack for Packer {
    fn pack(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let chunk = self.raw.compress(block)?;
        out.extend([block.len(), chunk.len()].into_iter().flat_map(|len| (len as u32).to_be_bytes()));
        out.extend(chunk);
        self.is_empty = false;
        Ok(())
    }

    /// Hadoop stops reading at an empty block, so only a file with nothing else has one.
    fn end(&self, out: &mut Vec<u8>) {
        if self.is_empty {
            out.extend([0; 4]);
        }
    }
}
