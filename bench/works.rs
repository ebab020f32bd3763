//! The jobs that are compared, and their inputs.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use heddle_formats::Codec;
use heddle_harness::{CommandExt, LocalCluster, repository};

use crate::compare;

const MEGABYTE: usize = 1_000_000;
const SMALL_FILES: usize = 10_000;
pub const SMALL_FILES_BYTES: usize = 40 * MEGABYTE;

pub struct Work {
    /// Selects it on the command line.
    pub key: &'static str,
    pub title: String,
    pub program: Program,
    /// Of the input and of the output.
    pub codec: Option<Codec>,
    /// Makes the input, as a local file or folder.
    pub input: fn(&LocalCluster) -> PathBuf,
    pub is_small: bool,
    /// Otherwise only tuned Hadoop runs it.
    pub runs_on_defaults: bool,
    pub fingerprint: fn(&[u8]) -> blake3::Hash,
}

pub enum Program {
    /// The name of Heddle's built-in job, and of stock's example.
    Example(&'static str, &'static str),
    /// The scripts in `bench/streaming`.
    Streaming,
}

pub fn all() -> Vec<Work> {
    let count = |key, title: &str, input| Work {
        key,
        title: title.to_owned(),
        program: Program::Example("wordcount", "wordcount"),
        codec: None,
        input,
        is_small: false,
        runs_on_defaults: true,
        fingerprint: compare::word_counts,
    };
    let mut works = vec![
        Work { is_small: true, ..count("small", "Word count, 1 MB", |heddle| start_of_text(heddle, 1)) },
        count("wordcount", "Word count, 1.19 GB", |_| text()),
        Work {
            program: Program::Example("terasort", "terasort"),
            fingerprint: blake3::hash,
            ..count("sort", "Sort, 1 GB", records)
        },
        Work {
            program: Program::Streaming,
            runs_on_defaults: false,
            ..count("streaming", "Streaming word count with awk, 200 MB", streaming_input)
        },
        // Stock's plain word count would start a JVM for each file.
        Work {
            program: Program::Example("wordcount", "multifilewc"),
            runs_on_defaults: false,
            ..count("files", "Word count, 10,000 files of 4 kB", small_files)
        },
    ];
    works.extend(Codec::ALL.map(|codec| Work {
        codec: Some(codec),
        runs_on_defaults: false,
        ..count("codecs", &format!("Word count, 50 MB, {codec} in and out"), |heddle| {
            start_of_text(heddle, 50)
        })
    }));
    works
}

impl Work {
    pub fn rounds(&self) -> usize {
        if self.is_small { 5 } else { 3 }
    }

    /// The input as it is put into HDFS.
    pub fn stored_input(&self, heddle: &LocalCluster) -> PathBuf {
        let plain = (self.input)(heddle);
        let Some(codec) = self.codec else { return plain };
        let (path, mut stored) = (heddle.path(&format!("text{}", codec.suffix())), Vec::new());
        codec.compress(&fs::read(plain).expect("the input"), &mut stored).expect("room in memory");
        fs::write(&path, stored).expect("a writable folder");
        path
    }

    pub fn fingerprint_of(&self, stored: Vec<u8>) -> blake3::Hash {
        let Some(codec) = self.codec else { return (self.fingerprint)(&stored) };
        let mut output = Vec::new();
        codec
            .decoder(&stored[..])
            .and_then(|mut decoder| decoder.read_to_end(&mut output))
            .expect("whole output");
        (self.fingerprint)(&output)
    }

    /// What follows the job's name and a side's own options.
    pub fn arguments(&self, codec_class: fn(Codec) -> &'static str) -> Vec<String> {
        const COMPRESS: &str = "-Dmapreduce.output.fileoutputformat.compress";
        let compressed =
            |codec| [format!("{COMPRESS}=true"), format!("{COMPRESS}.codec={}", codec_class(codec))];
        let scripts = format!("{0}/map.awk,{0}/reduce.awk", repository().join("bench/streaming").display());
        let rest: &[&str] = match self.program {
            Program::Example(..) => &["/in", "/out"],
            Program::Streaming => &[
                "-files",
                &scripts,
                "-input",
                "/in",
                "-output",
                "/out",
                "-cmdenv",
                "LC_ALL=C",
                "-mapper",
                "awk -f map.awk",
                "-reducer",
                "awk -f reduce.awk",
            ],
        };
        self.codec.into_iter().flat_map(compressed).chain(rest.iter().map(ToString::to_string)).collect()
    }
}

fn text() -> PathBuf {
    let text = repository().join(".peers/linux-source.txt");
    if !text.exists() {
        fs::create_dir_all(repository().join(".peers")).expect("a writable checkout");
        Command::new(repository().join("bench/fetch-text")).arg(&text).stdout_bytes();
    }
    text
}

fn first_megabytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count * MEGABYTE];
    File::open(text()).and_then(|mut text| text.read_exact(&mut bytes)).expect("the text's start");
    bytes
}

fn start_of_text(heddle: &LocalCluster, megabytes: usize) -> PathBuf {
    heddle.write("text", first_megabytes(megabytes));
    heddle.path("text")
}

pub fn streaming_input(heddle: &LocalCluster) -> PathBuf {
    start_of_text(heddle, 200)
}

fn small_files(heddle: &LocalCluster) -> PathBuf {
    let bytes = first_megabytes(SMALL_FILES_BYTES / MEGABYTE);
    fs::create_dir(heddle.path("files")).expect("a new folder");
    for (index, contents) in bytes.chunks(bytes.len() / SMALL_FILES).enumerate() {
        heddle.write(&format!("files/{index:05}"), contents);
    }
    heddle.path("files")
}

fn records(heddle: &LocalCluster) -> PathBuf {
    heddle.run("yarn jar teragen 10000000 /records; hdfs dfs -cat '/records/part-*' > records; hdfs dfs -rm -r /records");
    heddle.path("records")
}
