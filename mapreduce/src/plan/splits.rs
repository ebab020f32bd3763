//! Divides the input among maps.

use std::fmt;

use heddle_common::Config;
use heddle_common::topology::Rack;
use heddle_formats::Codec;
use heddle_fs::{BlockLocation, FileStatus, FileSystems, FsPath};
use serde::{Deserialize, Serialize};

use super::listing::InputFile;
use super::packing::{Packs, weight};
use super::{Conventions, MOST_MAPS, PlanError, Room, SMALLEST_SHARE, edges};
use crate::input::Layout;
use crate::settings::{MAPS, SPLIT_MAX_SIZE, SPLIT_MIN_SIZE};

/// The input of one map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// One piece, or several whole small files.
    pub pieces: Vec<Piece>,
    /// The nodes that store them. `racks[i]` is the rack of `hosts[i]`.
    pub hosts: Vec<String>,
    pub racks: Vec<Rack>,
}

/// A range of a file, or of the numbers of [`Input::Numbers`](crate::Input::Numbers).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub file: Option<FsPath>,
    pub start: u64,
    pub length: u64,
    /// Which of the job's inputs the file belongs to.
    pub input: usize,
}

impl Split {
    /// The stored bytes that the map reads.
    pub fn bytes(&self) -> u64 {
        self.pieces.iter().filter(|piece| piece.file.is_some()).map(|piece| piece.length).sum()
    }

    fn of(piece: Piece, blocks: &[BlockLocation]) -> Self {
        let middle = piece.start + piece.length / 2;
        let block = blocks.get(blocks.partition_point(|block| block.offset + block.len <= middle));
        let (hosts, racks) =
            block.map(|block| (block.hosts.clone(), block.racks.clone())).unwrap_or_default();
        Self { pieces: vec![piece], hosts, racks }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(Piece { file, start, length, .. }) = self.pieces.first() else { return Ok(()) };
        match (file, self.pieces.len() - 1) {
            (None, _) => write!(f, "records {start}+{length}"),
            (Some(file), 0) => write!(f, "{file}:{start}+{length}"),
            (Some(file), more) => write!(f, "{file} and {more} more"),
        }
    }
}

pub fn of_numbers(count: u64, maps: u32) -> Result<Vec<Split>, PlanError> {
    if u64::from(maps) > MOST_MAPS || (maps == 0 && count > 0) {
        return Err(PlanError::Invalid(format!("a job can have from 1 to {MOST_MAPS} maps, not {maps}")));
    }
    let edge = |map: u32| (u128::from(count) * u128::from(map)).div_ceil(maps.into()) as u64;
    let piece = |map| Piece { file: None, start: edge(map), length: edge(map + 1) - edge(map), input: 0 };
    Ok((0..maps).map(|map| Split::of(piece(map), &[])).collect())
}

pub fn of_files(
    inputs: &[InputFile],
    conventions: Conventions,
    config: &Config,
    files: &FileSystems,
    room: Room,
) -> Result<Vec<Split>, PlanError> {
    let sizes = Sizes::new(inputs, conventions, config, room)?;
    let (mut splits, mut packs) = (Vec::new(), Packs::default());
    for input in inputs {
        let file = &input.status;
        let starts = starts(input, sizes.for_file(file), files, MOST_MAPS - splits.len() as u64)?;
        let blocks = files.of(&file.path)?.locations(file)?;
        let ends = starts.iter().skip(1).chain([&file.len]);
        let mut parts = starts.iter().zip(ends).map(|(&start, end)| {
            Split::of(
                Piece { file: Some(file.path.clone()), start, length: end - start, input: input.index },
                &blocks,
            )
        });
        match sizes.for_pack(input).filter(|_| starts.len() == 1) {
            Some(room) => packs.add(parts.next().expect("one part"), weight(input), room),
            None => splits.extend(parts),
        }
    }
    splits.extend(packs.into_splits());
    if conventions == Conventions::Streaming {
        // Hadoop's order, which decides the numbers of a map-only job's parts.
        splits.sort_by_key(|split| std::cmp::Reverse(split.bytes()));
    }
    Ok(splits)
}

/// Where the file's splits start. There may be `allowed` of them.
fn starts(input: &InputFile, size: u64, files: &FileSystems, allowed: u64) -> Result<Vec<u64>, PlanError> {
    let (file, codec) = (&input.status, input.layout.codec_of(&input.status.path));
    let starts = match (input.layout, codec) {
        (&Layout::Fixed(len), None) if !file.len.is_multiple_of(len as u64) => {
            return Err(PlanError::Invalid(format!(
                "{} has {} bytes, which is not a whole number of {len}-byte records",
                file.path, file.len
            )));
        }
        (&Layout::Text { lines_per_map: Some(lines), .. }, _) => {
            edges::by_lines(input, lines, files, allowed)?
        }
        (layout, _) if !layout.can_enter(codec) => vec![0],
        (_, Some(Codec::Lzop)) => edges::by_lzo_index(file, size, files)?,
        _ => edges::by_size(file.len, size).take(allowed as usize + 1).collect(),
    };
    if starts.len() as u64 > allowed {
        let key = SPLIT_MIN_SIZE.key;
        return Err(PlanError::Invalid(format!(
            "the job needs over {MOST_MAPS} maps; raise {key} or join files"
        )));
    }
    Ok(starts)
}

