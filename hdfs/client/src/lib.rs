//! The HDFS protocols and a blocking client for them.
//!
//! This crate owns everything that both ends of a connection must agree on: messages, packet
//! framing, chunk checksums and block tokens. The client works against Heddle and stock Hadoop alike.
//! It must never know how a daemon stores or decides anything.

pub mod block_token;
pub mod checksum;
mod client;
mod error;
mod mode;
pub mod protocol;
mod read;
pub mod settings;
pub mod transfer;
mod write;

pub use client::{Client, CreateOptions};
pub use error::HdfsError;
pub use mode::mode_string;
pub use read::FileReader;
pub use write::{FileWriter, PACKET_BYTES};

mod generated {
    pub mod hadoop {
        pub mod hdfs {
            include!(concat!(env!("OUT_DIR"), "/hadoop.hdfs.rs"));
        }
    }
    pub mod heddle {
        pub mod hdfs {
            include!(concat!(env!("OUT_DIR"), "/heddle.hdfs.rs"));
        }
    }
}

/// Hadoop's messages.
pub use generated::hadoop::hdfs as proto;
/// Messages between Heddle's DataNodes and its NameNode.
pub use generated::heddle::hdfs as internal;
