//! The settings of job planning and of tasks.

use heddle_common::Config;
use heddle_common::config::{ByteSize, Setting};
use heddle_formats::Codec;
use heddle_formats::sequence::{Grouping, Writable};

heddle_common::settings! {
    /// The number of reducers, where 0 makes a map-only job. By default it follows the input's size
    /// and the cluster's cores, and is 1 for streaming. A number that the job's driver sets wins over this one.
    pub REDUCERS: Option<u32> = "mapreduce.job.reduces", "";
    /// The least number of maps among which a streaming job divides its input, and the number with which
    /// `teragen` writes its rows.
    pub MAPS: u32 = "mapreduce.job.maps", "2";
    /// The smallest part of a file that one map reads.
    pub SPLIT_MIN_SIZE: ByteSize = "mapreduce.input.fileinputformat.split.minsize", "1";
    /// The most input that one map reads. By default that is one block.
    pub SPLIT_MAX_SIZE: Option<ByteSize> = "mapreduce.input.fileinputformat.split.maxsize", "";
    /// Whether the folders inside an input folder are read too. Otherwise they are an error.
    pub INPUT_RECURSIVE: bool = "mapreduce.input.fileinputformat.input.dir.recursive", "false";
    /// How a job that would read lines reads its input.
    pub INPUT_FORMAT: String = "mapreduce.job.inputformat.class", "TextInputFormat";
    /// What ends a record of text, in place of LF, CR and CRLF.
    pub RECORD_DELIMITER: Option<String> = "textinputformat.record.delimiter", "";
    /// The character that ends a key in `KeyValueTextInputFormat`, in place of a tab.
    pub KEY_SEPARATOR: Option<String> = "mapreduce.input.keyvaluelinerecordreader.key.value.separator", "";
    /// The lines that each map reads in `NLineInputFormat`.
    pub LINES_PER_MAP: u64 = "mapreduce.input.lineinputformat.linespermap", "1";
    /// The bytes of each record in `FixedLengthInputFormat`.
    pub RECORD_LENGTH: usize = "fixedlengthinputformat.record.length", "0";
    /// How a job writes its output, unless its driver says.
    pub OUTPUT_FORMAT: String = "mapreduce.job.outputformat.class", "TextOutputFormat";
    /// The class of the keys in `SequenceFileOutputFormat`.
    pub OUTPUT_KEY_CLASS: Writable = "mapreduce.job.output.key.class", "Text";
    /// The class of the values in `SequenceFileOutputFormat`.
    pub OUTPUT_VALUE_CLASS: Writable = "mapreduce.job.output.value.class", "Text";
    /// What stands between a key and its value in text output, in place of a tab.
    pub OUTPUT_SEPARATOR: Option<String> = "mapreduce.output.textoutputformat.separator", "";
    /// Whether a task that writes nothing leaves no part file.
    pub OUTPUT_LAZY: bool = "heddle.output.lazy", "false";
    /// Whether the output is compressed.
    pub OUTPUT_COMPRESS: bool = "mapreduce.output.fileoutputformat.compress", "false";
    /// How the output is compressed.
    pub OUTPUT_CODEC: Codec = "mapreduce.output.fileoutputformat.compress.codec", "deflate";
    /// What a compressed SequenceFile compresses as one piece: `RECORD`, `BLOCK` or `NONE`.
    pub OUTPUT_GROUPING: Grouping = "mapreduce.output.fileoutputformat.compress.type", "RECORD";
    /// Side files, each a path or `PATH#NAME`. Unlike after `-files`, a plain path is on `fs.defaultFS`.
    pub CACHE_FILES: Vec<String> = "mapreduce.job.cache.files", "";
    /// Likewise for archives, which tasks see unpacked.
    pub CACHE_ARCHIVES: Vec<String> = "mapreduce.job.cache.archives", "";
    /// Whether map output is compressed for the shuffle.
    pub MAP_OUTPUT_COMPRESS: bool = "mapreduce.map.output.compress", "false";
    /// How map output is compressed.
    pub MAP_OUTPUT_CODEC: Codec = "mapreduce.map.output.compress.codec", "lz4";
}

/// A separator is often white space, which other settings lose. The bytes are never empty.
pub(crate) fn untrimmed<'a>(config: &'a Config, setting: &Setting<Option<String>>) -> Option<&'a [u8]> {
    config
        .iter()
        .find(|&(key, value)| key == setting.key && !value.is_empty())
        .map(|(_, value)| value.as_bytes())
}
