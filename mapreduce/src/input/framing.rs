//! Where records end, and which of them belong to a split.

use memchr::memmem::Finder;

use super::Layout;

pub enum Framing {
    Lines,
    Delimited(Box<Finder<'static>>),
    Fixed(usize),
    Numbers,
    /// The source hands over whole records.
    Pairs,
}

/// The record at the front of some bytes.
pub struct Frame {
    pub len: usize,
    /// The length with the delimiter.
    pub consumed: usize,
}

impl Framing {
    pub fn new(layout: &Layout) -> Self {
        match layout {
            Layout::Text { delimiter: None, .. } => Self::Lines,
            Layout::Text { delimiter: Some(end), .. } => {
                Self::Delimited(Finder::new(end).into_owned().into())
            }
            Layout::Fixed(len) => Self::Fixed(*len),
            Layout::Numbers { .. } => Self::Numbers,
            Layout::Sequence { .. } => Self::Pairs,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Lines | Self::Delimited(_))
    }

    /// For the split `start..end`: where to begin reading, and the offset at which records stop being its.
    /// As in Hadoop, a text split skips its first record and owns the one that starts at `end`.
    pub fn bounds(&self, start: u64, end: u64) -> (u64, u64) {
        match self {
            Self::Lines => (start, end + 1),
            Self::Delimited(finder) => (start.saturating_sub(finder.needle().len() as u64 - 1), end + 1),
            Self::Fixed(len) => (start.next_multiple_of(*len as u64), end),
            Self::Numbers => (start, end),
            Self::Pairs => (start, u64::MAX),
        }
    }

    /// Where records stop being a split's, if the next split begins to read at `boundary` exactly. That one
    /// skips up to the first delimiter that it sees whole.
    pub fn stop_after(&self, boundary: u64) -> u64 {
        boundary + if let Self::Delimited(finder) = self { finder.needle().len() as u64 } else { 1 }
    }

    /// The first record of `bytes`, unless it takes more input to be sure of it.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8]) -> Option<Frame> {
        match self {
            Self::Lines => {
                let len = memchr::memchr2(b'\n', b'\r', bytes)?;
                let is_crlf = bytes[len] == b'\r' && *bytes.get(len + 1)? == b'\n';
                Some(Frame { len, consumed: len + 1 + usize::from(is_crlf) })
            }
            Self::Delimited(finder) => {
                finder.find(bytes).map(|len| Frame { len, consumed: len + finder.needle().len() })
            }
            &Self::Fixed(len) => (bytes.len() >= len).then_some(Frame { len, consumed: len }),
            Self::Numbers => Some(Frame { len: 0, consumed: 0 }),
            Self::Pairs => None,
        }
    }

    /// The record that the last bytes of a file make, if they can be one.
    pub fn last(&self, bytes: &[u8]) -> Option<Frame> {
        let record = match self {
            Self::Lines => bytes.strip_suffix(b"\r").unwrap_or(bytes),
            Self::Delimited(_) => bytes,
            Self::Fixed(_) | Self::Numbers | Self::Pairs => return None,
        };
        Some(Frame { len: record.len(), consumed: bytes.len() })
    }
}
