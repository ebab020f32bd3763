//! Listing, splitting and reading input.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use heddle_mapreduce::{Codec, Input};

use crate::formats::compressed;
use crate::harness::{Harness, lines};
use crate::jobs::{CAT, Identity, SORT};

#[test]
fn lines_are_those_that_hadoop_reads() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/lines")).unwrap();
    let cases: Vec<_> = cases.map(|case| case.unwrap().path()).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let mut harness = Harness::new(1);
        harness.inputs = vec![case.join("input").display().to_string()];
        for option in fs::read_to_string(case.join("options")).unwrap().lines() {
            let (key, value) = option.split_once('=').unwrap();
            harness.config.set(key, value);
        }
        let expected = fs::read(case.join("expected")).unwrap();
        assert_eq!(harness.run(&CAT).unwrap().parts[0], expected, "{}", case.display());
    }
}

#[test]
fn every_split_size_yields_each_record_once() {
    let mut random = Rng::with_seed(1);
    for round in 0..24 {
        let text: String =
            (0..random.usize(..24)).map(|_| ['a', 'b', '\r', '\n'][random.usize(..4)]).collect();
        let delimiter = [None, Some("\n\n"), Some("ab")][round % 3];
        let expected: String = match delimiter {
            None => text
                .replace("\r\n", "\n")
                .split_terminator(['\r', '\n'])
                .map(|line| format!("{line}\n"))
                .collect(),
            Some(delimiter) => text.split_terminator(delimiter).map(|record| format!("{record}\n")).collect(),
        };
        let mark = if random.bool() { "\u{feff}" } else { "" };
        let mut harness = Harness::with_input(0, format!("{mark}{text}"));
        harness.config.set("textinputformat.record.delimiter", delimiter.unwrap_or_default());
        for size in [1, 2, 3, 7, 100] {
            harness.set_split_size(size);
            assert_eq!(harness.run(&CAT).unwrap().text(), expected, "{mark}{text:?} in splits of {size}");
        }
    }
}

#[test]
fn lines_and_their_ends_may_straddle_the_read_buffer() {
    for len in [(256 << 10) - 2, (256 << 10) - 1, 256 << 10, 1_500_000] {
        let long = "x".repeat(len);
        let mut harness = Harness::with_input(0, format!("{long}\r\n{long}\rend\r"));
        harness.set_split_size(1 << 20);
        assert!(harness.run(&CAT).unwrap().text() == format!("{long}\n{long}\nend\n"), "{len}");
    }
}

#[test]
fn fixed_records_ignore_where_splits_fall() {
    let mut harness = Harness::with_input(0, "\u{feff}a\nbcdefg");
    harness.set_split_size(4);
    assert_eq!(harness.run(&Identity::<false>(Input::Fixed(11))).unwrap().text(), "\u{feff}a\nbcdefg\n");
    fs::write(harness.path("in/data"), "abcdefghijkl").unwrap();
    assert_eq!(harness.run(&Identity::<false>(Input::Fixed(3))).unwrap().text(), "abc\ndef\nghi\njkl\n");
    let error = harness.plan(&Identity::<false>(Input::Fixed(5))).unwrap_err().to_string();
    assert!(
        error.ends_with("in/data has 12 bytes, which is not a whole number of 5-byte records"),
        "{error}"
    );
}

#[test]
fn gzip_is_read_whole_and_damage_fails_the_task() {
    let mut harness = Harness::new(2);
    harness.set_split_size(5);
    let members = [compressed(Codec::Gzip, "d\nc"), compressed(Codec::Gzip, "c\nb\na\n")].concat();
    fs::write(harness.path("in/data.GZ"), &members).unwrap();
    assert_eq!(harness.run(&SORT).unwrap().parts, [&b"a\nb\n"[..], b"cc\nd\n"]);

    fs::write(harness.path("in/data.GZ"), &members[..members.len() - 9]).unwrap();
    let error = harness.run(&CAT).unwrap_err();
    assert!(error.to_string().contains("data.GZ as gzip"), "{error}");
}

#[test]
fn unusable_input_is_refused_by_name() {
    let mut harness = Harness::with_input(1, "top\n");
    fs::create_dir(harness.path("in/inner")).unwrap();
    fs::write(harness.path("in/inner/data"), "inner\n").unwrap();
    fs::write(harness.path("_meta"), "").unwrap();
    for (input, message) in [
        ("absent", "Input path does not exist: file:/"),
        ("in/*.txt", "in/*.txt matches 0 files"),
        ("_meta", "_meta is hidden"),
        ("in", "in/inner is a folder within a folder"),
    ] {
        harness.inputs = vec![harness.path(input).display().to_string()];
        let error = harness.plan(&CAT).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    harness.config.set("mapreduce.input.fileinputformat.input.dir.recursive", true);
    assert_eq!(lines(&harness.run(&CAT).unwrap().parts[0]), [&b"inner"[..], b"top"]);
}

#[test]
fn an_empty_folder_gives_empty_parts() {
    assert_eq!(Harness::new(2).run(&SORT).unwrap().parts, [b"", b""]);
}
