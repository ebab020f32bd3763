//! A task's part file.

use std::io::Write;

use heddle_fs::{CreateOptions, FileSystems, FsPath, WriteFile};

use crate::counters::{BYTES_WRITTEN, FILE_OUTPUT};
use crate::sort::WRITE_CHUNK;
use crate::task::error::{Context, Fault};
use crate::{Counters, Datum, TaskId};

/// Where a reducer writes. If the file cannot be written, the task fails once `reduce` returns.
pub struct Output {
    /// A job without an output folder discards what it writes.
    file: Option<(FsPath, Box<dyn WriteFile>)>,
    buffer: Vec<u8>,
    records: u64,
    bytes: u64,
    counters: Counters,
    fault: Option<Fault>,
}

impl Output {
    /// Writes a line: the key, a tab and the value. With `()` for either there is no tab.
    #[inline]
    pub fn write<'k, 'v, K: Datum<'k>, V: Datum<'v>>(&mut self, key: K, value: V) {
        key.write_text(&mut self.buffer);
        if K::WIDTH != Some(0) && V::WIDTH != Some(0) {
            self.buffer.push(b'\t');
        }
        value.write_text(&mut self.buffer);
        self.buffer.push(b'\n');
        self.end_record();
    }

    /// Writes one record that is exactly these pieces, with no separator or line end.
    #[inline]
    pub fn write_raw<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        for piece in pieces {
            self.buffer.extend_from_slice(piece);
        }
        self.end_record();
    }

    /// Adds to one of the job's counters.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.add(group, name, amount);
    }

    pub(crate) fn create(files: &FileSystems, dir: Option<&FsPath>, task: TaskId) -> Result<Self, Fault> {
        let create = |dir: &FsPath| {
            let path = dir.join(format!("part-{}-{:05}", task.kind.letter(), task.index));
            let file = files.of(&path)?.create(&path, CreateOptions::default())?;
            Ok::<_, Fault>((path, file))
        };
        let file = dir.map(create).transpose()?;
        Ok(Self { file, buffer: Vec::new(), records: 0, bytes: 0, counters: Counters::new(), fault: None })
    }

    #[inline]
    fn end_record(&mut self) {
        self.records += 1;
        if self.buffer.len() >= WRITE_CHUNK {
            self.flush(self.buffer.len() - self.buffer.len() % WRITE_CHUNK);
        }
    }

    #[cold]
    fn flush(&mut self, len: usize) {
        if let (Some((path, file)), None) = (&mut self.file, &self.fault) {
            self.fault = file.write_all(&self.buffer[..len]).context(|| format!("write {path}")).err();
            self.bytes += len as u64;
        }
        self.buffer.drain(..len);
    }

    #[inline]
    pub(crate) fn check(&mut self) -> Result<(), Fault> {
        Fault::raise(&mut self.fault)
    }

    /// Makes the file durable, and counts its records under `records_counter`.
    pub(crate) fn close(mut self, records_counter: &str) -> Result<Counters, Fault> {
        self.flush(self.buffer.len());
        self.check()?;
        if let Some((_, file)) = self.file {
            file.close()?;
        }
        self.counters.add_framework(records_counter, self.records);
        self.counters.add(FILE_OUTPUT, BYTES_WRITTEN, self.bytes as i64);
        Ok(self.counters)
    }
}
