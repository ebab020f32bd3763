//! Where the splits of one file start.

use heddle_fs::{FileStatus, FileSystems};

use super::listing::{InputFile, LZO_INDEX_SUFFIX};
use super::{LONGEST_RECORD, PlanError};
use crate::input::Reader;
use crate::{Piece, TaskError};

/// As in Hadoop, the last split may be a tenth longer, and an empty file has one.
pub fn by_size(len: u64, size: u64) -> impl Iterator<Item = u64> {
    let longest = size.saturating_add(size / 10);
    std::iter::successors(Some(0), move |start| (len - start > longest).then(|| start + size))
}

/// At the starts of blocks. Without an index, the file is one split.
pub fn by_lzo_index(file: &FileStatus, size: u64, files: &FileSystems) -> Result<Vec<u64>, PlanError> {
    let path = file.path.join(format!("../{}{LZO_INDEX_SUFFIX}", file.path.name()));
    let index = match files.of(&path)?.read(&path) {
        Err(error) if error.is_not_found() => return Ok(vec![0]),
        index => index?,
    };
    let (offsets, rest) = index.as_chunks();
    let offsets: Vec<u64> = offsets.iter().copied().map(u64::from_be_bytes).collect();
    if !rest.is_empty() || !offsets.is_sorted() || offsets.last().is_some_and(|&last| last >= file.len) {
        return Err(PlanError::Invalid(format!("{path} is not the index of that file; build it again")));
    }
    let mut starts = vec![0];
    for &offset in offsets.iter().skip(1) {
        if offset - starts[starts.len() - 1] >= size {
            starts.push(offset);
        }
    }
    Ok(starts)
}

/// Reads the file, and stops once there are more than `allowed` splits. An empty file has none.
pub fn by_lines(
    input: &InputFile,
    lines: u64,
    files: &FileSystems,
    allowed: u64,
) -> Result<Vec<u64>, PlanError> {
    let (file, layout) = (&input.status, input.layout);
    if layout.codec_of(&file.path).is_some() {
        return Err(PlanError::Invalid(format!(
            "{} cannot be divided by lines, since it is compressed",
            file.path
        )));
    }
    let whole = Piece { file: Some(file.path.clone()), start: 0, length: file.len, input: input.index };
    let (mut buffer, mut starts) = (Vec::new(), Vec::new());
    let mut reader =
        Reader::open(files, layout, &whole, &mut buffer, LONGEST_RECORD).map_err(TaskError::from)?;
    for line in 0.. {
        let Some(record) = reader.next().map_err(TaskError::from)? else { break };
        if line % lines == 0 {
            starts.push(if line == 0 { 0 } else { record.offset() });
        }
        if starts.len() as u64 > allowed {
            break;
        }
    }
    Ok(starts)
}
