//! One file system interface over hdfs:// and file://.
