//! The DataNode: checksummed blocks and the replication pipeline.
