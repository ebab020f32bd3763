//! Holds a reducer's fetched segments, in memory or on disk, until they are merged.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;

use heddle_formats::Codec;
use heddle_yarn::shuffle::IndexEntry;

use crate::Job;
use crate::sort::memory::Arena;
use crate::sort::merge::{Cursor, Merge};
use crate::sort::runs::{Run, Runs};
use crate::sort::{WRITE_CHUNK, segment};

/// Below this length, copying a local segment costs less than mapping it.
const SHORTEST_MAPPED: u64 = 256 << 10;

/// Whose fault it is that a segment did not arrive.
pub enum Undelivered {
    /// The map's node's or the network's, so another fetch may succeed.
    Source(io::Error),
    /// Our own disk's.
    Inbox(io::Error),
}

impl From<io::Error> for Undelivered {
    fn from(error: io::Error) -> Self {
        Self::Source(error)
    }
}

pub struct Inbox<'a, J> {
    memory: &'a mut [u8],
    used: usize,
    in_memory: Vec<Range<usize>>,
    on_disk: Runs<'a>,
    scratch_dir: &'a Path,
    codec: Option<Codec>,
    job: PhantomData<J>,
}

impl<'a, J: Job> Inbox<'a, J> {
    /// Half of `working` holds segments. The other half is given back, as room for mapped runs.
    pub fn new(working: &'a mut Arena, scratch_dir: &'a Path, codec: Option<Codec>) -> io::Result<Self> {
        let half = working.len() / 2;
        working.release_from(half)?;
        let (memory, on_disk) = (&mut working[..half], Runs::new(half, scratch_dir));
        Ok(Self { memory, used: 0, in_memory: Vec::new(), on_disk, scratch_dir, codec, job: PhantomData })
    }

    /// Takes a segment that is in a file on this node.
    pub fn add_file(&mut self, mut file: &File, entry: IndexEntry) -> Result<(), Undelivered> {
        let IndexEntry { offset, raw_length, stored_length } = entry;
        if self.codec.is_none() && (stored_length >= SHORTEST_MAPPED || !self.suits_memory(stored_length)) {
            return self.add_run(file, entry);
        }
        file.seek(SeekFrom::Start(offset))?;
        self.add_stream(&mut BufReader::new(file), raw_length, stored_length)
    }

    /// Takes the segment that is the next `stored_len` bytes of `source`.
    pub fn add_stream(
        &mut self,
        source: &mut impl BufRead,
        raw_len: u64,
        stored_len: u64,
    ) -> Result<(), Undelivered> {
        let Some(codec) = self.codec.filter(|_| raw_len > 0) else {
            return self.add_plain(source, stored_len);
        };
        let mut stored = source.take(stored_len);
        self.add_plain(&mut codec.decoder(&mut stored)?, raw_len.saturating_add(segment::TRAILER as u64))?;
        // The segment has passed its own checksum, so what follows in the codec's framing does not matter.
        let _ = io::copy(&mut stored, &mut io::sink());
        Ok(())
    }

    fn add_run(&mut self, file: &File, entry: IndexEntry) -> Result<(), Undelivered> {
        self.on_disk.add::<J>(Run::open(file, entry)?).map_err(Undelivered::Inbox)
    }

    fn add_plain(&mut self, source: &mut dyn Read, len: u64) -> Result<(), Undelivered> {
        if self.suits_memory(len) {
            return self.add_to_memory(source, len as usize);
        }
        let mut file = tempfile::tempfile_in(self.scratch_dir).map_err(Undelivered::Inbox)?;
        let mut buffer = vec![0; WRITE_CHUNK];
        for done in (0..len).step_by(WRITE_CHUNK) {
            let chunk = &mut buffer[..(len - done).min(WRITE_CHUNK as u64) as usize];
            source.read_exact(chunk)?;
            file.write_all(chunk).map_err(Undelivered::Inbox)?;
        }
        self.add_run(&file, IndexEntry { offset: 0, raw_length: len, stored_length: len })
    }

    fn suits_memory(&self, len: u64) -> bool {
        len <= self.memory.len() as u64 / 4
    }

    fn add_to_memory(&mut self, source: &mut dyn Read, len: usize) -> Result<(), Undelivered> {
        if self.used + len > self.memory.len() {
            let merge =
                Merge::new(self.in_memory.drain(..).map(|pairs| Cursor::in_memory(&self.memory[pairs])));
            self.on_disk.add_merged::<J>(merge).map_err(Undelivered::Inbox)?;
            self.used = 0;
        }
        let space = &mut self.memory[self.used..self.used + len];
        source.read_exact(space)?;
        let pairs = self.used..self.used + segment::check(space, |_| ())?.len;
        if !pairs.is_empty() {
            self.used = pairs.end;
            self.in_memory.push(pairs);
        }
        Ok(())
    }

    pub fn merge(&mut self) -> io::Result<Merge<'_>> {
        let in_memory = self.in_memory.iter().map(|pairs| Cursor::in_memory(&self.memory[pairs.clone()]));
        Ok(Merge::new(self.on_disk.cursors::<J>()?.chain(in_memory)))
    }

    pub fn rewritten_pairs(&self) -> u64 {
        self.on_disk.rewritten_pairs
    }
}
