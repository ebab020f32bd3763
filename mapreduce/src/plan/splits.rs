//! Divides the input among maps.

use std::fmt;

use heddle_common::Config;
use heddle_common::topology::Rack;
use heddle_fs::{BlockLocation, FileStatus, FileSystems, FsPath};
use serde::{Deserialize, Serialize};

use super::{MOST_MAPS, PlanError, Room, SMALLEST_SHARE};
use crate::input::{Codec, is_splittable};
use crate::settings::{SPLIT_MAX_SIZE, SPLIT_MIN_SIZE};
use crate::{Input, TaskError};

/// The input of one map: a range of a file, or of the numbers of [`Input::Numbers`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub file: Option<FsPath>,
    pub start: u64,
    pub length: u64,
    /// The nodes that store the range. `racks[i]` is the rack of `hosts[i]`.
    pub hosts: Vec<String>,
    pub racks: Vec<Rack>,
}

impl Split {
    pub(super) fn anywhere(file: Option<FsPath>, start: u64, length: u64) -> Self {
        Self { file, start, length, hosts: Vec::new(), racks: Vec::new() }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}+{}", self.start, self.length),
            None => write!(f, "records {}+{}", self.start, self.length),
        }
    }
}

pub fn of_numbers(count: u64, maps: u32) -> Result<Vec<Split>, PlanError> {
    if u64::from(maps) > MOST_MAPS || (maps == 0 && count > 0) {
        return Err(PlanError::Invalid(format!("a job can have from 1 to {MOST_MAPS} maps, not {maps}")));
    }
    let edge = |map: u32| (u128::from(count) * u128::from(map)).div_ceil(maps.into()) as u64;
    Ok((0..maps).map(|map| Split::anywhere(None, edge(map), edge(map + 1) - edge(map))).collect())
}

pub fn of_files(
    inputs: Vec<FileStatus>,
    input: &Input,
    config: &Config,
    files: &FileSystems,
    room: Room,
) -> Result<Vec<Split>, PlanError> {
    let smallest = config.get(&SPLIT_MIN_SIZE)?.0.max(1);
    let largest = config.get(&SPLIT_MAX_SIZE)?.map_or(u64::MAX, |size| size.0);
    let total_bytes = inputs.iter().map(|file| file.len).sum();
    let mut splits = Vec::new();
    for file in inputs {
        let is_plain = Codec::of(&file.path).map_err(TaskError::from)? == Codec::None;
        if let (true, &Input::Fixed(len)) = (is_plain, input)
            && file.len % len as u64 != 0
        {
            let problem = format!(
                "{} has {} bytes, which is not a whole number of {len}-byte records",
                file.path, file.len
            );
            return Err(PlanError::Invalid(problem));
        }
        let size = match is_plain && is_splittable(input) {
            true => preferred_size(&file, total_bytes, room).min(largest).max(smallest),
            false => u64::MAX,
        };
        if splits.len() as u64 + file.len.div_ceil(size) > MOST_MAPS {
            let key = SPLIT_MIN_SIZE.key;
            return Err(PlanError::Invalid(format!(
                "the job needs over {MOST_MAPS} maps; raise {key} or join files"
            )));
        }
        cut(&file, size, &files.of(&file.path)?.locations(&file)?, &mut splits);
    }
    Ok(splits)
}

/// At most a block, and less if that keeps more cores busy.
fn preferred_size(file: &FileStatus, total_bytes: u64, room: Room) -> u64 {
    let (block, cores) = (file.block_size.max(1), u64::from(room.cores));
    let waves = total_bytes.div_ceil(block.saturating_mul(cores)).max(1);
    let even = total_bytes.div_ceil(waves * cores).max(SMALLEST_SHARE).min(block);
    if file.len <= block || room.nodes <= 1 || file.path.is_local() {
        // Equal parts of the file, so that none is a small remainder.
        file.len.div_ceil(((file.len + even / 2) / even).max(file.len.div_ceil(block)).max(1))
    } else {
        // Equal parts of a block, so that each split is stored on one set of nodes.
        block.div_ceil(block / even)
    }
}

fn cut(file: &FileStatus, size: u64, blocks: &[BlockLocation], splits: &mut Vec<Split>) {
    let mut start = 0;
    loop {
        // As in Hadoop, the last split may be a tenth longer, and an empty file has one.
        let left = file.len - start;
        let length = if left <= size.saturating_add(size / 10) { left } else { size };
        let mut split = Split::anywhere(Some(file.path.clone()), start, length);
        if let Some(block) =
            blocks.get(blocks.partition_point(|block| block.offset + block.len <= start + length / 2))
        {
            (split.hosts, split.racks) = (block.hosts.clone(), block.racks.clone());
        }
        splits.push(split);
        start += length;
        if start == file.len {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn splits_of(len: u64, room: Room) -> Vec<Split> {
        let file = FileStatus {
            path: "hdfs://nn/in".parse().unwrap(),
            is_dir: false,
            len,
            block_size: 128 * MIB,
            replication: 1,
            modified_ms: 0,
            owner: String::new(),
            group: String::new(),
            mode: 0o644,
        };
        let block = |index: u64| BlockLocation {
            offset: index * file.block_size,
            len: file.block_size,
            hosts: vec![format!("node{index}")],
            racks: vec![Rack::default()],
        };
        let blocks: Vec<_> = (0..len.div_ceil(file.block_size)).map(block).collect();
        let mut splits = Vec::new();
        cut(&file, preferred_size(&file, len, room).max(1), &blocks, &mut splits);
        splits
    }

    #[test]
    fn on_one_node_splits_fill_whole_waves() {
        for (mib, lengths) in [(0, vec![0]), (1, vec![1]), (40, vec![20; 2]), (1100, vec![110; 10])] {
            let splits = splits_of(mib * MIB, Room { cores: 2, nodes: 1 });
            assert_eq!(splits.iter().map(|split| split.length / MIB).collect::<Vec<_>>(), lengths);
        }
    }

    #[test]
    fn on_several_nodes_splits_follow_blocks() {
        let splits = splits_of(256 * MIB, Room { cores: 4, nodes: 2 });
        let places: Vec<_> =
            splits.iter().map(|split| (split.start / MIB, split.hosts[0].as_str())).collect();
        assert_eq!(places, [(0, "node0"), (64, "node0"), (128, "node1"), (192, "node1")]);
    }
}
