//! Reading the fields of a binary file that may be damaged.

use std::io::{self, BufRead, Read};

/// A reader that knows its offset in the file.
pub struct Positioned<R> {
    inner: R,
    pub position: u64,
}

impl<R> Positioned<R> {
    pub fn new(inner: R, position: u64) -> Self {
        Self { inner, position }
    }
}

impl<R: BufRead + io::Seek> Positioned<R> {
    pub fn seek_to(&mut self, position: u64) -> io::Result<()> {
        self.position = self.inner.seek(io::SeekFrom::Start(position))?;
        Ok(())
    }
}

impl<R: Read> Read for Positioned<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl<R: BufRead> BufRead for Positioned<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.inner.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.inner.consume(amount);
        self.position += amount as u64;
    }
}

pub trait Fields: BufRead {
    fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.fill_buf()?.is_empty())
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn be_u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// Replaces `bytes` with the next `len`. It grows as they arrive, so a false length allocates nothing.
    fn read_into(&mut self, len: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.clear();
        while bytes.len() < len {
            let ready = self.fill_buf()?;
            let taken = ready.len().min(len - bytes.len());
            if taken == 0 {
                return Err(cut_short());
            }
            bytes.extend_from_slice(&ready[..taken]);
            self.consume(taken);
        }
        Ok(())
    }
}

impl<R: BufRead> Fields for R {}

pub fn damaged(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

pub fn cut_short() -> io::Error {
    io::ErrorKind::UnexpectedEof.into()
}
