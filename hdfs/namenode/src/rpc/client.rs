//! Hadoop's ClientProtocol.

use heddle_common::ipc::{Call, Router};
use heddle_hdfs_client::block_token::Access;
use heddle_hdfs_client::proto::*;
use heddle_hdfs_client::protocol::*;

use super::{Result, Shared, wire};
use crate::blocks::Node;
use crate::namespace::{NewFile, Path, Writer};

pub fn routes(router: Router<Shared>, server_defaults: FsServerDefaults) -> Router<Shared> {
    router
        .route(&GET_SERVER_DEFAULTS, move |_, _, _| async move {
            Ok(GetServerDefaultsResponse { server_defaults })
        })
        .route(&GET_FILE_INFO, get_file_info)
        .route(&GET_LISTING, get_listing)
        .route(&GET_BLOCK_LOCATIONS, get_block_locations)
        .route(&REPORT_BAD_BLOCKS, report_bad_blocks)
        .route(&CREATE, create)
        .route(&ADD_BLOCK, add_block)
        .route(&ABANDON_BLOCK, abandon_block)
        .route(&COMPLETE, complete)
        .route(&RENEW_LEASE, renew_lease)
        .route(&MKDIRS, mkdirs)
        .route(&RENAME, rename)
        .route(&RENAME2, rename2)
        .route(&DELETE, delete)
        .route(&SET_PERMISSION, set_permission)
        .route(&SET_OWNER, set_owner)
        .route(&SET_SAFE_MODE, set_safe_mode)
        .route(&GET_DATANODE_REPORT, get_datanode_report)
}

async fn get_file_info(service: Shared, call: Call, ask: GetFileInfoRequest) -> Result<GetFileInfoResponse> {
    let path = Path::parse(&ask.src)?;
    let status = service.answer(&call, |namespace, request| namespace.status(request, &path)).await?;
    Ok(GetFileInfoResponse { fs: status.map(|status| wire::status(&service.cluster, status)) })
}

async fn get_listing(service: Shared, call: Call, ask: GetListingRequest) -> Result<GetListingResponse> {
    let path = Path::parse(&ask.src)?;
    let reader = if ask.need_location { Some(service.callers.place_of(&call.caller).await) } else { None };
    let page = service.answer(&call, |namespace, request| {
        namespace.list(request, &path, &ask.start_after, reader.as_ref())
    });
    let dir_list = page.await?.map(|page| DirectoryListing {
        partial_listing: page
            .entries
            .into_iter()
            .map(|status| wire::status(&service.cluster, status))
            .collect(),
        remaining_entries: page.remaining as u32,
    });
    Ok(GetListingResponse { dir_list })
}

async fn get_block_locations(
    service: Shared,
    call: Call,
    ask: GetBlockLocationsRequest,
) -> Result<GetBlockLocationsResponse> {
    let (path, range) = (Path::parse(&ask.src)?, ask.offset..ask.offset.saturating_add(ask.length));
    let reader = service.callers.place_of(&call.caller).await;
    let layout =
        service.answer(&call, |namespace, request| namespace.locate(request, &path, range, &reader)).await?;
    let grant = Some((call.caller.user.as_str(), Access::Read));
    Ok(GetBlockLocationsResponse { locations: Some(wire::located_blocks(&service.cluster, layout, grant)) })
}

async fn report_bad_blocks(
    service: Shared,
    call: Call,
    ask: ReportBadBlocksRequest,
) -> Result<ReportBadBlocksResponse> {
    for LocatedBlock { b: block, locs, .. } in &ask.blocks {
        for node in locs {
            tracing::warn!(%block, node = %node.transfer_address(), reader = call.caller.user, "corrupt replica");
            service.run(|namespace, _| {
                namespace.blocks.report_corrupt(wire::block_ref(block), &node.id.datanode_uuid)
            });
        }
    }
    Ok(ReportBadBlocksResponse {})
}

async fn create(service: Shared, call: Call, ask: CreateRequest) -> Result<CreateResponse> {
    let path = Path::parse(&ask.src)?;
    let new = NewFile {
        holder: &ask.client_name,
        mode: ask.masked.perm as u16,
        replication: ask.replication,
        block_size: ask.block_size,
        overwrite: ask.create_flag & CreateFlag::Overwrite as u32 != 0,
        create_parents: ask.create_parent,
    };
    let status = service.answer(&call, |namespace, request| namespace.create(request, &path, &new)).await?;
    Ok(CreateResponse { fs: Some(wire::status(&service.cluster, status)) })
}

/// Old clients send a file id of zero.
fn writer<'a>(path: &'a str, file_id: Option<u64>, holder: &'a str) -> Writer<'a> {
    Writer { path, file_id: file_id.filter(|id| *id != 0), holder }
}

