//! Turns formats that are made of separately compressed blocks into streams.

use std::io::{self, Read, Write};

/// Hadoop's readers have buffers of 64 KiB for LZO, and a block must fit even if it grows when compressed.
/// None of these codecs looks further back than that, so longer blocks would gain little.
const WRITTEN_BLOCK: usize = 60 << 10;
/// The limit of the `lzop` command, and far above what Hadoop writes.
pub const LONGEST_BLOCK: usize = 64 << 20;

pub trait Unpack {
    /// Replaces `out` with the next block's bytes, and returns where that block starts in the file.
    fn next_block(&mut self, out: &mut Vec<u8>) -> io::Result<Option<u64>>;
}

pub struct BlockDecoder<'a> {
    blocks: Box<dyn Unpack + 'a>,
    block: Vec<u8>,
    taken: usize,
    /// The bytes of all earlier blocks.
    passed: u64,
    is_finished: bool,
    range_end: u64,
    pub boundary: Option<u64>,
}

impl<'a> BlockDecoder<'a> {
    pub fn new(blocks: impl Unpack + 'a, range_end: u64) -> Self {
        Self {
            blocks: Box::new(blocks),
            block: Vec::new(),
            taken: 0,
            passed: 0,
            is_finished: false,
            range_end,
            boundary: None,
        }
    }
}

impl Read for BlockDecoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.block.len() && !self.is_finished {
            self.passed += std::mem::take(&mut self.taken) as u64;
            match self.blocks.next_block(&mut self.block).inspect_err(|_| self.block.clear())? {
                Some(start) if start >= self.range_end => self.boundary = self.boundary.or(Some(self.passed)),
                Some(_) => {}
                None => {
                    self.block.clear();
                    self.is_finished = true;
                }
            }
        }
        let read = (&self.block[self.taken..]).read(buffer)?;
        self.taken += read;
        Ok(read)
    }
}

/// Each method appends to `out`.
pub trait Pack {
    fn begin(&self, _out: &mut Vec<u8>) {}

    fn pack(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()>;

    fn end(&self, out: &mut Vec<u8>);
}

pub struct BlockEncoder<W> {
    packer: Box<dyn Pack + Send>,
    out: W,
    block: Vec<u8>,
    packed: Vec<u8>,
}

impl<W: Write> BlockEncoder<W> {
    pub fn new(packer: impl Pack + Send + 'static, out: W) -> Self {
        let mut packed = Vec::new();
        packer.begin(&mut packed);
        Self { packer: Box::new(packer), out, block: Vec::new(), packed }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(WRITTEN_BLOCK - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        if self.block.len() == WRITTEN_BLOCK {
            self.packer.pack(&self.block, &mut self.packed)?;
            self.out.write_all(&self.packed)?;
            self.block.clear();
            self.packed.clear();
        }
        Ok(taken)
    }

    pub fn finish(mut self) -> io::Result<W> {
        if !self.block.is_empty() {
            self.packer.pack(&self.block, &mut self.packed)?;
        }
        self.packer.end(&mut self.packed);
        self.out.write_all(&self.packed)?;
        Ok(self.out)
    }
}
