//! The ResourceManager: it accepts applications, tracks nodes and grants containers.
//!
//! `cluster` and the scheduler make every decision and know no socket, clock, disk or protobuf. `shell`
//! feeds them events and carries out their effects. This crate must never know what an application
//! computes, nor how a node runs a container.

mod cluster;
mod contender;
mod daemon;
mod keys;
mod launcher;
mod proxy;
mod refresh;
mod requests;
mod rest;
mod rpc;
mod seat;
mod service;
pub mod settings;
mod shell;
mod store;

pub use daemon::{ResourceManager, ResourceManagerError};
pub use store::StoreError;
