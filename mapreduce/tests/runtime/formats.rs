//! Input and output formats, compression, and small files.

use std::fs;

use fastrand::Rng;
use heddle_fs::FileSystems;
use heddle_mapreduce::counters::{FAILED_SHUFFLES, MAP_OUTPUT_MATERIALIZED_BYTES};
use heddle_mapreduce::*;
use serde::{Deserialize, Serialize};

use crate::harness::{Harness, lines};
use crate::jobs::{CAT, SORT, WordCount};

pub fn compressed(codec: Codec, text: &str) -> Vec<u8> {
    let mut stored = Vec::new();
    codec.compress(text.as_bytes(), &mut stored).unwrap();
    stored
}

/// Writes each record with its key.
#[derive(Serialize, Deserialize)]
struct Pairs;

impl Job for Pairs {
    type Key<'a> = &'a [u8];
    type Value<'a> = &'a [u8];

    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.emit(record.key(), &record);
        Ok(())
    }
}

fn pairs_harness(format: &str) -> Harness {
    let mut harness = Harness::new(0);
    harness.config.set("mapreduce.job.inputformat.class", format);
    harness.config.set("mapreduce.output.textoutputformat.separator", "=");
    harness
}

/// Many small streams make many blocks, whose edges fall inside lines and inside their ends.
#[test]
fn every_split_size_of_bzip2_and_indexed_lzo_yields_each_record_once() {
    let mut random = Rng::with_seed(2);
    for (round, codec) in [Codec::Bzip2, Codec::Lzop].into_iter().cycle().take(12).enumerate() {
        let mut letters = std::iter::repeat_with(|| ['a', 'b', '\r', '\n'][random.usize(..4)]);
        let blocks: Vec<String> = (1..8).map(|len| letters.by_ref().take(len % 4 + 1).collect()).collect();
        let (text, delimiter) = (blocks.concat(), ["", "ab", "abb"][round % 3]);
        let mut plain = Harness::with_input(0, &text);
        plain.config.set("textinputformat.record.delimiter", delimiter);
        let expected = plain.run(&CAT).unwrap().text();

        let mut harness = Harness::new(0);
        harness.config = plain.config.clone();
        let file = harness.path(&format!("in/data{}", codec.suffix()));
        fs::write(&file, blocks.iter().flat_map(|block| compressed(codec, block)).collect::<Vec<_>>())
            .unwrap();
        if codec == Codec::Lzop {
            let files = FileSystems::new(&harness.config).unwrap();
            index_lzo(&files, &files.resolve(file.to_str().unwrap()).unwrap()).unwrap();
        }
        for size in [3, 29, 41, 97] {
            harness.set_split_size(size);
            let outcome = harness.run(&CAT).unwrap();
            assert!(outcome.parts.len() > 2, "{codec} was not split");
            assert_eq!(
                outcome.text(),
                expected,
                "{blocks:?} by {delimiter:?} as {codec} in splits of {size}"
            );
        }
    }
}

#[test]
fn each_codec_serves_for_input_map_output_and_output() {
    let text =
        "one two\ntwo\n".repeat(50) + &(0..2000).map(|word| format!("w{word:04}\n")).collect::<String>();
    let expected = Harness::with_input(3, &text).run(&WordCount).unwrap();
    for (codec, remote) in Codec::ALL.into_iter().flat_map(|codec| [(codec, false), (codec, true)]) {
        let mut harness = Harness::new(3);
        harness.remote = remote;
        fs::write(harness.path(&format!("in/data{}", codec.suffix())), compressed(codec, &text)).unwrap();
        for key in ["mapreduce.map.output.compress", "mapreduce.output.fileoutputformat.compress"] {
            harness.config.set(key, true).set(format!("{key}.codec"), codec.class());
        }
        harness.server.replies_to_damage.store(1, std::sync::atomic::Ordering::SeqCst);
        let outcome = harness.run(&WordCount).unwrap();
        assert!(
            outcome.counter(MAP_OUTPUT_MATERIALIZED_BYTES)
                < expected.counter(MAP_OUTPUT_MATERIALIZED_BYTES) / 2
        );
        assert!(outcome.counter(FAILED_SHUFFLES) <= 1 && outcome.rerun_maps == 0);

        let mut again = Harness::new(0);
        again.inputs = vec![harness.path(&format!("out/part-r-*{}", codec.suffix())).display().to_string()];
        assert!(again.run(&CAT).unwrap().text() == expected.text(), "{codec}");
    }
}

