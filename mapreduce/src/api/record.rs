//! One record of input, and its words.

use std::ops::Deref;

/// Words are found a block at a time.
pub(crate) const BLOCK: usize = 64;

/// A record of input, borrowed from the read buffer. It dereferences to its bytes.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The record and at least a block of whatever follows it, so that no load has to stop short.
    pub(crate) padded: &'a [u8],
    pub(crate) len: usize,
    pub(crate) offset: u64,
    pub(crate) key: &'a [u8],
    pub(crate) file: &'a str,
    pub(crate) input: usize,
    pub(crate) has_delimiter: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    /// The record as a string, if it is valid UTF-8.
    pub fn text(&self) -> Result<&'a str, std::str::Utf8Error> {
        str::from_utf8(self.bytes())
    }

    /// The runs of bytes between spaces, tabs, CRs, LFs and form feeds.
    #[inline]
    pub fn words(&self) -> Words<'a> {
        let mut words = Words { padded: self.padded, len: self.len, block: 0, edges: 0 };
        words.find_edges(false);
        words
    }

    /// The key that precedes the record in key-value text or a SequenceFile. Otherwise it is empty.
    #[inline]
    pub fn key(&self) -> &'a [u8] {
        self.key
    }

    /// Which of the job's inputs the record is from, counting from 0 in the order in which they were added.
    #[inline]
    pub fn input(&self) -> usize {
        self.input
    }

    /// Where the record starts in its file. In a compressed file this counts the bytes that the map has
    /// decompressed, and in a SequenceFile the pairs of a block share it. For [`crate::Input::Numbers`], its number.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether a line end or delimiter followed. The last record of a text file may lack one.
    #[inline]
    pub fn has_delimiter(&self) -> bool {
        self.has_delimiter
    }

    /// The URI of the record's file, which is empty for [`crate::Input::Numbers`].
    pub fn file(&self) -> &'a str {
        self.file
    }
}

impl Deref for Record<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// See [`Record::words`].
pub struct Words<'a> {
    padded: &'a [u8],
    len: usize,
    /// Where the current block starts.
    block: usize,
    /// A bit for each place in the block, not yet passed, where a word starts or ends.
    edges: u64,
}

impl Words<'_> {
    #[inline]
    fn find_edges(&mut self, in_word: bool) {
        let block = self.padded[self.block..].first_chunk().expect("records are padded");
        let left = self.len - self.block;
        let past_end = if left < BLOCK { u64::MAX << left } else { 0 };
        let letters = !(spaces(block) | past_end);
        self.edges = letters ^ (letters << 1 | u64::from(in_word));
    }

    #[inline]
    fn next_edge(&mut self, in_word: bool) -> Option<usize> {
        while self.edges == 0 {
            if self.block + BLOCK > self.len {
                return None;
            }
            self.block += BLOCK;
            self.find_edges(in_word);
        }
        let edge = self.block + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge(false)?;
        let end = self.next_edge(true)?;
        Some(&self.padded[start..end])
    }
}

/// A bit for each byte of `block` that is ASCII white space.
#[cfg(target_arch = "x86_64")]
#[inline]
fn spaces(block: &[u8; BLOCK]) -> u64 {
    use std::arch::x86_64::*;
    let mut bits = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: SSE2 is part of x86-64, and the load reads exactly the 16 bytes of `lane`.
        let found = unsafe {
            let bytes = _mm_loadu_si128(lane.as_ptr().cast());
            let is = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
            let line_ends = _mm_or_si128(_mm_or_si128(is(b'\n'), is(b'\r')), is(b'\x0c'));
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(is(b' '), is(b'\t')), line_ends))
        };
        bits |= (found as u64) << (16 * index);
    }
    bits
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn spaces(block: &[u8; BLOCK]) -> u64 {
    // The comparisons vectorize, and the product gathers eight 0 or 1 bytes into its top byte.
    let flags = block.map(|byte| u8::from(byte.is_ascii_whitespace()));
    let gather = |lane: &[u8; 8]| u64::from_le_bytes(*lane).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, lane| bits << 8 | gather(lane))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_the_runs_between_white_space() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..200).cycle().take(3000) {
            let space_share = random.f32().powi(3);
            let padded: Vec<u8> = (0..len + BLOCK)
                .map(|_| {
                    let bytes = if random.f32() < space_share { b" \t\r\n\x0c" } else { b"a\x0b\0\xa0\xff" };
                    bytes[random.usize(..bytes.len())]
                })
                .collect();
            let record =
                Record { padded: &padded, len, offset: 0, key: b"", file: "", input: 0, has_delimiter: true };
            let expected = record.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            assert_eq!(record.words().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
