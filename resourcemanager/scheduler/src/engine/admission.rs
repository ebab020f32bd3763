//! Applications coming, moving and going.

use heddle_common::ids::ApplicationId;

use super::application::{Application, Stage};
use super::tree::{ROOT, Tree};
use super::{Engine, limits};
use crate::amount::NOTHING;
use crate::policy::{Limit, Policy};
use crate::queue_spec::{self, QueueSpec};
use crate::{Admission, Refusal, Submission, Usage, User};

/// Each costs a little time whenever a node or another such queue comes or goes.
const MAX_DYNAMIC_QUEUES: usize = 5000;

impl Engine {
    pub(super) fn admit_new(&mut self, submission: &Submission) -> Result<Admission, Refusal> {
        if self.by_id.contains_key(&submission.id) {
            return Err(Refusal::Duplicate(submission.id));
        }
        let path = self.policy.place(&self.tree, submission)?;
        let queue = self.open_leaf(&path)?;
        match self.check_submission(queue, submission) {
            Ok(priority) => Ok(self.enter(submission, queue, priority)),
            Err(refusal) => {
                self.prune(queue);
                Err(refusal)
            }
        }
    }

    pub(super) fn admit_again(&mut self, submission: &Submission) -> Admission {
        self.remove(submission.id);
        let queues = self.tree.dynamic_queues;
        let queue = restore_leaf(&mut self.tree, &*self.policy, &queue_spec::rooted(&submission.queue));
        if self.tree.dynamic_queues != queues {
            self.reapportion();
        }
        let priority = submission.priority.unwrap_or(self.tree[queue].spec.default_priority);
        self.enter(submission, queue, priority.min(self.rules.max_priority))
    }

    fn open_leaf(&mut self, path: &str) -> Result<usize, Refusal> {
        let queues = self.tree.dynamic_queues;
        let queue = make_leaf(&mut self.tree, path, |tree, parent, path, is_leaf| {
            if tree.dynamic_queues >= MAX_DYNAMIC_QUEUES {
                return Err(format!(
                    "{MAX_DYNAMIC_QUEUES} queues made on demand are in use, which is the limit"
                ));
            }
            self.policy.make_queue(tree, parent, path, is_leaf)
        })?;
        if self.tree.dynamic_queues != queues {
            self.reapportion();
        }
        Ok(queue)
    }

    fn prune(&mut self, queue: usize) {
        if self.tree.prune(queue) {
            self.reapportion();
        }
    }

    fn check_access(&self, queue: usize, user: Option<&User>) -> Result<(), Refusal> {
        if let Some(user) = user.filter(|user| !self.tree.may_submit(queue, user)) {
            return Err(self.denied(user, "submit applications".to_owned(), queue, Limit::SubmitAcl));
        }
        if self.tree.lineage(queue).any(|queue| self.tree[queue].spec.is_stopped) {
            return Err(Refusal::Stopped(self.tree[queue].spec.path.clone()));
        }
        Ok(())
    }

    fn denied(&self, user: &User, action: String, queue: usize, limit: Limit) -> Refusal {
        let queue = self.tree[queue].spec.path.clone();
        Refusal::Denied {
            user: user.name.clone(),
            action,
            setting: self.policy.setting(limit, &queue),
            queue,
        }
    }

    /// Returns the application's priority.
    fn check_submission(&self, queue: usize, submission: &Submission) -> Result<i32, Refusal> {
        self.check_access(queue, Some(&submission.user))?;
        if self.applications.len() >= self.rules.max_applications {
            return Err(Refusal::TooManyApplications {
                holder: "the cluster".to_owned(),
                limit: self.rules.max_applications,
                setting: crate::settings::MAX_APPLICATIONS.key.to_owned(),
            });
        }
        self.check_count(queue, &submission.user.name)?;
        submission.master.map_or(Ok(()), |master| self.check_size(queue, master, NOTHING))?;
        self.check_priority(queue, submission.priority, &submission.user)
    }

