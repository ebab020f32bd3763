//! The file format of the `lzop` command, and the index with which Hadoop splits it.
//!
//! After a header, each block has its two lengths, the checksums that the header's flags call for, and its
//! bytes. A length of zero ends the file. The index is each block's offset, in 64 bits, big-endian.

use std::io::{self, BufRead, Seek};
use std::ops::Range;

use super::blocks::{LONGEST_BLOCK, Pack, Unpack};
use super::framed::Raw;
use crate::binary::{Fields, Positioned, damaged};

const MAGIC: [u8; 9] = *b"\x89LZO\0\r\n\x1a\n";
/// From this version on, the header has three more fields.
const LONG_HEADER_VERSION: u16 = 0x0940;

const ADLER_OF_BYTES: u32 = 0x1;
const ADLER_OF_PACKED: u32 = 0x2;
const HAS_EXTRA_FIELD: u32 = 0x40;
const CRC_OF_BYTES: u32 = 0x100;
const CRC_OF_PACKED: u32 = 0x200;
const HAS_FILTER: u32 = 0x800;
const CHECKSUMS: u32 = ADLER_OF_BYTES | ADLER_OF_PACKED | CRC_OF_BYTES | CRC_OF_PACKED;

/// The contents of the `.index` file for an lzop file.
pub fn lzo_index(stored: impl BufRead) -> io::Result<Vec<u8>> {
    let mut blocks = Blocks::whole(stored)?;
    let (first_flags, mut index) = (blocks.flags, Vec::new());
    while let Some(block) = blocks.next_packed()? {
        if blocks.flags != first_flags {
            return Err(damaged("it joins files with different checksums; compress it again as one"));
        }
        index.extend(block.start.to_be_bytes());
    }
    Ok(index)
}

pub struct Blocks<R> {
    stored: Positioned<R>,
    flags: u32,
    packed: Vec<u8>,
    /// An offset from the index, which must be a block's.
    expected_start: u64,
}

struct Block {
    start: u64,
    len: usize,
    adler: Option<u32>,
    crc: Option<u32>,
}

impl<R: BufRead + Seek> Blocks<R> {
    pub fn from(stored: R, range: Range<u64>) -> io::Result<Self> {
        let mut blocks = Self { expected_start: range.end, ..Self::whole(stored)? };
        if range.start > 0 {
            blocks.stored.seek_to(range.start)?;
        }
        Ok(blocks)
    }
}

impl<R: BufRead> Blocks<R> {
    pub fn whole(stored: R) -> io::Result<Self> {
        let mut stored = Positioned::new(stored, 0);
        Ok(Self { flags: read_header(&mut stored)?, stored, packed: Vec::new(), expected_start: u64::MAX })
    }

    /// Leaves the block's bytes in `packed`.
    fn next_packed(&mut self) -> io::Result<Option<Block>> {
        let (start, len) = loop {
            match (self.stored.position, self.stored.be_u32()? as usize) {
                (_, 0) if self.stored.is_at_end()? => return Ok(None),
                (_, 0) => self.flags = read_header(&mut self.stored)?,
                block => break block,
            }
        };
        let packed_len = self.stored.be_u32()? as usize;
        if len > LONGEST_BLOCK || packed_len > len {
            return Err(damaged(format!("the block at {start} has impossible lengths")));
        }
        // A block that compression would not shrink is stored as it is, with one set of checksums.
        let flags =
            if packed_len < len { self.flags } else { self.flags & !(ADLER_OF_PACKED | CRC_OF_PACKED) };
        let mut field = |flag| (flags & flag != 0).then(|| self.stored.be_u32()).transpose();
        let block = Block { start, len, adler: field(ADLER_OF_BYTES)?, crc: field(CRC_OF_BYTES)? };
        let (adler, crc) = (field(ADLER_OF_PACKED)?, field(CRC_OF_PACKED)?);
        self.stored.read_into(packed_len, &mut self.packed)?;
        verify(&self.packed, adler, crc, start)?;
        Ok(Some(block))
    }
}

