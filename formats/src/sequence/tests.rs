use std::io::{self, Cursor};
use std::ops::Range;

use super::*;

const LAYOUTS: [(Option<Codec>, Grouping); 3] =
    [(None, Grouping::None), (Some(Codec::Snappy), Grouping::Record), (Some(Codec::Lz4), Grouping::Block)];

fn file_of(pairs: usize, (codec, grouping): (Option<Codec>, Grouping)) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), Header::new(Writable::Long, Writable::Text, codec, grouping));
    for number in 0..pairs {
        writer.append(number.to_string().as_bytes(), "value ".repeat(number % 200).as_bytes()).unwrap();
    }
    writer.finish().unwrap()
}

fn keys_in(stored: &[u8], range: Range<u64>, limit: usize) -> io::Result<Vec<usize>> {
    let (mut reader, mut keys) = (Reader::open(Cursor::new(stored), range, limit)?, Vec::new());
    while let Some(Pair { key, value, .. }) = reader.next_pair()? {
        let (mut number, mut text) = (Vec::new(), Vec::new());
        Writable::Long.plain(key, &mut number)?;
        Writable::Text.plain(value, &mut text)?;
        keys.push(String::from_utf8(number).unwrap().parse().unwrap_or(usize::MAX));
    }
    Ok(keys)
}

#[test]
fn adjoining_ranges_yield_each_pair_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for layout in LAYOUTS {
        let stored = file_of(6000, layout);
        let markers: Vec<usize> = memchr::memmem::find_iter(&stored, &ESCAPE).collect();
        assert!(markers.len() >= 3, "{layout:?}");
        for _ in 0..6 {
            let near_a_marker = (markers[random.usize(..markers.len())] + random.usize(..3) - 1) as u64;
            let len = stored.len() as u64;
            let mut edges = [0, random.u64(1..80), near_a_marker, random.u64(1..len), len];
            edges.sort_unstable();
            let keys = edges
                .array_windows()
                .flat_map(|&[start, end]| keys_in(&stored, start..end, 1 << 21).unwrap());
            assert!(keys.eq(0..6000), "{layout:?} at {edges:?}");
        }
    }
}

#[test]
fn a_cut_inside_a_record_is_an_error_and_damage_never_panics() {
    for layout in LAYOUTS {
        let (stored, last_starts) = (file_of(3, layout), file_of(2, layout).len());
        for len in last_starts + 1..stored.len() {
            assert!(keys_in(&stored[..len], 0..u64::MAX, 1000).is_err(), "{layout:?} cut to {len}");
        }
        let noticed = (0..stored.len()).filter(|&at| {
            let mut damaged = stored.clone();
            damaged[at] ^= 0x81;
            keys_in(&damaged, 0..u64::MAX, 1000).is_err()
        });
        assert!(noticed.count() > stored.len() / 3, "{layout:?}");
    }
}

#[test]
fn a_record_beyond_the_limit_is_refused_with_its_offset() {
    for layout in LAYOUTS {
        let error = keys_in(&file_of(100, layout), 0..u64::MAX, 300).unwrap_err();
        assert!(
            error.kind() == io::ErrorKind::FileTooLarge && error.to_string().contains("offset"),
            "{error}"
        );
    }
}

#[test]
fn fields_have_javas_bytes_and_text() {
    let cases: [(Writable, &str, &[u8], &str); 8] = [
        (Writable::Text, "é", b"\x02\xc3\xa9", "é"),
        (Writable::Bytes, "\n~", b"\0\0\0\x02\n~", "0a 7e"),
        (Writable::Null, "", b"", "(null)"),
        (Writable::Int, "-2", b"\xff\xff\xff\xfe", "-2"),
        (Writable::VLong, "256", b"\x8e\x01\0", "256"),
        (Writable::Boolean, "true", b"\x01", "true"),
        (Writable::Float, "1.0E10", b"\x50\x15\x02\xf9", "1.0E10"),
        (Writable::Double, "0.5", b"\x3f\xe0\0\0\0\0\0\0", "0.5"),
    ];
    for (class, plain, serialized, text) in cases {
        let [mut ours, mut back, mut shown] = [const { Vec::new() }; 3];
        class.serialize(plain.as_bytes(), &mut ours).unwrap();
        class.plain(serialized, &mut back).unwrap();
        class.text(serialized, &mut shown).unwrap();
        assert_eq!((&ours[..], &back[..], &shown[..]), (serialized, plain.as_bytes(), text.as_bytes()));
        assert_eq!(Writable::of_class(&class.class()), class);
    }
    let misfit = Writable::Int.serialize(b"3000000000", &mut Vec::new()).unwrap_err();
    assert!(
        misfit.to_string().contains("\"3000000000\" cannot be stored as a org.apache.hadoop.io.IntWritable")
    );
}