#[test]
fn a_truncated_file_fails_the_task_by_name() {
    for codec in Codec::ALL {
        let (harness, stored) = (Harness::new(0), compressed(codec, &"a line\n".repeat(100)));
        let name = format!("in/data{}", codec.suffix());
        fs::write(harness.path(&name), &stored[..stored.len() - 3]).unwrap();
        let error = harness.run(&CAT).unwrap_err().to_string();
        assert!(error.contains(&format!("{name} as {codec}")), "{error}");
    }
}

#[test]
fn key_value_text_is_cut_at_the_first_separator() {
    let mut harness = pairs_harness("org.apache.hadoop.mapred.KeyValueTextInputFormat");
    fs::write(harness.path("in/data"), "a\tb c\td\r\nalone\n\tx\n").unwrap();
    assert_eq!(harness.run(&Pairs).unwrap().text(), "a=b c\td\nalone=\n=x\n");
    harness.config.set("mapreduce.input.keyvaluelinerecordreader.key.value.separator", " ");
    assert_eq!(harness.run(&Pairs).unwrap().text(), "a\tb=c\td\nalone=\n\tx=\n");
}

#[test]
fn each_map_gets_its_number_of_lines() {
    let mut harness = Harness::with_input(0, "\u{feff}a\r\nb\r\n\n\nc\rd\r\ne");
    harness.config.set("mapreduce.job.inputformat.class", "NLineInputFormat");
    harness.config.set("mapreduce.input.lineinputformat.linespermap", 2);
    assert_eq!(harness.run(&CAT).unwrap().parts, [&b"a\nb\n"[..], b"\n\n", b"c\nd\n", b"e\n"]);
    fs::write(harness.path("in/data"), "\n\na\n").unwrap();
    harness.config.set("mapreduce.input.lineinputformat.linespermap", 1);
    assert_eq!(harness.run(&CAT).unwrap().parts, [&b"\n"[..], b"\n", b"a\n"]);
}

#[test]
fn sequence_files_are_written_and_read_back_in_splits() {
    let text: String = (0..12_000).map(|word| format!("word{word:06}\n")).collect();
    let expected = text.replace('\n', "=1\n");
    for grouping in ["none", "record", "block"] {
        let mut writer = Harness::with_input(1, &text);
        writer.config.set("mapreduce.job.outputformat.class", "SequenceFileOutputFormat");
        writer.config.set("mapreduce.job.output.value.class", "org.apache.hadoop.io.IntWritable");
        let compress = "mapreduce.output.fileoutputformat.compress";
        writer.config.set(compress, true).set(format!("{compress}.codec"), "snappy");
        writer.config.set(format!("{compress}.type"), grouping);
        let mut reader = pairs_harness("SequenceFileInputFormat");
        fs::write(reader.path("in/data"), &writer.run(&WordCount).unwrap().parts[0]).unwrap();
        reader.set_split_size(30_000);
        assert!(reader.run(&Pairs).unwrap().text() == expected, "{grouping}");
    }
    let reader = pairs_harness("SequenceFileInputFormat");
    fs::write(reader.path("in/data"), text).unwrap();
    let error = reader.run(&Pairs).unwrap_err().to_string();
    assert!(error.contains("in/data as a SequenceFile: it does not start with SEQ"), "{error}");
}

#[test]
fn small_files_share_maps_and_keep_their_own_edges() {
    let mut harness = Harness::new(2);
    for file in 0..600 {
        fs::write(harness.path(&format!("in/{file:03}")), format!("\u{feff}{file:03}")).unwrap();
    }
    assert_eq!(harness.plan(&CAT).unwrap().splits.len(), 1);
    let expected: String = (0..600).map(|file| format!("{file:03}\n")).collect();
    assert!(harness.run(&SORT).unwrap().text() == expected);
    harness.set_split_size(100 << 14);
    assert_eq!(harness.plan(&CAT).unwrap().splits.len(), 6);
}

#[test]
fn commas_separate_inputs_unless_they_are_in_a_glob_or_a_name() {
    let mut harness = Harness::new(1);
    for name in ["a", "b", "c", "d,e"] {
        fs::write(harness.path(&format!("in/{name}")), name).unwrap();
    }
    let dir = harness.path("in").display().to_string();
    harness.inputs = vec![format!("{dir}/{{a,b}}, {dir}/c,"), format!("{dir}/d,e")];
    assert_eq!(lines(&harness.run(&CAT).unwrap().parts[0]), [&b"a"[..], b"b", b"c", b"d,e"]);
}