impl<R: BufRead> Unpack for Blocks<R> {
    fn next_block(&mut self, out: &mut Vec<u8>) -> io::Result<Option<u64>> {
        let Some(Block { start, len, adler, crc }) = self.next_packed()? else { return Ok(None) };
        if (start + 1..self.stored.position).contains(&self.expected_start) {
            return Err(damaged("its index belongs to another file; build the index again"));
        }
        if self.packed.len() == len {
            std::mem::swap(out, &mut self.packed);
        } else {
            Raw::Lzo.decompress(&self.packed, len, out)?;
        }
        if out.len() != len {
            return Err(damaged(format!("the block at {start} is shorter than it claims")));
        }
        verify(out, adler, crc, start).map(|()| Some(start))
    }
}

fn verify(bytes: &[u8], adler: Option<u32>, crc: Option<u32>, start: u64) -> io::Result<()> {
    let crc_of = |bytes| {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        crc.sum()
    };
    if adler.is_some_and(|sum| sum != adler_of(bytes)) || crc.is_some_and(|sum| sum != crc_of(bytes)) {
        return Err(damaged(format!("the block at {start} fails its checksum")));
    }
    Ok(())
}

fn adler_of(bytes: &[u8]) -> u32 {
    simd_adler32::adler32(&bytes)
}

/// Returns the flags that say which checksums blocks have.
fn read_header(stored: &mut impl BufRead) -> io::Result<u32> {
    if stored.array()? != MAGIC {
        return Err(damaged("it does not start as an lzop file does"));
    }
    let is_long = u16::from_be_bytes(stored.array()?) >= LONG_HEADER_VERSION;
    let mut unused = Vec::new();
    // Versions, the method and the level. Every method gives the same kind of block.
    stored.read_into(if is_long { 6 } else { 3 }, &mut unused)?;
    let flags = stored.be_u32()?;
    if flags & HAS_FILTER != 0 {
        return Err(damaged("it was made with --filter, which Hadoop does not read either"));
    }
    // The mode and the time, then the name and the header's checksum.
    stored.read_into(if is_long { 12 } else { 8 }, &mut unused)?;
    let [name_len] = stored.array()?;
    stored.read_into(usize::from(name_len) + 4, &mut unused)?;
    if flags & HAS_EXTRA_FIELD != 0 {
        let len = stored.be_u32()? as usize;
        stored.read_into(len.min(LONGEST_BLOCK) + 4, &mut unused)?;
    }
    Ok(flags & CHECKSUMS)
}

pub struct Packer;

impl Pack for Packer {
    fn begin(&self, out: &mut Vec<u8>) {
        const LZOP_VERSION: u16 = 0x1010;
        const LIBRARY_VERSION: u16 = 0x2060;
        const METHOD_AND_LEVEL: [u8; 2] = [1, 5];
        const MODE: u32 = 0o100_644;
        let mut fields = [LZOP_VERSION, LIBRARY_VERSION, LONG_HEADER_VERSION].map(u16::to_be_bytes).concat();
        fields.extend(METHOD_AND_LEVEL);
        fields.extend([ADLER_OF_BYTES, MODE].map(u32::to_be_bytes).concat());
        // No time and no name.
        fields.extend([0; 9]);
        out.extend([&MAGIC[..], &fields, &adler_of(&fields).to_be_bytes()].concat());
    }

    fn pack(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let packed = Raw::Lzo.compress(block)?;
        let stored = if packed.len() < block.len() { &packed } else { block };
        out.extend([block.len() as u32, stored.len() as u32, adler_of(block)].map(u32::to_be_bytes).concat());
        out.extend_from_slice(stored);
        Ok(())
    }

    fn end(&self, out: &mut Vec<u8>) {
        out.extend([0; 4]);
    }
}
