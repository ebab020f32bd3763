//! The YARN protocols and their clients.
