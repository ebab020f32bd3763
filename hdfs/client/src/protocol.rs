//! The NameNode's methods and the exceptions that clients tell apart.

use std::fmt;

use heddle_common::net::Address;

use crate::proto;

heddle_common::rpc_methods! { "org.apache.hadoop.hdfs.protocol.ClientProtocol";
    pub GET_FILE_INFO = "getFileInfo": proto::GetFileInfoRequest => proto::GetFileInfoResponse;
    pub GET_LISTING = "getListing": proto::GetListingRequest => proto::GetListingResponse;
    pub GET_BLOCK_LOCATIONS = "getBlockLocations":
        proto::GetBlockLocationsRequest => proto::GetBlockLocationsResponse;
    pub REPORT_BAD_BLOCKS = "reportBadBlocks": proto::ReportBadBlocksRequest => proto::ReportBadBlocksResponse;
    pub GET_SERVER_DEFAULTS = "getServerDefaults":
        proto::GetServerDefaultsRequest => proto::GetServerDefaultsResponse;
    pub CREATE = "create": proto::CreateRequest => proto::CreateResponse;
    pub ADD_BLOCK = "addBlock": proto::AddBlockRequest => proto::AddBlockResponse;
    pub ABANDON_BLOCK = "abandonBlock": proto::AbandonBlockRequest => proto::AbandonBlockResponse;
    pub COMPLETE = "complete": proto::CompleteRequest => proto::CompleteResponse;
    pub RENEW_LEASE = "renewLease": proto::RenewLeaseRequest => proto::RenewLeaseResponse;
    pub MKDIRS = "mkdirs": proto::MkdirsRequest => proto::MkdirsResponse;
    pub RENAME = "rename": proto::RenameRequest => proto::RenameResponse;
    pub RENAME2 = "rename2": proto::Rename2Request => proto::Rename2Response;
    pub DELETE = "delete": proto::DeleteRequest => proto::DeleteResponse;
    pub SET_PERMISSION = "setPermission": proto::SetPermissionRequest => proto::SetPermissionResponse;
    pub SET_OWNER = "setOwner": proto::SetOwnerRequest => proto::SetOwnerResponse;
    pub SET_SAFE_MODE = "setSafeMode": proto::SetSafeModeRequest => proto::SetSafeModeResponse;
    pub GET_DATANODE_REPORT = "getDatanodeReport":
        proto::GetDatanodeReportRequest => proto::GetDatanodeReportResponse;
}

/// What a DataNode asks of the NameNode, in the order it does so.
pub mod datanode {
    use crate::internal;

    heddle_common::rpc_methods! { "heddle.hdfs.DatanodeProtocol";
        pub HANDSHAKE = "handshake": internal::HandshakeRequest => internal::HandshakeResponse;
        pub REGISTER = "register": internal::RegisterRequest => internal::RegisterResponse;
        pub HEARTBEAT = "heartbeat": internal::HeartbeatRequest => internal::HeartbeatResponse;
        pub REPLICA_RECEIVED = "replicaReceived":
            internal::ReplicaReceivedRequest => internal::ReplicaReceivedResponse;
    }
}

/// Java class names, which clients match exactly.
pub mod exception {
    pub const IO: &str = "java.io.IOException";
    pub const NOT_FOUND: &str = "java.io.FileNotFoundException";
    pub const ALREADY_EXISTS: &str = "org.apache.hadoop.fs.FileAlreadyExistsException";
    pub const PARENT_NOT_DIRECTORY: &str = "org.apache.hadoop.fs.ParentNotDirectoryException";
    pub const NOT_EMPTY: &str = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException";
    pub const INVALID_PATH: &str = "org.apache.hadoop.fs.InvalidPathException";
    pub const ALREADY_BEING_CREATED: &str = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException";
    pub const SAFE_MODE: &str = "org.apache.hadoop.hdfs.server.namenode.SafeModeException";
    pub const NOT_REPLICATED_YET: &str = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException";
    pub const LEASE_EXPIRED: &str = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException";
}

impl proto::DatanodeInfo {
    /// Where the node takes block transfers.
    pub fn transfer_address(&self) -> Address {
        Address { host: self.id.ip_addr.clone(), port: self.id.xfer_port as u16 }
    }
}

impl proto::HdfsFileStatus {
    pub fn is_dir(&self) -> bool {
        self.file_type() == proto::hdfs_file_status::FileType::IsDir
    }
}

impl proto::LocatedBlock {
    /// The header that names this block, and the right to it, in a request to a DataNode.
    pub fn operation_header(&self, client_name: &str) -> proto::ClientOperationHeader {
        proto::ClientOperationHeader {
            base_header: proto::BaseHeader { block: self.b.clone(), token: Some(self.block_token.clone()) },
            client_name: client_name.to_owned(),
        }
    }
}

impl fmt::Display for proto::ExtendedBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blk_{}_{}", self.block_id, self.generation_stamp)
    }
}
