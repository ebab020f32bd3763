//! HDFS as a whole: a NameNode and DataNodes in this process, driven by the client and the shell.

mod cluster;
mod datanodes;
mod files;
mod shell;
