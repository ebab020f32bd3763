//! Cuts a piece of input into records.

mod framing;
mod layout;
mod source;

use heddle_formats::Codec;
use heddle_fs::{CreateOptions, FileSystems, FsPath};

use self::framing::{Frame, Framing};
pub use self::layout::Layout;
use self::source::{Source, Stored, unreadable};
use crate::api::record::BLOCK;
use crate::task::error::Fault;
use crate::{Piece, Record, TaskError};

pub const LZO_INDEX_SUFFIX: &str = ".index";

/// Small enough that the bytes are still in the core's own cache when the map sees them.
const READ_CHUNK: usize = 256 << 10;
/// The least to read when finishing the record that crosses the end of a split.
const TAIL_CHUNK: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Writes the index with which an lzop file is split, in place of any older one, and returns its path.
pub fn index_lzo(files: &FileSystems, file: &FsPath) -> Result<FsPath, TaskError> {
    let write = || -> Result<FsPath, Fault> {
        let index = heddle_formats::lzo_index(Stored::open(files, file)?.buffered());
        let index = index.map_err(|error| unreadable(file, Codec::Lzop, error))?;
        let [draft, path] =
            [".", ""].map(|hidden| file.join(format!("../{hidden}{}{LZO_INDEX_SUFFIX}", file.name())));
        let store = files.of(file)?;
        store.write(&draft, &index, CreateOptions { overwrite: true, ..CreateOptions::default() })?;
        store.replace(&draft, &path)?;
        Ok(path)
    };
    Ok(write()?)
}

/// Reads the records of one piece, so that the pieces of a file yield each record once between them.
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
    piece: &'a Piece,
    key_separator: Option<u8>,
    /// The current key of a SequenceFile.
    key: Vec<u8>,
    longest_record: usize,
}

impl<'a> Reader<'a> {
    pub fn open(
        files: &FileSystems,
        layout: &Layout,
        piece: &'a Piece,
        buffer: &'a mut Vec<u8>,
        longest_record: usize,
    ) -> Result<Self, Fault> {
        let framing = Framing::new(layout);
        let (offset, stop) = match piece.file.as_ref().and_then(|path| layout.codec_of(path)) {
            None if layout.is_cut_by_lines() => (piece.start, piece.start + piece.length),
            None => framing.bounds(piece.start, piece.start + piece.length),
            Some(_) => (0, u64::MAX),
        };
        let open = |path| Source::open(files, (path, piece), layout, offset, longest_record);
        let source = piece.file.as_ref().map(open).transpose()?;
        let file = piece.file.as_ref().map(ToString::to_string).unwrap_or_default();
        let key_separator =
            if let Layout::Text { key_separator, .. } = *layout { key_separator } else { None };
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
            piece,
            key_separator,
            key: Vec::new(),
            longest_record,
        };
        if reader.framing.is_text() && (piece.start == 0 || !layout.is_cut_by_lines()) {
            reader.skip_to_first_record()?;
        }
        Ok(reader)
    }

    fn skip_to_first_record(&mut self) -> Result<(), Fault> {
        if self.piece.start > 0 {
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
        let (padded, len) = (&self.buffer[start..], frame.len);
        let mut record = Record {
            padded,
            len,
            offset,
            key: &self.key,
            file: &self.file,
            input: self.piece.input,
            has_delimiter: frame.consumed > len,
        };
        if let Some(separator) = self.key_separator {
            let key_len = memchr::memchr(separator, &record).unwrap_or(len);
            let value_start = len.min(key_len + 1);
            (record.key, record.padded, record.len) =
                (&padded[..key_len], &padded[value_start..], len - value_start);
        }
        Ok(Some(record))
    }

    #[cold]
    fn find_after_refill(&mut self) -> Result<Option<Frame>, Fault> {
        if let (Framing::Pairs, Some(source)) = (&self.framing, &mut self.source) {
            self.key.clear();
            self.buffer.clear();
            let Some(offset) = source.next_pair(&mut self.key, self.buffer)? else { return Ok(None) };
            let len = self.buffer.len();
            self.buffer.resize(len + BLOCK, 0);
            (self.start, self.end, self.offset) = (0, len, offset);
            return Ok(Some(Frame { len, consumed: len }));
        }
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
        let read = self.source.as_mut().map_or(Ok(0), |source| source.fill(space))?;
        (self.start, self.end, self.exhausted) = (0, pending + read, read < wanted);
        if let Some(boundary) =
            self.source.as_ref().and_then(Source::boundary).filter(|_| self.stop == u64::MAX)
        {
            self.stop = self.framing.stop_after(boundary);
        }
        Ok(())
    }

    /// The share of the piece that has been read.
    pub fn progress(&self) -> f32 {
        let position = self.source.as_ref().map_or(self.offset, Source::position);
        (position.saturating_sub(self.piece.start) as f32 / self.piece.length.max(1) as f32).min(1.0)
    }
}
