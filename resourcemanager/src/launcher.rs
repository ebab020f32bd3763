//! Starts application masters.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::describe;
use heddle_common::ids::ApplicationId;
use heddle_common::ipc::CallError;
use heddle_common::security::Credentials;
use heddle_yarn::tokens::MasterClaim;
use heddle_yarn::{LaunchContext, NodeClient, YarnError};

use crate::cluster::{Cluster, Grant, Terms, Topic};
use crate::shell::{Fixed, Shell};

const LEASE_POLL: Duration = Duration::from_millis(20);

/// Asks the grant's node to run the master, and tells the cluster if it will not.
pub async fn launch(shell: Arc<Shell>, grant: Grant, terms: Arc<Terms>) {
    if shell.fixed.has_rivals && !is_known_to_successors(&shell, grant.id.attempt.application).await {
        return;
    }
    heddle_common::blocking(move || start(&shell, &grant, &terms)).await;
}

/// A successor that did not know of a master would start another. So this waits until the master's container is
/// stored and the lease is held, and is false if the lease ends first.
async fn is_known_to_successors(shell: &Arc<Shell>, id: ApplicationId) -> bool {
    let (lease, is_stored) = (&shell.fixed.lease, |cluster: &Cluster| cluster.is_stored(id).then_some(()));
    while !lease.is_revoked() {
        match shell.wait_for(Topic::Application(id), LEASE_POLL, is_stored).await {
            Some(()) if lease.is_held() => return true,
            Some(()) => tokio::time::sleep(LEASE_POLL).await,
            None => {}
        }
    }
    false
}

fn start(shell: &Arc<Shell>, grant: &Grant, terms: &Terms) {
    let fixed = &shell.fixed;
    let nodes = NodeClient::new(fixed.dialer.clone());
    nodes.add_token(
        grant.site.id.clone(),
        fixed.keys.node_token(grant.id.attempt, &grant.site, &terms.submitter),
    );
    let container = fixed.keys.container(grant, &terms.submitter, fixed.token_expiry_ms());
    if let Err(error) = nodes.start(&container, master_context(fixed, grant, terms)) {
        let is_node_down = matches!(&error, YarnError::Call(CallError::Connect { source, .. })
            if source.kind() == io::ErrorKind::ConnectionRefused);
        let reason = describe(&error);
        tracing::warn!(id = %grant.id, reason, "cannot launch a master");
        shell.with(|cluster| cluster.launch_failed(grant.id, is_node_down, &reason));
    }
}

/// The submitter's launch context, with the master's token and the variables that stock masters need.
fn master_context(fixed: &Fixed, grant: &Grant, terms: &Terms) -> LaunchContext {
    let mut context = terms.submission.master.clone();
    let mut credentials = Credentials::decode(&context.tokens).expect("checked at submission");
    // A job that is submitted from inside another's master passes on that master's token.
    credentials.tokens.retain(|_, token| token.kind != MasterClaim::KIND);
    let token = MasterClaim { attempt: grant.id.attempt }.sign(&fixed.keys.master);
    credentials.tokens.insert(MasterClaim::KIND.to_owned(), token);
    context.tokens = credentials.encode();
    context.environment.extend([
        ("APP_SUBMIT_TIME_ENV".to_owned(), terms.start_ms.to_string()),
        ("APPLICATION_WEB_PROXY_BASE".to_owned(), format!("/proxy/{}", terms.submission.id)),
    ]);
    context
}
