//! The MapReduce application master.