struct Sizes {
    conventions: Conventions,
    smallest: u64,
    largest: u64,
    /// What streaming aims for.
    requested: u64,
    /// Of all the input.
    weight: u64,
    room: Room,
}

impl Sizes {
    fn new(
        inputs: &[InputFile],
        conventions: Conventions,
        config: &Config,
        room: Room,
    ) -> Result<Self, PlanError> {
        let bytes: u64 = inputs.iter().map(|input| input.status.len).sum();
        Ok(Self {
            conventions,
            smallest: config.get(&SPLIT_MIN_SIZE)?.0.max(1),
            largest: config.get(&SPLIT_MAX_SIZE)?.map_or(u64::MAX, |size| size.0),
            requested: bytes / u64::from(config.get(&MAPS)?.max(1)),
            weight: inputs.iter().map(weight).sum(),
            room,
        })
    }

    fn for_file(&self, file: &FileStatus) -> u64 {
        let preferred = match self.conventions {
            Conventions::Streaming => self.requested.min(file.block_size),
            Conventions::Native => self.even_size(file),
        };
        preferred.min(self.largest).max(self.smallest)
    }

    /// The weight of a split of small files, if this is one.
    fn for_pack(&self, input: &InputFile) -> Option<u64> {
        let room = self.share(&input.status).min(self.largest).max(self.smallest);
        let may_share = self.conventions == Conventions::Native && !input.layout.is_cut_by_lines();
        (may_share && weight(input) <= room / 2).then_some(room)
    }

    /// The work for one map: at most a block, and less if that keeps more cores busy.
    fn share(&self, file: &FileStatus) -> u64 {
        let (block, cores) = (file.block_size.max(1), u64::from(self.room.cores));
        let waves = self.weight.div_ceil(block.saturating_mul(cores)).max(1);
        self.weight.div_ceil(waves * cores).max(SMALLEST_SHARE).min(block)
    }

    fn even_size(&self, file: &FileStatus) -> u64 {
        let block = file.block_size.max(1);
        let share = (self.share(file) / super::packing::cost_of_a_byte(file)).max(1);
        if file.len <= block || self.room.nodes <= 1 || file.path.is_local() {
            // Equal parts of the file, so that none is a small remainder.
            file.len.div_ceil(((file.len + share / 2) / share).max(file.len.div_ceil(block)).max(1))
        } else {
            // Equal parts of a block, so that each split is stored on one set of nodes.
            block.div_ceil(block / share)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn starts_mib(len_mib: u64, conventions: Conventions, room: Room) -> Vec<u64> {
        let status = FileStatus {
            path: "hdfs://nn/in".parse().unwrap(),
            is_dir: false,
            len: len_mib * MIB,
            block_size: 128 * MIB,
            replication: 1,
            modified_ms: 0,
            owner: String::new(),
            group: String::new(),
            mode: 0o644,
        };
        let inputs = [InputFile { status, index: 0, layout: &Layout::Fixed(1) }];
        let size =
            Sizes::new(&inputs, conventions, &Config::new(), room).unwrap().for_file(&inputs[0].status);
        edges::by_size(len_mib * MIB, size).map(|start| start / MIB).collect()
    }

    #[test]
    fn on_one_node_splits_fill_whole_waves() {
        for (mib, length, count) in [(0, 0, 1), (1, 1, 1), (40, 20, 2), (1100, 110, 10)] {
            let starts = starts_mib(mib, Conventions::Native, Room { cores: 2, nodes: 1 });
            assert_eq!(starts, (0..count).map(|index| index * length).collect::<Vec<_>>());
        }
    }

    #[test]
    fn on_several_nodes_splits_follow_blocks() {
        assert_eq!(starts_mib(256, Conventions::Native, Room { cores: 4, nodes: 2 }), [0, 64, 128, 192]);
    }

    #[test]
    fn streaming_splits_as_hadoop_does() {
        let room = Room { cores: 64, nodes: 8 };
        assert_eq!(starts_mib(10, Conventions::Streaming, room), [0, 5]);
        assert_eq!(starts_mib(390, Conventions::Streaming, room), [0, 128, 256]);
    }
}
