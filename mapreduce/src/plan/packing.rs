//! Gathers small files into shared splits, each stored on one node.

use std::collections::BTreeMap;

use heddle_formats::Codec;
use heddle_fs::FileStatus;

use super::Split;
use super::listing::InputFile;

/// Opening a file takes about as long as mapping this many bytes.
const COST_OF_A_FILE: u64 = 16 << 10;

/// Roughly how many plain bytes a stored byte is as much work as.
pub fn cost_of_a_byte(file: &FileStatus) -> u64 {
    match Codec::of_file(file.path.name()) {
        None => 1,
        Some(Codec::Bzip2) => 16,
        Some(_) => 4,
    }
}

/// The work of mapping a file, in bytes of plain input.
pub fn weight(input: &InputFile) -> u64 {
    input.status.len.saturating_mul(cost_of_a_byte(&input.status)).max(COST_OF_A_FILE)
}

#[derive(Default)]
pub struct Packs {
    splits: Vec<Split>,
    /// Files that have no node are under `None`.
    by_host: BTreeMap<Option<String>, Load>,
}

#[derive(Default)]
struct Load {
    total: u64,
    /// The split that is being filled, and its weight.
    open: Option<(usize, u64)>,
}

impl Packs {
    /// Adds a whole file to a split of the least loaded node that stores it. A split is full at `room`.
    pub fn add(&mut self, file: Split, weight: u64, room: u64) {
        let load_of = |host: &Option<String>| self.by_host.get(host).map_or(0, |load| load.total);
        let host = file.hosts.iter().cloned().map(Some).min_by_key(load_of).flatten();
        let load = self.by_host.entry(host).or_default();
        load.total += weight;
        match &mut load.open {
            Some((index, filled)) if *filled < room => {
                *filled += weight;
                let Split { pieces, hosts, racks } = &mut self.splits[*index];
                let places = hosts.drain(..).zip(racks.drain(..));
                (*hosts, *racks) = places.filter(|(host, _)| file.hosts.contains(host)).collect();
                pieces.extend(file.pieces);
            }
            open => {
                *open = Some((self.splits.len(), weight));
                self.splits.push(file);
            }
        }
    }

    pub fn into_splits(self) -> Vec<Split> {
        self.splits
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Piece;

    #[test]
    fn each_split_is_on_a_node_that_has_all_its_files_and_nodes_share_the_work() {
        let hosts_of = |file: usize| vec![format!("node{}", file % 4), format!("node{}", (file + 1) % 4)];
        let mut packs = Packs::default();
        for input in 0..400 {
            let pieces = vec![Piece { file: None, start: 0, length: 1, input }];
            packs.add(Split { pieces, hosts: hosts_of(input), racks: vec![Default::default(); 2] }, 1, 50);
        }
        let splits = packs.into_splits();
        assert_eq!(splits.iter().map(|split| split.pieces.len()).collect::<Vec<_>>(), [50; 8]);
        for split in splits {
            assert!(!split.hosts.is_empty() && split.racks.len() == split.hosts.len());
            assert!(
                split
                    .pieces
                    .iter()
                    .all(|piece| split.hosts.iter().all(|host| hosts_of(piece.input).contains(host)))
            );
        }
    }
}
