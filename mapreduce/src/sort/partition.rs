//! Which reducer gets a key.

/// Hadoop's `HashPartitioner` for a `Text` key.
#[inline]
pub fn by_hash(key: &[u8], reducers: u32) -> u32 {
    let step = |hash: i32, byte: &u8| hash.wrapping_mul(31).wrapping_add((*byte as i8).into());
    // Hashing four bytes apart from the running total shortens the chain of dependent multiplications.
    let (quads, rest) = key.as_chunks::<4>();
    let hash = quads.iter().fold(1i32, |hash, quad| {
        hash.wrapping_mul(31 * 31 * 31 * 31).wrapping_add(quad.iter().fold(0, step))
    });
    (rest.iter().fold(hash, step) & i32::MAX) as u32 % reducers
}

/// The ranges of a total order. Reducer `n` gets the keys from boundary `n - 1` up to boundary `n`.
pub struct Ranges<'a> {
    boundaries: &'a [Vec<u8>],
    heads: Vec<u64>,
}

impl<'a> Ranges<'a> {
    pub fn new(boundaries: &'a [Vec<u8>]) -> Self {
        Self { boundaries, heads: boundaries.iter().map(|boundary| head(boundary)).collect() }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> u32 {
        let key_head = head(key);
        let mut below = self.heads.partition_point(|&head| head < key_head);
        if self.heads.get(below) == Some(&key_head) {
            below += self.boundaries[below..].partition_point(|boundary| boundary.as_slice() <= key);
        }
        below as u32
    }
}

#[inline]
fn head(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(head) => u64::from_be_bytes(*head),
        None => key.iter().rev().fold(0, |head, &byte| head >> 8 | u64::from(byte) << 56),
    }
}
