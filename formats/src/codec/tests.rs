use std::io::{self, Cursor, Read, Write};

use heddle_common::config::SettingValue;

use super::*;

fn text(seed: u64, len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| b"abcde \n"[random.usize(..7)]).collect()
}

fn compressed(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    codec.compress(bytes, &mut stored).unwrap();
    stored
}

fn decompressed(codec: Codec, stored: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    codec.decoder(stored)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// Reads each range as far as a line reader would: one byte beyond its own.
fn by_ranges(codec: Codec, stored: &[u8], edges: &[u64]) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    for &[start, end] in edges.array_windows() {
        let mut decoder = codec.range_decoder(Cursor::new(stored), start..end)?;
        let mut bytes = Vec::new();
        while decoder.boundary().is_none() && decoder.by_ref().take(4096).read_to_end(&mut bytes)? > 0 {}
        bytes.truncate(decoder.boundary().map_or(bytes.len(), |boundary| boundary as usize));
        all.extend(bytes);
    }
    Ok(all)
}

#[test]
fn joined_files_come_back_whole() {
    let mut noise = vec![0; 5000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let parts = [text(1, 200_000), Vec::new(), noise, vec![0; 400_000], b"x".to_vec()];
    for codec in Codec::ALL {
        let stored: Vec<u8> = parts.iter().flat_map(|part| compressed(codec, part)).collect();
        assert!(decompressed(codec, &stored).unwrap() == parts.concat(), "{codec}");
        assert_eq!(decompressed(codec, b"").unwrap(), b"", "{codec}");
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    for codec in Codec::ALL {
        let stored = compressed(codec, &text(2, 300));
        for len in 1..stored.len() {
            assert!(decompressed(codec, &stored[..len]).is_err(), "{codec} cut to {len} of {}", stored.len());
        }
    }
}

#[test]
fn a_flipped_bit_never_panics_and_a_checksum_catches_it() {
    let bytes = text(3, 300);
    for codec in Codec::ALL {
        let has_checksum = !matches!(codec, Codec::Lz4 | Codec::Snappy | Codec::Lzo);
        let stored = compressed(codec, &bytes);
        for at in 0..stored.len() {
            let mut damaged = stored.clone();
            damaged[at] ^= 1 << (at % 8);
            let read = decompressed(codec, &damaged);
            assert!(!has_checksum || read.is_err() || read.unwrap() == bytes, "{codec}, byte {at}");
        }
    }
}

/// Two streams of several blocks each, and an empty one between them.
fn bzip2_of_small_blocks() -> (Vec<u8>, Vec<u8>) {
    let parts = [text(4, 330_000), Vec::new(), text(5, 120_000)];
    let stream = |part: &Vec<u8>| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    };
    (parts.concat(), parts.iter().flat_map(stream).collect())
}

#[test]
fn ranges_of_bzip2_hold_each_byte_once() {
    let (bytes, stored) = bzip2_of_small_blocks();
    let (len, mut random) = (stored.len() as u64, fastrand::Rng::with_seed(6));
    let mut cases = vec![vec![0, 3, 4, 5, len - 1, len]];
    cases.extend((0..4).map(|_| {
        let mut edges = vec![0, random.u64(1..len), random.u64(1..len), random.u64(1..len), len];
        edges.sort_unstable();
        edges
    }));
    for edges in cases {
        assert!(by_ranges(Codec::Bzip2, &stored, &edges).unwrap() == bytes, "{edges:?}");
    }
}

#[test]
fn damage_to_bzip2_fails_some_range() {
    let (_, stored) = bzip2_of_small_blocks();
    let len = stored.len();
    let edges = |len: usize| [0, len as u64 / 3, len as u64 * 2 / 3, len as u64];
    for cut in [len / 2, len - 11, len - 1] {
        assert!(by_ranges(Codec::Bzip2, &stored[..cut], &edges(cut)).is_err(), "cut to {cut}");
    }
    for at in (1..8).map(|eighth| len * eighth / 8) {
        let mut damaged = stored.clone();
        damaged[at] ^= 4;
        assert!(by_ranges(Codec::Bzip2, &damaged, &edges(len)).is_err(), "byte {at}");
    }
}

#[test]
fn lzop_splits_where_its_index_says_and_notices_a_stale_one() {
    let bytes = text(7, 1000).repeat(150);
    let stored = compressed(Codec::Lzop, &bytes);
    let index = lzo_index(&stored[..]).unwrap();
    let starts: Vec<u64> = index.as_chunks().0.iter().map(|offset| u64::from_be_bytes(*offset)).collect();
    assert_eq!(starts.len(), 3);
    let len = stored.len() as u64;
    assert!(by_ranges(Codec::Lzop, &stored, &[0, starts[1], starts[2], len]).unwrap() == bytes);
    let stale = by_ranges(Codec::Lzop, &stored, &[0, starts[1] + 9, len]).unwrap_err();
    assert!(stale.to_string().contains("build the index again"), "{stale}");
}

#[test]
fn codecs_are_known_by_suffix_class_and_short_name() {
    for codec in Codec::ALL {
        assert_eq!(Codec::of_file(&format!("a.b{}", codec.suffix().to_uppercase())), Some(codec));
        assert_eq!(Codec::parse(codec.class()), Ok(codec));
        assert_eq!(Codec::parse(&codec.to_string().to_uppercase()), Ok(codec));
    }
    assert_eq!(Codec::parse("org.apache.hadoop.io.compress.DeflateCodec"), Ok(Codec::Deflate));
    assert_eq!(Codec::of_file("gz"), None);
    assert!(Codec::parse("zip").unwrap_err().contains("gzip"));
}
