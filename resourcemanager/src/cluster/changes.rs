//! What submitters and administrators may do to an application. Each change is stored.

use std::sync::Arc;

use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_scheduler::{Acl, User};
use heddle_yarn::Expiry;

use super::{Cluster, Refusal, Terms};

/// Who asks for a change.
pub struct Actor {
    pub user: User,
    /// An administrator of the whole cluster.
    pub is_admin: bool,
}

impl Cluster {
    /// Killing an application that has ended changes nothing.
    pub fn kill(&mut self, id: ApplicationId, actor: &Actor, reason: &str) -> Result<(), Refusal> {
        if self.authorize(id, actor, "kill")?.is_some() {
            let diagnostics = format!("Application {id} was killed by user {}. {reason}", actor.user.name);
            self.stop_application(id, diagnostics.trim_end());
        }
        Ok(())
    }

    /// Ends an attempt as if its master had crashed. One that has ended stays as it is.
    pub fn fail_attempt(&mut self, id: AttemptId, actor: &Actor) -> Result<(), Refusal> {
        let is_undecided = self.authorize(id.application, actor, "fail an attempt of")?.is_some();
        self.attempt_report(id)?;
        if is_undecided && self.current(id).is_some() {
            self.attempt_ended(id, true, &format!("user {} failed it", actor.user.name));
        }
        Ok(())
    }

    pub fn move_to_queue(&mut self, id: ApplicationId, queue: &str, actor: &Actor) -> Result<(), Refusal> {
        self.authorize(id, actor, "move")?.ok_or(Refusal::Ended(id))?;
        let path = self.scheduler.move_application(id, queue, (!actor.is_admin).then_some(&actor.user))?;
        self.known_mut(id).dossier.report.queue = path;
        self.should_schedule = true;
        self.save(id);
        Ok(())
    }

    /// Returns the priority that now holds. An application that has ended keeps its own.
    pub fn set_priority(&mut self, id: ApplicationId, priority: i32, actor: &Actor) -> Result<i32, Refusal> {
        if self.authorize(id, actor, "change the priority of")?.is_some() {
            self.known_mut(id).dossier.report.priority =
                self.scheduler.set_priority(id, priority, &actor.user)?;
            self.should_schedule = true;
            self.save(id);
        }
        Ok(self.application(id)?.dossier.report.priority)
    }

    /// Returns the expiry time that now holds, which the queue's limit may have brought forward.
    pub fn set_expiry(
        &mut self,
        id: ApplicationId,
        wanted: Expiry,
        actor: &Actor,
    ) -> Result<Expiry, Refusal> {
        let terms = self.authorize(id, actor, "change the lifetime of")?.ok_or(Refusal::Ended(id))?;
        if wanted.0 <= self.now.wall_ms {
            return Err(Refusal::PastExpiry(wanted));
        }
        let latest = terms.maximum_lifetime_s.map(|lifetime_s| Expiry::after(terms.start_ms, lifetime_s));
        let expiry = latest.map_or(wanted, |latest| latest.min(wanted));
        self.expire_at(id, expiry);
        self.save(id);
        Ok(expiry)
    }

    /// Checks that `actor` may change the application. Returns its terms unless its outcome is decided.
    fn authorize(
        &self,
        id: ApplicationId,
        actor: &Actor,
        action: &'static str,
    ) -> Result<Option<Arc<Terms>>, Refusal> {
        let application = self.application(id)?;
        let (report, terms) = (&application.dossier.report, &application.terms);
        let is_listed =
            |terms: &Arc<Terms>| Acl::parse(&terms.submission.master.acls.modify).allows(&actor.user);
        if actor.is_admin
            || actor.user.name == report.user
            || terms.as_ref().is_some_and(is_listed)
            || self.scheduler.may_administer(&report.queue, &actor.user)
        {
            return Ok(terms.clone());
        }
        Err(Refusal::NotOwner { id, action, user: actor.user.name.clone(), owner: report.user.clone() })
    }
}
