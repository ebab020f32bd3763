//! The journal on local disk: segment files of checksummed frames, one frame for each group commit.
//!
//! A frame is synced before the next is written, so a crash can tear only the last. A bad frame with a
//! good one after it is therefore damage, not a crash.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::checksum::crc32c;
use heddle_common::disk::Format;
use heddle_common::security::random_bytes;

use super::{Folder, Image, Journal, Result, StorageError, at};
use crate::namespace::Record;

const SEGMENT: Format = Format { magic: *b"HNED", version: 1 };
const SEGMENT_PREFIX: &str = "edits-";
/// The encoded [`SEGMENT`] record, whose body is the salt.
const SEGMENT_HEADER_BYTES: usize = 18;
const FRAME_HEADER_BYTES: usize = 20;
/// Zeros written ahead, so that most syncs change no file metadata and skip the file system's journal.
const GROWTH_BYTES: usize = 256 << 10;

/// Part of each frame's checksum, so that no file name inside an edit can pass for a frame.
type Salt = [u8; 8];

pub struct EditLog {
    folder: Arc<Folder>,
    path: PathBuf,
    file: File,
    salt: Salt,
    end: u64,
    allocated: u64,
}

impl EditLog {
    /// Starts a segment. One of the same name can hold only a torn frame, and is replaced.
    pub fn start(folder: Arc<Folder>, first_txid: u64) -> Result<Self> {
        let path = folder.dir.join(format!("{SEGMENT_PREFIX}{first_txid:020}"));
        let salt: Salt = random_bytes();
        SEGMENT.store(&*folder.disk, &path, &salt)?;
        let file = File::options().write(true).open(&path).map_err(at(&path))?;
        Ok(Self { folder, path, file, salt, end: SEGMENT_HEADER_BYTES as u64, allocated: 0 })
    }
}

impl Journal for EditLog {
    fn append(&mut self, first_txid: u64, edits: &[u8]) -> Result<()> {
        let mut frame = [&frame_header(&self.salt, first_txid, edits), edits].concat();
        let new_end = self.end + frame.len() as u64;
        if new_end > self.allocated {
            frame.resize(frame.len() + GROWTH_BYTES, 0);
            self.allocated = self.end + frame.len() as u64;
        }
        self.file.write_all_at(&frame, self.end).map_err(at(&self.path))?;
        self.end = new_end;
        self.folder.disk.sync_file(&self.file).map_err(at(&self.path))
    }

    fn roll(&mut self, next_txid: u64) -> Result<()> {
        *self = Self::start(self.folder.clone(), next_txid)?;
        Ok(())
    }
}

/// The edits' length, the first transaction, the edits' checksum, and a checksum of the salt and those.
fn frame_header(salt: &Salt, first_txid: u64, edits: &[u8]) -> Vec<u8> {
    let mut header = Vec::with_capacity(FRAME_HEADER_BYTES);
    header.extend((edits.len() as u32).to_be_bytes());
    header.extend(first_txid.to_be_bytes());
    header.extend(crc32c(edits).to_be_bytes());
    header.extend(crc32c(&[salt, &header[..]].concat()).to_be_bytes());
    header
}

/// The first transaction and the edits of the frame at the start of `bytes`, if it is whole and sound.
fn parse_frame<'a>(salt: &Salt, bytes: &'a [u8]) -> Option<(u64, &'a [u8])> {
    let (header, rest) = bytes.split_first_chunk::<FRAME_HEADER_BYTES>()?;
    let (fields, header_crc) = header.split_last_chunk()?;
    let (len, fields_rest) = fields.split_first_chunk()?;
    let (first_txid, edits_crc) = fields_rest.split_first_chunk()?;
    let edits = rest.get(..u32::from_be_bytes(*len) as usize).filter(|edits| !edits.is_empty())?;
    let is_sound = crc32c(&[salt, fields].concat()).to_be_bytes() == *header_crc
        && crc32c(edits).to_be_bytes() == edits_crc;
    is_sound.then_some((u64::from_be_bytes(*first_txid), edits))
}

/// The folder's segments with their first transactions, in order.
pub(super) fn segments(folder: &Folder) -> Result<Vec<(u64, PathBuf)>> {
    let parse =
        |name: String| Some((name.strip_prefix(SEGMENT_PREFIX)?.parse().ok()?, folder.dir.join(&name)));
    let mut segments: Vec<_> = folder.file_names()?.into_iter().filter_map(parse).collect();
    segments.sort();
    Ok(segments)
}

/// Applies one segment to `image`.
pub(super) fn replay(folder: &Folder, path: &Path, first_txid: u64, image: &mut Image) -> Result<()> {
    let damaged = |problem: String| StorageError::Damaged { file: path.into(), problem };
    let check_follows = |txid: u64, last_txid: u64| match txid == last_txid + 1 {
        true => Ok(()),
        false => {
            Err(damaged(format!("it has edit {txid}, but the last sound edit before it is {last_txid}")))
        }
    };
    check_follows(first_txid, image.txid)?;

    let (mut file, mut bytes) = (File::open(path).map_err(at(path))?, Vec::new());
    file.read_to_end(&mut bytes).map_err(at(path))?;
    // A killed process may have left its last frame unsynced, and new edits are about to build on it.
    folder.disk.sync_file(&file).map_err(at(path))?;
    let (header, mut rest) = bytes.split_at(bytes.len().min(SEGMENT_HEADER_BYTES));
    let salt: Salt = SEGMENT.decode(header).map_err(|error| damaged(error.to_string()))?;

    while let Some((txid, mut edits)) = parse_frame(&salt, rest) {
        check_follows(txid, image.txid)?;
        rest = &rest[FRAME_HEADER_BYTES + edits.len()..];
        while !edits.is_empty() {
            let record: Record;
            (record, edits) = postcard::take_from_bytes(edits).map_err(|_| {
                damaged(format!("edit {} is of a kind that this Heddle lacks", image.txid + 1))
            })?;
            image.namespace.apply(&record);
            image.txid += 1;
        }
    }
    if (1..rest.len()).any(|skip| parse_frame(&salt, &rest[skip..]).is_some()) {
        return Err(damaged(format!(
            "a bad checksum at byte {}, with sound edits after it",
            bytes.len() - rest.len()
        )));
    }
    Ok(())
}
