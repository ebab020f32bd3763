//! A task's memory: how it is shared out, and the large buffers that hold it.

use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Advice, MmapMut, MmapOptions, UncheckedAdvice};

use crate::Conventions;

pub const HUGE_PAGE: usize = 2 << 20;
pub const CACHE_LINE: usize = 64;

/// The shares of a container's memory. What is left over is for the program, its I/O buffers and the job's
/// own state.
#[derive(Clone, Copy)]
pub struct Budget {
    /// In a map, the sort buffer and later the merge of its spills. In a reducer, half is for fetched
    /// segments and half for the merge.
    pub working: usize,
    pub cache: usize,
    pub longest_record: usize,
}

impl Budget {
    pub fn of_container(memory_bytes: u64, conventions: Conventions) -> Self {
        // Sort entries hold 32-bit offsets.
        let working = (memory_bytes / 3 * 2).min(u32::MAX.into()) as usize / CACHE_LINE * CACHE_LINE;
        let (cache, longest_record) = ((working / 32).min(4 << 20), working / 16);
        match conventions {
            Conventions::Native => Self { working, cache, longest_record },
            // A script shares the container, and in Hadoop it can count on most of it.
            Conventions::Streaming => {
                Self { working: working / 2 / CACHE_LINE * CACHE_LINE, cache, longest_record }
            }
        }
    }
}

/// Zeroed memory, backed by huge pages where the kernel has them. It costs nothing until it is touched.
pub struct Arena {
    map: MmapMut,
    len: usize,
}

impl Arena {
    pub fn new(len: usize) -> io::Result<Self> {
        // The kernel aligns a mapping to huge pages if its length is a multiple of them.
        let map = MmapOptions::new().len(len.next_multiple_of(HUGE_PAGE)).no_reserve_swap().map_anon()?;
        // Refused by a kernel without huge pages, where small ones do the same job more slowly.
        let _ = map.advise(Advice::HugePage);
        Ok(Self { map, len })
    }

    /// Gives the pages from `start` on back to the kernel.
    pub fn release_from(&mut self, start: usize) -> io::Result<()> {
        let start = start.next_multiple_of(HUGE_PAGE);
        if start == self.map.len() {
            return Ok(());
        }
        // SAFETY: this zeroes the range, and `&mut self` proves that nothing borrows it.
        unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, self.map.len() - start) }
    }
}

impl Deref for Arena {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map[..self.len]
    }
}

impl DerefMut for Arena {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map[..self.len]
    }
}
