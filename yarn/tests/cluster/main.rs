//! A ResourceManager and NodeManagers in this process, running shell containers.

mod applications;
mod containers;
mod harness;
mod rest;
mod security;
