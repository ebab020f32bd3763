//! Why an application waits, in one sentence.

use heddle_yarn::Resource;

use super::application::{Application, Attempt, Stage};
use super::demand::Ask;
use super::locality::Search;
use super::stages::Gate;
use super::tree::ROOT;
use super::{Engine, limits};
use crate::amount::Arithmetic;
use crate::policy::Limit;
use crate::{Refusal, Shape, settings};

impl Engine {
    pub(super) fn explain(&self, index: usize) -> Option<String> {
        let application = &self.applications[index];
        if application.stage == Stage::Held {
            let gate =
                self.closed_gates(application.queue, &self.tree.tenants[application.tenant].user).next()?;
            return Some(self.explain_gate(application, gate));
        }
        let attempt = application.attempt.as_ref()?;
        if self.pool.open_nodes == 0 && !attempt.demand.asks.is_empty() {
            return Some(match self.pool.len() {
                0 => "Waiting for a node: no NodeManager has registered; start one, or check its yarn.resourcemanager.hostname.".to_owned(),
                nodes => format!("Waiting for a node: all {nodes} are unhealthy or being decommissioned; see yarn node -list -all."),
            });
        }
        if application.stage == Stage::Running {
            return Some(
                self.explain_gate(application, self.master_gate(index).unwrap_or(Gate::MastersInQueue)),
            );
        }
        let (&shape, ask) = attempt.demand.asks.first_key_value()?;
        let what = if attempt.wants_master { "its master's container" } else { "a container" };
        let reason = self
            .limit_in_the_way(application, shape, ask)
            .unwrap_or_else(|| self.lack_of_room(attempt, shape, ask));
        Some(format!("Waiting for {what} of {}: {reason}.", self.words(shape.resource)))
    }

    fn words(&self, amount: Resource) -> String {
        self.scale().in_words(amount)
    }

    fn explain_gate(&self, application: &Application, gate: Gate) -> String {
        let (leaf, tenant) = (&self.tree[application.queue], &self.tree.tenants[application.tenant]);
        let (path, user) = (&leaf.spec.path, &tenant.user);
        let master =
            self.words(application.attempt.as_ref().map(|attempt| attempt.master).unwrap_or_default());
        let setting = |limit| self.policy.setting(limit, path);
        match gate {
            Gate::RunningInQueue(queue) => {
                let (running, spec) = (self.tree[queue].census.running, &self.tree[queue].spec);
                format!(
                    "Waiting for another application to end: queue {} runs {running}, and its limit is {}; raise {}.",
                    spec.path,
                    spec.max_running.unwrap_or_default(),
                    self.policy.setting(Limit::Running, &spec.path),
                )
            }
            Gate::RunningOfUser => format!(
                "Waiting for another application to end: user {user} runs {}, and the limit is {}; raise {}.",
                self.running_by_user.get(user).map_or(0, |count| *count),
                self.rules.max_running_of(user).unwrap_or_default(),
                self.policy.setting(Limit::UserRunning, user),
            ),
            Gate::MastersInQueue => format!(
                "Waiting to start its master of {master}: masters in queue {path} hold {} of the {} allowed; raise {}.",
                self.words(leaf.census.masters),
                self.words(self.masters_limit(application.queue)),
                setting(Limit::MasterShare),
            ),
            Gate::MastersOfUser => format!(
                "Waiting to start its master of {master}: the masters of user {user} in queue {path} hold {} of the {} \
                 allowed; raise {} or {}.",
                self.words(tenant.census.masters),
                self.words(self.user_masters_limit(application.queue, tenant.weight)),
                setting(Limit::UserFactor),
                setting(Limit::MasterShare),
            ),
        }
    }

    fn limit_in_the_way(&self, application: &Application, shape: Shape, ask: &Ask) -> Option<String> {
        let master = application.attempt.as_ref()?.master_holds;
        if let Err(Refusal::TooLarge { limit, setting, .. }) =
            self.check_size(application.queue, shape.resource, master)
        {
            return Some(format!("{limit}; raise {setting}"));
        }
        if ask.reserved > 0 {
            return None;
        }
        let need = self.scale().counted(shape.resource);
        let queues = self.tree.lineage(application.queue).map(|queue| &self.tree[queue]);
        if let Some(queue) = queues.filter(|queue| !queue.admits(need)).last() {
            let (path, held, most) =
                (&queue.spec.path, self.words(queue.usage.held()), self.words(queue.shares.maximum));
            let setting = self.policy.setting(Limit::Maximum, path);
            let rest =
                if need.fits_in(queue.room()) { ", and saves the rest for a larger container" } else { "" };
            return Some(format!(
                "queue {path} holds {held} of its maximum of {most}{rest}; raise {setting}"
            ));
        }
        let (leaf, tenant) = (&self.tree[application.queue], &self.tree.tenants[application.tenant]);
        let limit = limits::user_limit(leaf, tenant.weight, &self.rules)
            .filter(|_| self.is_over_user_limit(application.tenant))?;
        let ceiling = limits::user_ceiling(leaf, &self.rules).times(tenant.weight);
        let is_at_ceiling = self.scale().exceeds(tenant.usage.held(), ceiling);
        let setting = self
            .policy
            .setting(if is_at_ceiling { Limit::UserFactor } else { Limit::UserPercent }, &leaf.spec.path);
        let (user, path) = (&tenant.user, &leaf.spec.path);
        let (held, limit) = (self.words(tenant.usage.held()), self.words(limit));
        Some(format!(
            "user {user} holds {held} in queue {path}, over the user limit of {limit}; raise {setting}"
        ))
    }

    fn lack_of_room(&self, attempt: &Attempt, shape: Shape, ask: &Ask) -> String {
        let mut reservations = attempt.reservations.iter().map(|&index| &self.reservations.all[index]);
        if let Some(node) =
            reservations.find(|reservation| reservation.shape == shape).map(|it| &self.pool[it.node])
        {
            let (id, used, capability) = (&node.id, self.words(node.used), self.words(node.capability));
            return format!(
                "node {id} is reserved for it, and containers still hold {used} of its {capability}"
            );
        }
        let need = self.scale().counted(shape.resource);
        let blacklist = &attempt.demand.blacklist;
        if !self.pool.has_room(need) {
            let (held, total) = (self.words(self.tree[ROOT].usage.held()), self.words(self.pool.total));
            return format!(
                "no node has the room, as applications hold or have reserved {held} of the cluster's {total}; \
                 add nodes, or raise yarn.nodemanager.resource.memory-mb or .cpu-vcores"
            );
        }
        if Search::new(&self.pool, blacklist, need, 0).at(None).is_none() {
            return format!(
                "every node with room is on its blacklist ({})",
                sample(blacklist.iter().map(String::as_str))
            );
        }
        match &ask.preferences {
            Some(wish) if wish.is_strict => {
                format!(
                    "it accepts only certain places ({}), and no node there has the room; relax its locality",
                    sample(wish.places())
                )
            }
            Some(_) => format!(
                "its preferred nodes are full, and it takes others within {} ms; lower {}",
                self.rules.locality_delay_ms.saturating_mul(2),
                settings::LOCALITY_DELAY.key,
            ),
            None => "there is room, and its turn is about to come".to_owned(),
        }
    }
}

/// The first few names of a list that may be long.
pub(super) fn sample<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    const LISTED: usize = 10;
    let listed = Vec::from_iter(names.by_ref().take(LISTED)).join(", ");
    match names.count() {
        0 if listed.is_empty() => "none".to_owned(),
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
