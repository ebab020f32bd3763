//! Cuts a split into records.

mod framing;
mod source;

use heddle_fs::FileSystems;

use self::framing::{Frame, Framing};
pub use self::source::Codec;
use self::source::Source;
use crate::api::record::BLOCK;
use crate::task::error::Fault;
use crate::{Input, Record, Split};

/// Small enough that the bytes are still in the core's own cache when the map sees them.
const READ_CHUNK: usize = 256 << 10;
/// The least to read when finishing the record that crosses the end of a split.
const TAIL_CHUNK: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Whether a file of such records can be entered in the middle.
pub fn is_splittable(input: &Input) -> bool {
    match input {
        // Where "\n\n" ends records, the meaning of "\n\n\n" depends on what came before it.
        Input::Delimited(delimiter) => {
            !(1..delimiter.len()).any(|len| delimiter.ends_with(&delimiter[..len]))
        }
        Input::Lines | Input::Fixed(_) | Input::Numbers { .. } => true,
    }
}

/// Reads the records of one split, so that the splits of a file yield each record once between them.
pub struct Reader<'a> {
    source: Option<Source>,
    framing: Framing,
    file: String,
    /// `buffer[start..end]` is unread input, and a spare block follows it.
    buffer: &'a mut Vec<u8>,
    start: usize,
    end: usize,
    exhausted: bool,
    /// The offset of `buffer[start]` in the file.
    offset: u64,
    /// Records that start at this offset or later belong to the next split.
    stop: u64,
    split: &'a Split,
    longest_record: usize,
}

impl<'a> Reader<'a> {
    pub fn open(
        files: &FileSystems,
        input: &Input,
        split: &'a Split,
        buffer: &'a mut Vec<u8>,
        longest_record: usize,
    ) -> Result<Self, Fault> {
        let framing = Framing::new(input);
        let codec = split.file.as_ref().map_or(Ok(Codec::None), Codec::of)?;
        let (offset, stop) = match codec {
            Codec::None => framing.bounds(split.start, split.start + split.length),
            Codec::Gzip => (0, u64::MAX),
        };
        let source = split.file.as_ref().map(|path| Source::open(files, path, codec, offset)).transpose()?;
        let file = split.file.as_ref().map(ToString::to_string).unwrap_or_default();
        buffer.resize(buffer.len().max(BLOCK), 0);
        let (start, end, exhausted) = (0, 0, false);
        let mut reader = Self {
            source,
            framing,
            file,
            buffer,
            start,
            end,
            exhausted,
            offset,
            stop,
            split,
            longest_record,
        };
        if reader.framing.is_text() {
            reader.skip_to_first_record()?;
        }
        Ok(reader)
    }

    fn skip_to_first_record(&mut self) -> Result<(), Fault> {
        if self.split.start > 0 {
            return self.next().map(drop);
        }
        self.refill()?;
        if self.buffer[..self.end].starts_with(BYTE_ORDER_MARK) {
            self.start = BYTE_ORDER_MARK.len();
            self.offset = self.start as u64;
            // The first record is this split's even if the split ends inside the mark.
            self.stop = self.stop.max(self.offset + 1);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Record<'_>>, Fault> {
        if self.offset >= self.stop {
            return Ok(None);
        }
        let frame = match self.framing.find(&self.buffer[self.start..self.end]) {
            Some(frame) => frame,
            None => match self.find_after_refill()? {
                Some(frame) => frame,
                None => return Ok(None),
            },
        };
        let (start, offset) = (self.start, self.offset);
        self.start += frame.consumed;
        // Numbers take no bytes, and count by one.
        self.offset += frame.consumed.max(1) as u64;
        Ok(Some(Record { padded: &self.buffer[start..], len: frame.len, offset, file: &self.file }))
    }

    #[cold]
    fn find_after_refill(&mut self) -> Result<Option<Frame>, Fault> {
        while !self.exhausted {
            self.refill()?;
            if let Some(frame) = self.framing.find(&self.buffer[self.start..self.end]) {
                return Ok(Some(frame));
            }
        }
        let rest = &self.buffer[self.start..self.end];
        if rest.is_empty() {
            return Ok(None);
        }
        let partial = || format!("{} ends with a partial record of {} bytes", self.file, rest.len());
        self.framing.last(rest).map(Some).ok_or_else(|| Fault::Input(partial()))
    }

    fn refill(&mut self) -> Result<(), Fault> {
        let pending = self.end - self.start;
        if pending > self.longest_record {
            let record = format!("the record at offset {} of {}", self.offset, self.file);
            return Err(Fault::too_long(&record, self.longest_record));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        // Reading as much again as is pending keeps the search for a long record's end linear.
        let in_split = self.stop.saturating_sub(self.offset + pending as u64).min(READ_CHUNK as u64) as usize;
        let wanted = in_split.max(pending.min(self.longest_record + 1 - pending)).max(TAIL_CHUNK);
        self.buffer.resize(self.buffer.len().max(pending + wanted + BLOCK), 0);
        let space = &mut self.buffer[pending..pending + wanted];
        let read = self.source.as_mut().map_or(Ok(0), |source| source.fill(space, &self.file))?;
        (self.start, self.end, self.exhausted) = (0, pending + read, read < wanted);
        Ok(())
    }

    /// The share of the split that has been read.
    pub fn progress(&self) -> f32 {
        let position = self.source.as_ref().map_or(self.offset, Source::position);
        (position.saturating_sub(self.split.start) as f32 / self.split.length.max(1) as f32).min(1.0)
    }
}
