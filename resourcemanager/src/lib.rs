//! The ResourceManager: applications, nodes and scheduling.
