//! Taking over a new configuration.

use super::Engine;
use super::admission::revive_leaf;
use super::tree::Tree;
use crate::{Configuration, Kind, LoadError};

impl Engine {
    /// Builds the new tree beside the old one, so that nothing has changed if that fails.
    pub(super) fn reconfigure(
        &mut self,
        Configuration { policy, rules, queues }: Configuration,
    ) -> Result<(), LoadError> {
        if rules.kind != self.rules.kind {
            return Err(LoadError::OtherScheduler);
        }
        // An editor may take the file away for a moment, and its limits and access lists must not go with it.
        if let (Kind::Fair, Some(file), None) = (rules.kind, &self.rules.file, &rules.file) {
            return Err(LoadError::Vanished(file.clone()));
        }
        let mut tree = Tree::new(queues);
        let mut homes = Vec::new();
        for old in self.tree.iter().filter(|queue| !queue.applications.is_empty()) {
            let path = &old.spec.path;
            let refuse = |change: &str| LoadError::Queue {
                file: rules.file.clone(),
                queue: path.clone(),
                problem: format!("it has applications, so it {change}"),
            };
            let is_draining =
                self.tree.lineage(self.tree.nearest(path)).any(|queue| self.tree[queue].spec.is_stopped);
            if rules.kind == Kind::Capacity
                && tree.find(path).is_none()
                && !old.spec.is_dynamic
                && !is_draining
            {
                return Err(refuse("cannot be removed until its state is STOPPED"));
            }
            let leaf =
                revive_leaf(&mut tree, &*policy, path).map_err(|_| refuse("must stay a leaf queue"))?;
            homes.extend(old.applications.values().map(|&application| (application, leaf)));
        }

        self.cancel_all_reservations();
        let users = Vec::from_iter(homes.iter().map(|&(application, _)| self.detach(application)));
        (self.policy, self.rules, self.tree) = (policy, rules, tree);
        for ((application, leaf), user) in homes.into_iter().zip(users) {
            self.attach(application, leaf, &user);
        }
        self.next_check_ms = None;
        if self.rules.preemption.is_none() {
            self.warned.clear();
        }
        self.reapportion();
        self.run_held(|_| false);
        Ok(())
    }
}
