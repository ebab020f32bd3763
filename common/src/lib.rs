//! Configuration, ids, topology, Hadoop IPC and tokens.