async fn add_block(service: Shared, call: Call, ask: AddBlockRequest) -> Result<AddBlockResponse> {
    let (writer, previous) =
        (writer(&ask.src, ask.file_id, &ask.client_name), ask.previous.as_ref().map(wire::block_ref));
    let excluded: Vec<&str> = ask.exclude_nodes.iter().map(|node| node.id.datanode_uuid.as_str()).collect();
    let place = service.callers.place_of(&call.caller).await;
    let block = service.answer(&call, |namespace, request| {
        namespace.add_block(request, &writer, previous, &place, &excluded)
    });
    let grant = Some((call.caller.user.as_str(), Access::Write));
    Ok(AddBlockResponse { block: wire::located_block(&service.cluster, &block.await?, grant) })
}

async fn abandon_block(
    service: Shared,
    call: Call,
    ask: AbandonBlockRequest,
) -> Result<AbandonBlockResponse> {
    let (writer, block) = (writer(&ask.src, ask.file_id, &ask.holder), wire::block_ref(&ask.b));
    service.answer(&call, |namespace, request| namespace.abandon_block(request, &writer, block)).await?;
    Ok(AbandonBlockResponse {})
}

async fn complete(service: Shared, call: Call, ask: CompleteRequest) -> Result<CompleteResponse> {
    let (writer, last) =
        (writer(&ask.src, ask.file_id, &ask.client_name), ask.last.as_ref().map(wire::block_ref));
    let result =
        service.answer(&call, |namespace, request| namespace.complete(request, &writer, last)).await?;
    Ok(CompleteResponse { result })
}

async fn renew_lease(service: Shared, _: Call, ask: RenewLeaseRequest) -> Result<RenewLeaseResponse> {
    service.run(|namespace, now| namespace.leases.renew(&ask.client_name, now));
    Ok(RenewLeaseResponse {})
}

async fn mkdirs(service: Shared, call: Call, ask: MkdirsRequest) -> Result<MkdirsResponse> {
    let (path, mode) = (Path::parse(&ask.src)?, ask.masked.perm as u16);
    service
        .answer(&call, |namespace, request| namespace.mkdirs(request, &path, mode, ask.create_parent))
        .await?;
    Ok(MkdirsResponse { result: true })
}

async fn rename(service: Shared, call: Call, ask: RenameRequest) -> Result<RenameResponse> {
    let (from, to) = (Path::parse(&ask.src)?, Path::parse(&ask.dst)?);
    let result =
        service.answer(&call, |namespace, request| namespace.rename_into(request, &from, &to)).await?;
    Ok(RenameResponse { result })
}

async fn rename2(service: Shared, call: Call, ask: Rename2Request) -> Result<Rename2Response> {
    let (from, to) = (Path::parse(&ask.src)?, Path::parse(&ask.dst)?);
    service
        .answer(&call, |namespace, request| namespace.rename(request, &from, &to, ask.overwrite_dest))
        .await?;
    Ok(Rename2Response {})
}

async fn delete(service: Shared, call: Call, ask: DeleteRequest) -> Result<DeleteResponse> {
    let path = Path::parse(&ask.src)?;
    let result =
        service.answer(&call, |namespace, request| namespace.delete(request, &path, ask.recursive)).await?;
    Ok(DeleteResponse { result })
}

async fn set_permission(
    service: Shared,
    call: Call,
    ask: SetPermissionRequest,
) -> Result<SetPermissionResponse> {
    let (path, mode) = (Path::parse(&ask.src)?, ask.permission.perm as u16);
    service.answer(&call, |namespace, request| namespace.set_mode(request, &path, mode)).await?;
    Ok(SetPermissionResponse {})
}

async fn set_owner(service: Shared, call: Call, ask: SetOwnerRequest) -> Result<SetOwnerResponse> {
    let (path, user, group) = (Path::parse(&ask.src)?, ask.username.as_deref(), ask.groupname.as_deref());
    service.answer(&call, |namespace, request| namespace.set_ownership(request, &path, user, group)).await?;
    Ok(SetOwnerResponse {})
}

async fn set_safe_mode(service: Shared, call: Call, ask: SetSafeModeRequest) -> Result<SetSafeModeResponse> {
    let result = service.answer(&call, |namespace, request| {
        match ask.action() {
            SafeModeAction::SafemodeGet => {}
            action => namespace.set_safe_mode(request.user, action == SafeModeAction::SafemodeEnter)?,
        }
        Ok(namespace.in_safe_mode())
    });
    Ok(SetSafeModeResponse { result: result.await? })
}

async fn get_datanode_report(
    service: Shared,
    _: Call,
    ask: GetDatanodeReportRequest,
) -> Result<GetDatanodeReportResponse> {
    let is_wanted = |node: &&Node| match ask.r#type() {
        DatanodeReportType::All => true,
        DatanodeReportType::Live => node.is_live,
        DatanodeReportType::Dead => !node.is_live,
        _ => false,
    };
    let (di, _) = service.run(|namespace, _| {
        namespace
            .blocks
            .nodes
            .iter()
            .map(|(_, node)| node)
            .filter(is_wanted)
            .map(wire::datanode_with_usage)
            .collect()
    });
    Ok(GetDatanodeReportResponse { di })
}
