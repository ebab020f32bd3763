//! Where a task writes its results.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::counters::{BYTES_WRITTEN, FILE_OUTPUT};
use crate::sort::WRITE_CHUNK;
use crate::task::error::Fault;
use crate::task::part::{Folder, PartFile};
use crate::{Counters, Datum, OutputFormat};

/// Each holds an open file and its buffers.
const MOST_NAMES: usize = 100;

/// Where a reducer writes. If the file cannot be written, the task fails once `reduce` returns.
pub struct Output {
    folder: Rc<Folder>,
    file: PartFile,
    /// Lines that are not written yet. A SequenceFile takes each pair at once.
    buffer: Vec<u8>,
    takes_lines: bool,
    /// The separator, if it is one byte.
    tab: Option<u8>,
    records: u64,
    named: BTreeMap<String, Output>,
    counters: Counters,
    fault: Option<Fault>,
}

impl Output {
    /// Writes a pair. As text that is a line: the key, a tab and the value, with no tab if either is `()`.
    #[inline]
    pub fn write<'k, 'v, K: Datum<'k>, V: Datum<'v>>(&mut self, key: K, value: V) {
        key.write_text(&mut self.buffer);
        let key_len = self.buffer.len();
        if self.takes_lines && K::WIDTH != Some(0) && V::WIDTH != Some(0) {
            match self.tab {
                Some(tab) => self.buffer.push(tab),
                None => self.buffer.extend_from_slice(&self.folder.spec.separator),
            }
        }
        value.write_text(&mut self.buffer);
        if self.takes_lines {
            self.buffer.push(b'\n');
        }
        self.end_record(key_len);
    }

    /// Writes one record that is exactly these pieces, with no separator or line end. In a SequenceFile the
    /// first piece is the key, and the others make up the value.
    #[inline]
    pub fn write_raw<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        for piece in pieces {
            self.buffer.extend_from_slice(piece);
        }
        self.end_record(pieces.first().map_or(0, |key| key.len()));
    }

    /// Another output of this task, in the same format. `errors` is written to `errors-r-00000`, and
    /// `2027/part` to `2027/part-r-00000`. Only an output that gets a record has a file.
    pub fn named(&mut self, name: &str) -> &mut Self {
        if !self.named.contains_key(name) {
            let is_visible = |part: &str| !part.is_empty() && !part.starts_with(['_', '.']);
            let problem = if !name.split('/').all(is_visible) {
                "each part of it must start with something other than _ or a dot".to_owned()
            } else if self.named.len() == MOST_NAMES {
                format!("a task can have {MOST_NAMES} named outputs")
            } else {
                let output = Self::new(self.folder.clone(), PartFile::new(&self.folder, name, true));
                return self.named.entry(name.to_owned()).or_insert(output);
            };
            self.fault.get_or_insert_with(|| Fault::Job(format!("cannot write to {name:?}: {problem}")));
            return self;
        }
        self.named.get_mut(name).expect("it is there")
    }

    /// Adds to one of the job's counters.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.add(group, name, amount);
    }

    /// Whether the file could not be written. A function that may write without end should then return.
    pub fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    pub(crate) fn create(folder: Folder) -> Self {
        let file = PartFile::new(&folder, "part", folder.spec.is_lazy);
        Self::new(folder.into(), file)
    }

    fn new(folder: Rc<Folder>, file: PartFile) -> Self {
        Self {
            takes_lines: !matches!(folder.spec.format, OutputFormat::SequenceFile { .. }),
            tab: if let [tab] = folder.spec.separator[..] { Some(tab) } else { None },
            folder,
            file,
            buffer: Vec::new(),
            records: 0,
            named: BTreeMap::new(),
            counters: Counters::new(),
            fault: None,
        }
    }

    #[inline]
    fn end_record(&mut self, key_len: usize) {
        self.records += 1;
        if !self.takes_lines {
            self.flush_pair(key_len);
        } else if self.buffer.len() >= WRITE_CHUNK {
            self.flush(self.buffer.len() - self.buffer.len() % WRITE_CHUNK);
        }
    }

    #[inline(never)]
    fn flush_pair(&mut self, key_len: usize) {
        if self.fault.is_none() {
            let (key, value) = self.buffer.split_at(key_len);
            self.fault = self.file.write_pair(&self.folder, key, value).err();
        }
        self.buffer.clear();
    }

    #[cold]
    fn flush(&mut self, len: usize) {
        if self.fault.is_none() && len > 0 {
            self.fault = self.file.write_bytes(&self.folder, &self.buffer[..len]).err();
        }
        self.buffer.drain(..len);
    }

    /// A named output's failure waits for [`Self::close`], so that this stays cheap.
    #[inline]
    pub(crate) fn check(&mut self) -> Result<(), Fault> {
        Fault::raise(&mut self.fault)
    }

    /// Makes the files durable, and counts their records under `records_counter`.
    pub(crate) fn close(mut self, records_counter: &str) -> Result<Counters, Fault> {
        self.flush(self.buffer.len());
        self.check()?;
        self.counters.add(FILE_OUTPUT, BYTES_WRITTEN, self.file.close(&self.folder)? as i64);
        self.counters.add_framework(records_counter, self.records);
        for output in self.named.into_values() {
            self.counters.merge(&output.close(records_counter)?);
        }
        Ok(self.counters)
    }
}
