//! The NodeManager: localization, containers, logs and the shuffle service.

pub mod shuffle;
