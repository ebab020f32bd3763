//! Hadoop's compression codecs and SequenceFile, over any reader or writer, and the unpacking of archives.
//!
//! Data that is cut short or fails its checksum is always an error, never an early end. This crate must
//! never know HDFS, a job or a split's records.

pub mod archive;
mod binary;
mod codec;
pub mod sequence;

pub use codec::{Codec, Decoder, Encoder, lzo_index};

/// The last part of a Java class name, in lower case.
pub fn simple_class_name(class: &str) -> String {
    class.trim().rsplit('.').next().unwrap_or_default().to_ascii_lowercase()
}
