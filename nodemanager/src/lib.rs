//! The NodeManager: it fetches containers' files, runs their processes, keeps their logs and serves
//! their map output.
//!
//! It believes only what the ResourceManager has signed. It must never know how containers are
//! scheduled, nor what they compute.

mod account;
mod cache;
mod container;
mod daemon;
mod error;
mod health;
mod layout;
pub mod logs;
mod node;
mod process;
mod rpc;
mod script;
pub mod settings;
pub mod shuffle;
mod tracker;
mod web;

pub use daemon::{NodeManager, host_resource};
pub use error::{FileError, NodeManagerError};
