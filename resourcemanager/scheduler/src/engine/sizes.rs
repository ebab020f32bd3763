//! The sizes that a container may have.

use heddle_yarn::Resource;

use super::Engine;
use crate::Refusal;
use crate::amount::{self, Arithmetic, NOTHING, in_words};
use crate::policy::Limit;

impl Engine {
    /// Whether the nodes that are here say what could ever be granted.
    fn knows_nodes(&self) -> bool {
        !self.is_expecting_nodes && self.pool.len() > 0
    }

    pub(super) fn largest_container(&self, queue: Option<usize>) -> Resource {
        let in_queue = queue.map_or(Resource::MAX, |queue| self.tree[queue].spec.maximum_allocation);
        let configured = in_queue.at_most(self.rules.maximum);
        let largest_node = self.pool.capabilities().reduce(Resource::at_least);
        largest_node.filter(|_| self.knows_nodes()).map_or(configured, |node| node.at_most(configured))
    }

    /// Gives the size of the container that answers an ask in this queue.
    pub(super) fn sizer(&self, queue: usize) -> impl Fn(Resource) -> Resource + use<> {
        let (least, step) = (self.rules.minimum, self.rules.increment);
        let most = self.largest_container(Some(queue)).at_least(Resource::new(1, 1));
        move |asked| {
            asked.at_least(least).rounded_up(step).at_most(most.at_least(asked)).at_most(Resource::MAX)
        }
    }

    fn maximum_of(&self, queue: usize) -> Resource {
        match self.knows_nodes() {
            true => self.tree[queue].shares.maximum,
            false => amount::fixed_limit(self.tree[queue].spec.maximum).at_most(Resource::MAX),
        }
    }

    /// Refuses a size that no node or limit could ever fit, beside the `master` that asks for it.
    pub(super) fn check_size(&self, queue: usize, asked: Resource, master: Resource) -> Result<(), Refusal> {
        let refuse = |limit, setting| Err(Refusal::TooLarge { asked, limit, setting });
        let (spec, most) = (&self.tree[queue].spec, self.rules.maximum);
        if !asked.fits_in(most) {
            let setting = "yarn.scheduler.maximum-allocation-mb or -vcores".to_owned();
            return refuse(format!("the maximum allocation is {}", in_words(most)), setting);
        }
        if !asked.fits_in(spec.maximum_allocation) {
            let limit = format!(
                "the maximum allocation in {} is {}",
                spec.path,
                in_words(spec.maximum_allocation.at_most(most))
            );
            return refuse(limit, self.policy.setting(Limit::Allocation, &spec.path));
        }
        let need = self.scale().counted(self.sizer(queue)(asked));
        let fits = |node| asked.at_least(need).fits_in(node);
        if self.knows_nodes() && !self.pool.capabilities().any(fits) {
            let largest = self.pool.capabilities().next().unwrap_or_default();
            let setting = "yarn.nodemanager.resource.memory-mb or .cpu-vcores".to_owned();
            return refuse(format!("the largest node has {}", in_words(largest)), setting);
        }
        // A percentage of a cluster that is short of some nodes may be enough once they are back.
        let is_whole = self.knows_nodes() && self.pool.open_nodes as usize == self.pool.len();
        let limit_of = |queue: usize| match is_whole {
            true => self.tree[queue].ceiling.at_most(amount::fixed_limit(self.tree[queue].spec.maximum)),
            false => amount::fixed_limit(self.tree[queue].spec.maximum),
        };
        let both = need.plus(self.scale().counted(master));
        match self.tree.lineage(queue).filter(|&queue| !both.fits_in(limit_of(queue))).last() {
            Some(queue) => {
                let path = &self.tree[queue].spec.path;
                let mut limit = format!(
                    "queue {path} may hold at most {}",
                    self.scale().in_words(self.maximum_of(queue))
                );
                if master != NOTHING {
                    limit += &format!(
                        ", of which the application's master holds {}",
                        self.scale().in_words(master)
                    );
                }
                refuse(limit, self.policy.setting(Limit::Maximum, path))
            }
            None => Ok(()),
        }
    }
}