    fn check_count(&self, queue: usize, user: &str) -> Result<(), Refusal> {
        let leaf = &self.tree[queue];
        let path = &leaf.spec.path;
        let refuse = |holder, limit, setting| {
            Err(Refusal::TooManyApplications { holder, limit, setting: self.policy.setting(setting, path) })
        };
        if let Some(limit) = leaf.shares.max_applications.filter(|&limit| leaf.census.all >= limit) {
            return refuse(format!("queue {path}"), limit, Limit::Applications);
        }
        let own = leaf.tenants.get(user).map_or(0, |&tenant| self.tree.tenants[tenant].census.all);
        match limits::max_applications_per_user(leaf).filter(|&limit| own >= limit) {
            Some(limit) => refuse(format!("user {user} in queue {path}"), limit, Limit::UserFactor),
            None => Ok(()),
        }
    }

    fn check_priority(&self, queue: usize, asked: Option<i32>, user: &User) -> Result<i32, Refusal> {
        let spec = &self.tree[queue].spec;
        let grants = || spec.priority_grants.iter().filter(|grant| grant.acl.allows(user));
        let default = || grants().max_by_key(|grant| grant.maximum).and_then(|grant| grant.default);
        let priority = asked.or_else(default).unwrap_or(spec.default_priority).min(self.rules.max_priority);
        if spec.priority_grants.is_empty() || grants().any(|grant| priority <= grant.maximum) {
            return Ok(priority);
        }
        Err(self.denied(user, format!("use priority {priority}"), queue, Limit::PriorityAcl))
    }

    fn enter(&mut self, submission: &Submission, queue: usize, priority: i32) -> Admission {
        self.arrivals += 1;
        let index = self.applications.insert(Application {
            id: submission.id,
            arrival: self.arrivals,
            priority,
            queue,
            tenant: 0,
            seat: 0,
            stage: Stage::Held,
            attempt: None,
            counted: Usage::default(),
            is_passed_over: false,
        });
        self.by_id.insert(submission.id, index);
        self.attach(index, queue, &submission.user.name);
        self.try_to_run(index);
        let spec = &self.tree[queue].spec;
        Admission {
            queue: spec.path.clone(),
            priority,
            master: submission.master.map(|master| self.sizer(queue)(master)),
            default_lifetime_s: spec.default_lifetime_s,
            maximum_lifetime_s: spec.maximum_lifetime_s,
        }
    }

    pub(super) fn remove(&mut self, id: ApplicationId) {
        let Some(&index) = self.by_id.get(&id) else { return };
        self.end_attempt(index);
        self.leave_queue(index, |engine, _| {
            engine.by_id.remove(&id);
            engine.applications.remove(index);
        });
    }

    /// Takes an application out of its queue, and after `then` passes on the room that this leaves.
    fn leave_queue(&mut self, index: usize, then: impl FnOnce(&mut Self, &str)) {
        let application = &self.applications[index];
        let (queue, was_running) = (application.queue, application.stage != Stage::Held);
        let closed = self.closed_gates(queue, &self.tree.tenants[application.tenant].user).count();
        let user = self.detach(index);
        then(self, &user);
        if was_running && closed > 0 {
            self.run_held(|engine| engine.closed_gates(queue, &user).count() >= closed);
        }
        if was_running && self.tree[queue].census.running == 0 {
            self.reshare(queue);
        }
        self.start_masters(queue);
        self.prune(queue);
    }

    pub(super) fn move_to(
        &mut self,
        id: ApplicationId,
        name: &str,
        user: Option<&User>,
    ) -> Result<String, Refusal> {
        let index = *self.by_id.get(&id).ok_or(Refusal::UnknownApplication(id))?;
        let target = self.policy.find(&self.tree, name)?;
        let path = self.tree[target].spec.path.clone();
        if target == self.applications[index].queue {
            return Ok(path);
        }
        if !self.tree[target].spec.is_leaf {
            return Err(Refusal::NotALeaf(path));
        }
        self.check_access(target, user)?;
        self.check_move(index, target)?;
        self.cancel_reservations_of(index);
        self.leave_queue(index, |engine, owner| {
            engine.attach(index, target, owner);
            if engine.applications[index].stage == Stage::Held {
                engine.try_to_run(index);
            }
            engine.reshare(target);
            engine.start_masters(target);
        });
        Ok(path)
    }

