//! The settings of streaming jobs. A `<stage>` is `map` or `reduce`, and a combiner follows `reduce`.

use heddle_common::{Config, ConfigError};

heddle_common::settings! {
    /// How a script reads: `text`, `keyonlytext` or `rawbytes`.
    pub INPUT_PROTOCOL: String = "stream.<stage>.input", "text";
    /// How a script writes, with the same choices.
    pub OUTPUT_PROTOCOL: String = "stream.<stage>.output", "text";
    /// What stands between the key and the value in a script's input, in place of a tab.
    pub INPUT_SEPARATOR: Option<String> = "stream.<stage>.input.field.separator", "";
    /// What separates the fields of a script's output, in place of a tab.
    pub OUTPUT_SEPARATOR: Option<String> = "stream.<stage>.output.field.separator", "";
    /// How many fields of a script's output make up the key.
    pub KEY_FIELDS: usize = "stream.num.<stage>.output.key.fields", "1";
    /// Whether a mapper gets values alone. By default that is so for `TextInputFormat` only.
    pub IGNORES_KEY: Option<bool> = "stream.map.input.ignoreKey", "";
    /// Whether a script's exit code can fail its task.
    pub EXIT_CODE_MATTERS: bool = "stream.non.zero.exit.is.failure", "true";
    /// What begins a line of a script's standard error that sets a counter or the status.
    pub REPORTER_PREFIX: String = "stream.stderr.reporter.prefix", "reporter:";
    /// The most characters of a setting that a script's environment gets. -1 means as many as Linux allows.
    pub TRUNCATE_LIMIT: i64 = "stream.jobconf.truncate.limit", "-1";
    /// More variables for scripts, as `NAME=VALUE` between spaces.
    pub ADDED_ENVIRONMENT: String = "stream.addenvironment", "";
    /// More variables for one stage's scripts, as `NAME=VALUE` between commas. A value may use `$NAME`.
    pub STAGE_ENVIRONMENT: Vec<String> = "mapreduce.<stage>.env", "";
    /// The same for both stages, where a stage has none of its own.
    pub TASK_ENVIRONMENT: Vec<String> = "mapred.child.env", "";
    /// `HashPartitioner` or `KeyFieldBasedPartitioner`.
    pub PARTITIONER: String = "mapred.partitioner.class", "HashPartitioner";
    /// The parts of a key that `KeyFieldBasedPartitioner` hashes, such as `-k1,2`.
    pub PARTITIONER_OPTIONS: String = "mapreduce.partition.keypartitioner.options", "";
    /// An older way to say `-k1,N` to `KeyFieldBasedPartitioner`, which wins over the newer.
    pub PARTITION_FIELDS: Option<usize> = "num.key.fields.for.partition", "";
    /// `KeyFieldBasedComparator`, to sort keys by something other than their bytes.
    pub COMPARATOR: Option<String> = "mapreduce.job.output.key.comparator.class", "";
    /// The parts of a key by which `KeyFieldBasedComparator` sorts, such as `-k1,1 -k2,2nr`.
    pub COMPARATOR_OPTIONS: String = "mapreduce.partition.keycomparator.options", "";
    /// What separates the fields within a key, in place of a tab.
    pub KEY_FIELD_SEPARATOR: Option<String> = "mapreduce.map.output.key.field.separator", "";
    /// What separates the fields for `FieldSelectionMapReduce`, in place of a tab.
    pub SELECTION_SEPARATOR: Option<String> = "mapreduce.fieldsel.data.field.separator", "";
    /// The fields, from 0, that `FieldSelectionMapReduce` makes the key and the value, such as `2,0:3-5,7-`.
    pub SELECTION: String = "mapreduce.fieldsel.<stage>.output.key.value.fields.spec", "0-:";
    /// Whether `-background` returns before the job ends. `heddle run` turns this off.
    pub MAY_DETACH: bool = "heddle.streaming.may-detach", "true";
}

pub(super) const MAP: &str = "map";
pub(super) const REDUCE: &str = "reduce";

/// A separator is often white space, which other settings lose. The bytes are never empty.
pub(super) fn separator(config: &Config, key: &str) -> Result<Vec<u8>, ConfigError> {
    Ok(config.lookup(key)?.filter(|text| !text.is_empty()).map_or_else(|| b"\t".to_vec(), String::into_bytes))
}
