//! The HDFS protocols and their client.
