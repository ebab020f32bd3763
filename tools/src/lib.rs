//! The file shell and the built-in jobs.
