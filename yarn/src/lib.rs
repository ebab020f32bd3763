//! YARN's records, protocols and tokens, and blocking clients for submitters and application masters.
//!
//! The clients make stock Hadoop's calls, so they work against a stock cluster too. This crate must
//! never know how containers are scheduled or launched, nor any file system.

mod client;
mod environment;
mod error;
pub mod ha;
pub mod protocol;
mod records;
pub mod settings;
pub mod shuffle;
pub mod tokens;

pub use client::{AdminClient, MasterClient, NewApplication, NodeClient, Started, YarnClient};
pub use environment::ContainerEnvironment;
pub use error::YarnError;
pub use records::*;

/// The release whose protocols and commands Heddle follows. Tools pick their flags by this number.
pub const HADOOP_VERSION: &str = "3.5.0";

/// The name under which NodeManagers offer the shuffle service.
pub const SHUFFLE_SERVICE: &str = "mapreduce_shuffle";

/// The messages on the wire.
pub mod proto {
    pub use self::packages::hadoop::yarn::*;
    pub use self::packages::heddle::yarn::*;

    mod packages {
        include!(concat!(env!("OUT_DIR"), "/packages.rs"));
    }
}
