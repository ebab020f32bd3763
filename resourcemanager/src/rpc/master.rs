//! The calls of application masters, whose token says which attempt they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_common::ids::AttemptId;
use heddle_common::ipc::{Call, RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_common::net::Address;
use heddle_yarn::protocol::master::{ALLOCATE, AWAIT_NEWS, FINISH, REGISTER};
use heddle_yarn::tokens::MasterClaim;
use heddle_yarn::{ApplicationState, proto, repeated, required};

use super::{LONG_POLL, Reply, reaches};
use crate::cluster::{Answer, Refusal, Submitter, Topic};
use crate::shell::{Fixed, Shell};

pub fn router(shell: Arc<Shell>) -> Router<Arc<Shell>> {
    Router::new(shell.clone())
        .route(&REGISTER, register)
        .route(&ALLOCATE, allocate)
        .route(&AWAIT_NEWS, await_news)
        .route(&FINISH, finish)
        .tokens(shell)
}

/// Any token that we signed gets in. Each call then checks that its attempt still runs.
impl TokenVerifier for Shell {
    fn verify(&self, identifier: &[u8]) -> Reply<TokenGrant> {
        let claim = MasterClaim::parse(identifier)?;
        Ok(TokenGrant { user: claim.attempt.to_string(), password: self.fixed.keys.master.sign(identifier) })
    }
}

fn attempt_of(call: &Call) -> Reply<AttemptId> {
    let missing = || RemoteError::access_denied(format!("this call needs a {}", MasterClaim::KIND));
    Ok(MasterClaim::parse(call.caller.token.as_deref().ok_or_else(missing)?)?.attempt)
}

async fn register(
    shell: Arc<Shell>,
    call: Call,
    request: proto::RegisterApplicationMasterRequest,
) -> Reply<proto::RegisterApplicationMasterResponse> {
    let id = attempt_of(&call)?;
    // A master that takes no calls gives an empty host or a negative port.
    let port = u16::try_from(request.rpc_port()).ok();
    let address = unless_empty(request.host).zip(port).map(|(host, port)| Address { host, port });
    Ok(shell.with(|cluster| cluster.register_master(id, address, unless_empty(request.tracking_url)))?.into())
}

async fn allocate(
    shell: Arc<Shell>,
    call: Call,
    request: proto::AllocateRequest,
) -> Reply<proto::AllocateResponse> {
    let (id, response_id) = (attempt_of(&call)?, request.response_id());
    let request = request.try_into()?;
    let (answer, submitter) = shell.with(|cluster| {
        Ok::<_, Refusal>((cluster.allocate(id, response_id, request)?, cluster.submitter(id)?.clone()))
    })?;
    Ok(signed(&shell.fixed, &answer, &submitter))
}

/// Every answer carries the token of each node that it names, so none has to be remembered as sent.
fn signed(fixed: &Fixed, answer: &Answer, submitter: &Submitter) -> proto::AllocateResponse {
    let expires_ms = fixed.token_expiry_ms();
    let containers = answer.granted.iter().map(|grant| fixed.keys.container(grant, submitter, expires_ms));
    let one_per_node = BTreeMap::from_iter(answer.granted.iter().map(|grant| (&grant.node, grant)));
    let node_tokens = one_per_node.into_values().map(|grant| proto::NmToken {
        node_id: Some(grant.node.clone().into()),
        token: Some(fixed.keys.node_token(grant, submitter)),
    });
    proto::AllocateResponse {
        response_id: Some(answer.response_id),
        allocated_containers: repeated(containers),
        completed_container_statuses: repeated(answer.completed.iter().cloned()),
        limit: Some(answer.headroom.into()),
        num_cluster_nodes: Some(answer.cluster_nodes as i32),
        nm_tokens: node_tokens.collect(),
        application_priority: Some(0.into()),
    }
}

async fn await_news(
    shell: Arc<Shell>,
    call: Call,
    request: proto::AwaitNewsRequest,
) -> Reply<proto::AwaitNewsResponse> {
    let (id, seen) = (attempt_of(&call)?, request.seen());
    let news =
        shell.wait_for(Topic::Master(id), LONG_POLL, |cluster| cluster.news_after(id, seen).transpose());
    Ok(proto::AwaitNewsResponse { seen: Some(news.await.unwrap_or(Ok(seen))?) })
}

async fn finish(
    shell: Arc<Shell>,
    call: Call,
    request: proto::FinishApplicationMasterRequest,
) -> Reply<proto::FinishApplicationMasterResponse> {
    let id = attempt_of(&call)?;
    let status = required(request.final_application_status, "final status")?;
    let tracking_url = unless_empty(request.tracking_url.clone());
    shell.with(|cluster| cluster.finish(id, status, request.diagnostics(), tracking_url))?;
    let is_stored = reaches(&shell, id.application, LONG_POLL, ApplicationState::is_final).await;
    Ok(proto::FinishApplicationMasterResponse { is_unregistered: Some(is_stored) })
}

fn unless_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
