//! Puts encoded pairs in order within a fixed amount of memory.
//!
//! A map's pairs pass the combine `cache` and collect in the sort `buffer`, which is written as one
//! `segment` for each partition. A reducer, or a map that spilled, opens segments as `runs` and `merge`s them.

pub mod buffer;
pub mod cache;
pub mod memory;
pub mod merge;
pub mod partition;
pub mod runs;
pub mod segment;

use heddle_common::cache::prefetch;

/// Files are written in whole chunks, which lets the kernel cache them in large pages.
pub const WRITE_CHUNK: usize = 512 << 10;

/// The first 16 bytes of `key` as a big-endian number, padded with zeros. `padded` starts with the key,
/// and whatever follows the key in it lets this be one load and a mask.
#[inline(always)]
fn prefix(padded: &[u8], key_len: usize) -> u128 {
    let head = padded.first_chunk().copied().unwrap_or_else(|| pad(padded));
    u128::from_be_bytes(head) & PREFIX_MASKS[key_len.min(16)]
}

#[cold]
fn pad(bytes: &[u8]) -> [u8; 16] {
    let mut head = [0; 16];
    head[..bytes.len()].copy_from_slice(bytes);
    head
}

const PREFIX_MASKS: [u128; 17] = {
    let mut masks = [0; 17];
    let mut len = 1;
    while len <= 16 {
        masks[len] = u128::MAX << (128 - 8 * len);
        len += 1;
    }
    masks
};
