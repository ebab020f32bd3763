//! Whole jobs, planned and run in this process, against a stand-in for the master and the shuffle service.

mod failures;
mod formats;
mod harness;
mod input;
mod jobs;
mod order;
mod shuffle_server;