    fn check_move(&self, index: usize, target: usize) -> Result<(), Refusal> {
        let application = &self.applications[index];
        self.check_count(target, &self.tree.tenants[application.tenant].user)?;
        if let Some(attempt) = &application.attempt {
            let mut shapes = attempt.demand.asks.keys();
            shapes.try_for_each(|shape| self.check_size(target, shape.resource, attempt.master_holds))?;
        }
        let (held, words) = (application.counted.allocated, |amount| self.scale().in_words(amount));
        let is_new =
            |&queue: &usize| queue != ROOT && self.tree.lineage(application.queue).all(|old| old != queue);
        for queue in self.tree.lineage(target).take_while(is_new).map(|queue| &self.tree[queue]) {
            let path = &queue.spec.path;
            let is_full = queue.spec.max_running.is_some_and(|most| queue.census.running >= most);
            let (problem, limit) = if application.stage != Stage::Held && is_full {
                (format!("{path} already runs {} applications", queue.census.running), Limit::Running)
            } else if !self.scale().counted(held).fits_in(queue.room()) {
                (
                    format!(
                        "its {} would take {path} past its maximum of {}",
                        words(held),
                        words(queue.shares.maximum)
                    ),
                    Limit::Maximum,
                )
            } else {
                continue;
            };
            return Err(Refusal::CannotMove {
                application: application.id,
                queue: self.tree[target].spec.path.clone(),
                reason: format!("{problem}; raise {}", self.policy.setting(limit, path)),
            });
        }
        Ok(())
    }

    pub(super) fn reprioritize(
        &mut self,
        id: ApplicationId,
        priority: i32,
        user: &User,
    ) -> Result<i32, Refusal> {
        let index = *self.by_id.get(&id).ok_or(Refusal::UnknownApplication(id))?;
        let queue = self.applications[index].queue;
        let priority = self.check_priority(queue, Some(priority), user)?;
        let owner = self.detach(index);
        self.applications[index].priority = priority;
        self.attach(index, queue, &owner);
        self.start_masters(queue);
        Ok(priority)
    }
}

/// The leaf at `path`. `make` gives the configuration of each queue on the way that is missing, or the
/// reason why there may be none. After a refusal the tree is as it was.
pub(super) fn make_leaf(
    tree: &mut Tree,
    path: &str,
    make: impl Fn(&Tree, usize, &str, bool) -> Result<QueueSpec, String>,
) -> Result<usize, Refusal> {
    let refuse = |reason| Refusal::CannotCreate { queue: path.to_owned(), reason };
    queue_spec::check_path(path).map_err(refuse)?;
    let mut queue = tree.nearest(path);
    while tree[queue].spec.path != path {
        let parent = &tree[queue].spec;
        let name_start = parent.path.len() + 1;
        let child = path[name_start..].find('.').map_or(path, |length| &path[..name_start + length]);
        let made = match parent.is_leaf {
            true => Err(format!("{} is a leaf queue", parent.path)),
            false => make(tree, queue, child, child == path),
        };
        match made {
            Ok(spec) => queue = tree.add(QueueSpec { is_dynamic: true, ..spec }),
            Err(reason) => {
                tree.prune(queue);
                return Err(refuse(reason));
            }
        }
    }
    if tree[queue].spec.is_leaf { Ok(queue) } else { Err(Refusal::NotALeaf(path.to_owned())) }
}

/// The leaf at `path`, for applications that are in it already. What the policy would not make is made
/// stopped and without a guarantee.
pub(super) fn revive_leaf(tree: &mut Tree, policy: &dyn Policy, path: &str) -> Result<usize, Refusal> {
    make_leaf(tree, path, |tree, parent, path, is_leaf| {
        let stopped = |_| QueueSpec { is_stopped: true, ..QueueSpec::new(path, is_leaf) };
        Ok(policy.make_queue(tree, parent, path, is_leaf).unwrap_or_else(stopped))
    })
}

/// As `revive_leaf`, but if the path can no longer be a leaf's, another takes its place.
fn restore_leaf(tree: &mut Tree, policy: &dyn Policy, path: &str) -> usize {
    let substitutes = (1..).map(|number| queue_spec::rooted(&format!("recovered-{number}")));
    let mut paths = std::iter::once(path.to_owned()).chain(substitutes);
    paths.find_map(|path| revive_leaf(tree, policy, &path).ok()).expect("the root is a parent")
}
