//! Between the namespace's types and Hadoop's messages.

use heddle_common::security::Token;
use heddle_common::{Config, ConfigError, clock};
use heddle_hdfs_client::block_token::{self, Access};
use heddle_hdfs_client::checksum::ChunkChecksum;
use heddle_hdfs_client::proto::hdfs_file_status::FileType;
use heddle_hdfs_client::{proto, settings};

use crate::blocks::{BlockRef, Located, Node, NodeIdentity};
use crate::namespace::{Layout, Status};
use crate::storage::Cluster;

const TOKEN_LIFE_MS: u64 = 10 * 60 * 60 * 1000;

/// What the tokens of a reply allow, and to whom. Listings have none, since they skip the check on each file.
pub type Grant<'a> = Option<(&'a str, Access)>;

pub fn block_ref(block: &proto::ExtendedBlock) -> BlockRef {
    BlockRef { id: block.block_id, stamp: block.generation_stamp, length: block.num_bytes() }
}

pub fn status(cluster: &Cluster, status: Status) -> proto::HdfsFileStatus {
    proto::HdfsFileStatus {
        file_type: if status.is_dir { FileType::IsDir } else { FileType::IsFile }.into(),
        path: status.name,
        length: status.length,
        permission: proto::FsPermission { perm: status.mode.into() },
        owner: status.ownership.user,
        group: status.ownership.group,
        modification_time: status.modified_ms,
        // Reads are not journalled.
        access_time: if status.is_dir { 0 } else { status.modified_ms },
        block_replication: Some(status.replication.into()),
        blocksize: Some(status.block_size),
        locations: status.layout.map(|layout| located_blocks(cluster, layout, None)),
        file_id: Some(status.id),
        children_num: Some(status.children as i32),
    }
}

pub fn located_blocks(cluster: &Cluster, layout: Layout, grant: Grant<'_>) -> proto::LocatedBlocks {
    proto::LocatedBlocks {
        file_length: layout.length,
        blocks: layout.blocks.iter().map(|block| located_block(cluster, block, grant)).collect(),
        under_construction: layout.is_open,
        last_block: layout.last.map(|block| located_block(cluster, &block, grant)),
        is_last_block_complete: layout.is_last_finished,
    }
}

pub fn located_block(cluster: &Cluster, located: &Located, grant: Grant<'_>) -> proto::LocatedBlock {
    let Located { block, offset, nodes } = located;
    let block = proto::ExtendedBlock {
        pool_id: cluster.pool_id.clone(),
        block_id: block.id,
        generation_stamp: block.stamp,
        num_bytes: Some(block.length),
    };
    let block_token = grant.map_or_else(Token::default, |(user, access)| {
        block_token::issue(&cluster.block_token_key, user, &block, access, clock::now_ms() + TOKEN_LIFE_MS)
    });
    proto::LocatedBlock {
        b: block,
        offset: *offset,
        locs: nodes.iter().map(|node| datanode(node)).collect(),
        corrupt: false,
        block_token,
        is_cached: vec![false; nodes.len()],
        storage_types: vec![proto::StorageType::Disk.into(); nodes.len()],
        storage_ids: nodes.iter().map(|node| format!("DS-{}", node.uuid)).collect(),
    }
}

fn datanode(node: &NodeIdentity) -> proto::DatanodeInfo {
    let id = proto::DatanodeId {
        ip_addr: node.place.ip.to_string(),
        host_name: node.host.clone(),
        datanode_uuid: node.uuid.clone(),
        xfer_port: node.port.into(),
        info_port: 0,
        ipc_port: 0,
    };
    proto::DatanodeInfo { id, location: Some(node.place.rack.to_string()), ..Default::default() }
}

pub fn datanode_with_usage(node: &Node) -> proto::DatanodeInfo {
    proto::DatanodeInfo {
        capacity: Some(node.usage.capacity_bytes),
        dfs_used: Some(node.usage.used_bytes),
        remaining: Some(node.usage.remaining_bytes),
        last_update: Some(node.last_contact.wall_ms),
        ..datanode(&node.identity)
    }
}

pub fn server_defaults(config: &Config) -> Result<proto::FsServerDefaults, ConfigError> {
    let checksum = ChunkChecksum::DEFAULT.to_proto();
    Ok(proto::FsServerDefaults {
        block_size: config.get(&settings::BLOCK_SIZE)?.0,
        bytes_per_checksum: checksum.bytes_per_checksum,
        write_packet_size: 64 << 10,
        replication: config.get(&settings::REPLICATION)?.into(),
        file_buffer_size: 4 << 10,
        checksum_type: Some(checksum.r#type),
    })
}
