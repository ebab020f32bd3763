//! What submitters and administrators ask for, whether by RPC or by REST.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::blocking;
use heddle_common::ids::ApplicationId;
use heddle_common::security::{Caller, Credentials, groups_of};
use heddle_scheduler::{Acl, User};
use heddle_yarn::{ApplicationSubmission, InvalidRecord};

use crate::cluster::{Actor, Cluster, Refusal, Submitter, Topic};
use crate::shell::Shell;
use crate::store::{LONGEST_SUBMISSION, stored_length};

/// How long a change waits for the disk before its caller is told to try again.
const STORE_PATIENCE: Duration = Duration::from_secs(45);
/// How long a kill waits for nodes to confirm. A dead node never will.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Invalid(#[from] InvalidRecord),
    #[error("the change to {0} is not stored yet; ask again")]
    NotStored(ApplicationId),
}

pub async fn actor(caller: &Caller, administrators: &Acl) -> Actor {
    let name = caller.user.clone();
    let user = blocking(|| User { groups: groups_of(&name), name }).await;
    Actor { is_admin: caller.is_admin || administrators.allows(&user), user }
}

impl Shell {
    pub async fn actor(&self, caller: &Caller) -> Actor {
        actor(caller, &self.fixed.administrators).await
    }

    /// Returns once the application is stored.
    pub async fn submit(
        self: &Arc<Self>,
        caller: &Caller,
        submission: ApplicationSubmission,
    ) -> Result<(), RequestError> {
        Credentials::decode(&submission.master.tokens)
            .map_err(|error| InvalidRecord(format!("the master's tokens are malformed: {error}")))?;
        if self.fixed.has_rivals
            && let length @ LONGEST_SUBMISSION.. = stored_length(&submission)
        {
            let problem = format!(
                "the submission has {length} bytes, and ZooKeeper takes {LONGEST_SUBMISSION}; ship large data as files"
            );
            return Err(InvalidRecord(problem).into());
        }
        let (id, User { name, groups }) = (submission.id, self.actor(caller).await.user);
        let submitter = Submitter { user: name, groups, is_owner: caller.is_trusted };
        self.with(|cluster| cluster.submit(submission, submitter))?;
        let is_accepted =
            |cluster: &Cluster| cluster.state(id) != Ok(heddle_yarn::ApplicationState::NewSaving);
        self.await_store(id, is_accepted).await
    }

    /// Makes a change to an application in the caller's name, and returns once it is stored.
    pub async fn change<T>(
        self: &Arc<Self>,
        caller: &Caller,
        id: ApplicationId,
        change: impl FnOnce(&mut Cluster, &Actor) -> Result<T, Refusal>,
    ) -> Result<T, RequestError> {
        let actor = self.actor(caller).await;
        let outcome = self.with(|cluster| change(cluster, &actor))?;
        self.await_store(id, |cluster| cluster.is_stored(id)).await?;
        Ok(outcome)
    }

    /// Waits for the processes to end too, so that the killer can tidy up after them.
    pub async fn kill(
        self: &Arc<Self>,
        caller: &Caller,
        id: ApplicationId,
        why: &str,
    ) -> Result<(), RequestError> {
        self.change(caller, id, |cluster, actor| cluster.kill(id, actor, why)).await?;
        self.wait_for(Topic::Application(id), KILL_PATIENCE, |cluster| cluster.is_gone(id).then_some(()))
            .await;
        Ok(())
    }

    async fn await_store(
        self: &Arc<Self>,
        id: ApplicationId,
        is_done: impl Fn(&Cluster) -> bool,
    ) -> Result<(), RequestError> {
        let done =
            self.wait_for(Topic::Application(id), STORE_PATIENCE, |cluster| is_done(cluster).then_some(()));
        done.await.ok_or(RequestError::NotStored(id))
    }
}
