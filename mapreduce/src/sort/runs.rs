//! Segments on disk, mapped into memory so that keys and values are borrowed and never copied.
//!
//! Mapped pages count as a task's memory. Each run lets go of the pages behind its reader, and a merge
//! takes only as many runs as its budget has room for.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::path::Path;

use heddle_yarn::shuffle::IndexEntry;
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

use super::memory::HUGE_PAGE;
use super::merge::{Cursor, Merge};
use super::segment::{self, Contents, SegmentWriter};
use crate::Job;

/// The kernel may map a whole huge page at a touch, and some small ones around it.
const READ_WINDOW: usize = HUGE_PAGE + HUGE_PAGE / 4;
/// Far below the kernel's limit on a process's mappings.
const MOST_RUNS: usize = 4096;

pub struct Run {
    map: Mmap,
    /// The offset of the segment within a huge page of its file.
    skew: usize,
    contents: Contents,
}

impl Run {
    /// Maps a segment and verifies its checksum.
    pub fn open(file: &File, entry: IndexEntry) -> io::Result<Self> {
        if entry.offset.saturating_add(entry.stored_length) > file.metadata()?.len() {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the segment's file is truncated"));
        }
        // SAFETY: a file of segments is written once, and only then opened here.
        let map =
            unsafe { MmapOptions::new().offset(entry.offset).len(entry.stored_length as usize).map(file)? };
        let skew = (entry.offset % HUGE_PAGE as u64) as usize;
        let mut run = Self { map, skew, contents: Contents { len: 0, longest_pair: 0 } };
        run.contents = segment::check(&run.map, |position| _ = run.release_before(position))?;
        run.release(run.map.len());
        Ok(run)
    }

    pub fn pairs(&self) -> &[u8] {
        &self.map[..self.contents.len]
    }

    /// Lets go of the huge pages before `position`, and returns where the next one starts.
    pub fn release_before(&self, position: usize) -> usize {
        let page_start = (self.skew + position) / HUGE_PAGE * HUGE_PAGE;
        // From the very start each time, because a reducer may have looked back at its key.
        self.release(page_start.saturating_sub(self.skew));
        page_start + HUGE_PAGE - self.skew
    }

    fn release(&self, len: usize) {
        if len > 0 {
            // SAFETY: the mapping is shared and read-only, so a later read finds the same bytes again.
            // The call fails only for locked or special pages, which these are not.
            let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, 0, len) };
        }
    }

    /// The most memory that reading the run holds: the current pair, the one before it and the window.
    fn footprint(&self) -> usize {
        (READ_WINDOW + 2 * self.contents.longest_pair).min(self.map.len() + (8 << 10))
    }
}

/// The runs that one merge will read.
pub struct Runs<'a> {
    runs: Vec<Run>,
    budget: usize,
    scratch_dir: &'a Path,
    /// The pairs that had to be written again on the way.
    pub rewritten_pairs: u64,
}

impl<'a> Runs<'a> {
    pub fn new(budget: usize, scratch_dir: &'a Path) -> Self {
        Self { runs: Vec::new(), budget, scratch_dir, rewritten_pairs: 0 }
    }

    pub fn add<J: Job>(&mut self, run: Run) -> io::Result<()> {
        if !run.pairs().is_empty() {
            self.runs.push(run);
        }
        if self.runs.len() > MOST_RUNS { self.merge_smallest::<J>(usize::MAX) } else { Ok(()) }
    }

    /// Writes a merge to disk as one more run.
    pub fn add_merged<J: Job>(&mut self, merge: Merge) -> io::Result<()> {
        let run = self.write::<J>(merge)?;
        self.add::<J>(run)
    }

    /// Merges runs until the rest can be read at once, and returns the cursors to do so.
    pub fn cursors<J: Job>(&mut self) -> io::Result<impl Iterator<Item = Cursor<'_>>> {
        loop {
            let footprint: usize = self.runs.iter().map(Run::footprint).sum();
            if footprint <= self.budget || self.runs.len() <= 2 {
                return Ok(self.runs.iter().map(Cursor::on_disk));
            }
            self.merge_smallest::<J>(footprint - self.budget + READ_WINDOW)?;
        }
    }

    /// Replaces the shortest runs with one: as many as fit the budget, and no more than make up `enough`.
    fn merge_smallest<J: Job>(&mut self, enough: usize) -> io::Result<()> {
        self.runs.sort_by_key(|run| Reverse(run.contents.len));
        let (mut chosen, mut footprint) = (Vec::new(), 0);
        while let Some(run) = self.runs.pop_if(|run| {
            chosen.len() < 2 || (footprint < enough && footprint + run.footprint() <= self.budget)
        }) {
            footprint += run.footprint();
            chosen.push(run);
        }
        let merged = self.write::<J>(Merge::new(chosen.iter().map(Cursor::on_disk)))?;
        self.runs.push(merged);
        Ok(())
    }

    fn write<J: Job>(&mut self, merge: Merge) -> io::Result<Run> {
        let mut writer = SegmentWriter::new(tempfile::tempfile_in(self.scratch_dir)?);
        let entry = writer.write::<J>(merge)?;
        self.rewritten_pairs += writer.pairs_written();
        Run::open(&writer.finish()?, entry)
    }
}
