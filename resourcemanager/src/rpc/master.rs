//! The calls of application masters, whose token says which attempt they are.

use std::sync::Arc;

use heddle_common::ids::AttemptId;
use heddle_common::ipc::{Call, Encoded, RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_yarn::protocol::master::{ALLOCATE, AWAIT_NEWS, FINISH, REGISTER};
use heddle_yarn::tokens::MasterClaim;
use heddle_yarn::{ContainerStatus, endpoint, proto, repeated, required};

use super::{LONG_POLL, Reply};
use crate::cluster::{Answer, Cluster, Exit, Submitter, Topic};
use crate::shell::{Fixed, Shell};

pub fn router(shell: Arc<Shell>) -> Router<Arc<Shell>> {
    Router::new(shell.clone())
        .route(&REGISTER, register)
        .route(&ALLOCATE.encoded(), allocate)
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
    let address = endpoint(request.host(), request.rpc_port());
    Ok(shell.with(|cluster| cluster.register_master(id, address, unless_empty(request.tracking_url)))?.into())
}

async fn allocate(shell: Arc<Shell>, call: Call, request: proto::AllocateRequest) -> Reply<Encoded> {
    let (id, response_id) = (attempt_of(&call)?, request.response_id());
    let request = request.try_into()?;
    let (answer, terms) = shell.with(|cluster| cluster.allocate(id, response_id, &request))?;
    Ok(signed(&shell.fixed, id, &answer, &terms.submitter))
}

/// Runs outside the lock, so masters' tokens are signed in parallel.
fn signed(fixed: &Fixed, id: AttemptId, answer: &Answer, submitter: &Submitter) -> Encoded {
    let (news, expires_ms) = (&answer.news, fixed.token_expiry_ms());
    let (mut reply, mut part) = (Encoded::default(), proto::AllocateResponse::default());
    for grant in &news.granted {
        part.allocated_containers.push(fixed.keys.container(grant, submitter, expires_ms).into());
        reply.append(&part);
        part.allocated_containers.clear();
    }
    for Exit { id, status, diagnostics } in &news.completed {
        part.completed_container_statuses
            .push(ContainerStatus::complete(*id, *status, &**diagnostics).into());
        reply.append(&part);
        part.completed_container_statuses.clear();
    }
    let node_tokens = news.new_sites.iter().map(|site| proto::NmToken {
        node_id: Some(site.id.clone().into()),
        token: Some(fixed.keys.node_token(id, site, submitter)),
    });
    let warned =
        answer.warned.iter().map(|&container| proto::PreemptionContainer { id: Some(container.into()) });
    let contract = Some(proto::PreemptionContract { container: warned.collect() });
    reply.append(&proto::AllocateResponse {
        response_id: Some(answer.response_id),
        limit: Some(answer.headroom.into()),
        updated_nodes: repeated(news.updated_nodes.values().cloned()),
        num_cluster_nodes: Some(answer.cluster_nodes as i32),
        preempt: (!answer.warned.is_empty())
            .then_some(proto::PreemptionMessage { strict_contract: None, contract }),
        nm_tokens: node_tokens.collect(),
        application_priority: Some(answer.priority.into()),
        ..part
    });
    reply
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
    let is_stored = |cluster: &Cluster| cluster.is_stored(id.application).then_some(());
    let is_stored = shell.wait_for(Topic::Application(id.application), LONG_POLL, is_stored).await.is_some();
    Ok(proto::FinishApplicationMasterResponse { is_unregistered: Some(is_stored) })
}

fn unless_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
