//! Drives the schedulers through their public interface, with a simulated clock.

mod files;
mod invariants;
mod scenarios;
mod simulation;
mod world;
