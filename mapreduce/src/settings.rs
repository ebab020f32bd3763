//! The settings of job planning and of tasks.

use heddle_common::config::ByteSize;

heddle_common::settings! {
    /// The number of reducers, where 0 makes a map-only job. By default it follows the input's size
    /// and the cluster's cores. A number that the job's driver sets wins over this one.
    pub REDUCERS: Option<u32> = "mapreduce.job.reduces", "";
    /// The smallest part of a file that one map reads.
    pub SPLIT_MIN_SIZE: ByteSize = "mapreduce.input.fileinputformat.split.minsize", "1";
    /// The largest part of a file that one map reads. By default a map reads at most one block.
    pub SPLIT_MAX_SIZE: Option<ByteSize> = "mapreduce.input.fileinputformat.split.maxsize", "";
    /// Whether the folders inside an input folder are read too. Otherwise they are an error.
    pub INPUT_RECURSIVE: bool = "mapreduce.input.fileinputformat.input.dir.recursive", "false";
    /// What ends a record of text, in place of LF, CR and CRLF.
    pub RECORD_DELIMITER: Option<String> = "textinputformat.record.delimiter", "";
}
