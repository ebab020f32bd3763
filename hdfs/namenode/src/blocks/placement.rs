//! Which nodes get a new block, and how near each is to a reader.

use super::nodes::{NodeId, Place};

/// Zero on the same node, then growing with the switches in between.
pub fn distance(a: &Place, b: &Place) -> usize {
    if a.ip == b.ip { 0 } else { 1 + a.rack.distance(&b.rack) }
}

/// Picks up to `replicas` nodes, in pipeline order: the nearest to the writer, one on another rack,
/// one beside that, then any. Ties go to the earlier candidate, so the caller shuffles them.
pub fn choose(mut candidates: Vec<(NodeId, &Place)>, writer: &Place, replicas: usize) -> Vec<NodeId> {
    let mut chosen: Vec<(NodeId, &Place)> = Vec::new();
    while chosen.len() < replicas {
        let cost = |place: &Place| match chosen[..] {
            [] => distance(writer, place),
            [(_, first)] => usize::from(place.rack == first.rack),
            [_, (_, second)] => usize::from(place.rack != second.rack),
            _ => 0,
        };
        let Some(best) = (0..candidates.len()).min_by_key(|index| cost(candidates[*index].1)) else { break };
        chosen.push(candidates.swap_remove(best));
    }
    chosen.into_iter().map(|(id, _)| id).collect()
}
