//! A ResourceManager and NodeManagers in this process, running shell containers.

mod applications;
mod containers;
mod harness;
mod operations;
mod proxy;
mod rest;
mod security;
