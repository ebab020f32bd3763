//! Heddle against stock Hadoop's own code. Needs Java and Maven.

mod descriptors;
mod stock_clients;
mod stock_jobs;

const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");
