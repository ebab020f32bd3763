//! A greedy LZO1X compressor. The library that decompresses searches for the best matches instead, and LZO is
//! chosen for its speed.

const SHORTEST_MATCH: usize = 4;
const FARTHEST_MATCH: usize = 0xbfff;
const HASH_BITS: u32 = 14;
const END: [u8; 3] = [0x11, 0, 0];

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len() / 2);
    let mut last_seen = vec![0u32; 1 << HASH_BITS];
    let (mut written, mut at) = (0, 1);
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk::<SHORTEST_MATCH>) {
        let slot = u32::from_le_bytes(*word).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS);
        let earlier = std::mem::replace(&mut last_seen[slot as usize], at as u32) as usize;
        if at - earlier > FARTHEST_MATCH || !bytes[earlier..].starts_with(word) {
            // Ever longer steps through bytes that do not repeat.
            at += 1 + (at - written) / 32;
            continue;
        }
        let len = bytes[at..].iter().zip(&bytes[earlier..]).take_while(|(a, b)| a == b).count();
        put_literals(&bytes[written..at], &mut out);
        put_match(len, at - earlier, &mut out);
        at += len;
        written = at;
    }
    put_literals(&bytes[written..], &mut out);
    out.extend(END);
    out
}

fn put_literals(literals: &[u8], out: &mut Vec<u8>) {
    match (literals.len(), out.len()) {
        (0, _) => {}
        (len @ ..=238, 0) => out.push(17 + len as u8),
        // Each match has two spare bits, in its last byte but one.
        (len @ ..=3, end) => out[end - 2] |= len as u8,
        (len, _) => put_length(0, len - 3, 15, out),
    }
    out.extend_from_slice(literals);
}

fn put_match(len: usize, distance: usize, out: &mut Vec<u8>) {
    let stored = match (len, distance) {
        (..=8, ..=0x800) => {
            return out
                .extend([((len - 1) << 5 | ((distance - 1) & 7) << 2) as u8, ((distance - 1) >> 3) as u8]);
        }
        (_, ..=0x4000) => {
            put_length(0x20, len - 2, 31, out);
            distance - 1
        }
        _ => {
            put_length(0x10 | ((distance - 0x4000) >> 11 & 8) as u8, len - 2, 7, out);
            distance - 0x4000
        }
    };
    out.extend(((stored << 2) as u16).to_le_bytes());
}

/// A length beyond what the instruction holds follows it, with a zero byte for each 255.
fn put_length(instruction: u8, len: usize, most_inline: usize, out: &mut Vec<u8>) {
    if len <= most_inline {
        return out.push(instruction | len as u8);
    }
    let rest = len - most_inline - 1;
    out.push(instruction);
    out.extend(std::iter::repeat_n(0, rest / 255));
    out.push((rest % 255 + 1) as u8);
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_library_decompresses_runs_and_matches_of_every_length_and_distance() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            let mut bytes: Vec<u8> = Vec::new();
            while bytes.len() < round * round * 20 + 1 {
                let longest = 1 << random.u32(1..11);
                bytes.extend((0..random.usize(1..longest)).map(|_| random.u8(..)));
                let start = random.usize(..bytes.len());
                bytes.extend_from_within(start..bytes.len().min(start + random.usize(..longest)));
            }
            let mut back = vec![0; bytes.len()];
            assert_eq!(lzokay::decompress::decompress(&super::compress(&bytes), &mut back), Ok(bytes.len()));
            assert!(back == bytes);
        }
    }
}
