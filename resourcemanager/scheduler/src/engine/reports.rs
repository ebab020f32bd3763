//! The engine's state as plain reports.

use heddle_yarn::Resource;

use super::tree::{Queue, ROOT, Tenant};
use super::{Engine, limits};
use crate::amount::{Arithmetic, Portion, ratio};
use crate::queue_spec::Order;
use crate::{ApplicationReport, CapacityMode, Kind, QueueReport, UserReport};

impl Engine {
    pub(super) fn describe_queue(&self, index: usize) -> QueueReport {
        let (queue, scale) = (&self.tree[index], self.scale());
        let Queue { spec, shares, usage, census, .. } = queue;
        let is_fair = self.rules.kind == Kind::Fair;
        let whole = self.tree[queue.parent.filter(|_| !is_fair).unwrap_or(ROOT)].shares;
        let (mode, weight) = match spec.minimum[0] {
            _ if is_fair => (CapacityMode::Weight, spec.weight),
            Portion::Weight(weight) => (CapacityMode::Weight, weight),
            Portion::Percent(_) => (CapacityMode::Percentage, spec.weight),
            Portion::Absolute(_) => (CapacityMode::Absolute, spec.weight),
        };
        let mut applications = Vec::from_iter(queue.applications.keys().map(|(_, id)| *id));
        applications.sort_unstable();
        QueueReport {
            name: spec.name().to_owned(),
            path: spec.path.clone(),
            is_leaf: spec.is_leaf,
            is_stopped: self.tree.lineage(index).any(|queue| self.tree[queue].spec.is_stopped),
            is_dynamic: spec.is_dynamic,
            makes_children: spec.makes_children,
            ordering: order_name(spec.order),
            priority: spec.priority,
            mode,
            weight,
            capacity: ratio(shares.fraction, whole.fraction),
            maximum_capacity: ratio(shares.maximum_fraction, whole.maximum_fraction),
            used_capacity: scale.fraction(usage.held(), shares.fair),
            absolute_capacity: shares.fraction,
            absolute_maximum_capacity: shares.maximum_fraction,
            absolute_used_capacity: scale.of_cluster(usage.held()),
            minimum: shares.minimum,
            maximum: shares.maximum,
            fair_share: shares.fair,
            steady_fair_share: shares.steady,
            maximum_allocation: self.largest_container(Some(index)),
            usage: *usage,
            active_applications: census.active,
            pending_applications: census.all - census.active,
            max_applications: shares.max_applications,
            max_applications_per_user: limits::max_applications_per_user(queue),
            max_running_applications: spec.max_running,
            default_priority: spec.default_priority,
            default_lifetime_s: spec.default_lifetime_s,
            maximum_lifetime_s: spec.maximum_lifetime_s,
            master_share: spec.master_share.unwrap_or(-1.0),
            masters_used: census.masters,
            masters_limit: self.masters_limit(index),
            user_masters_limit: self.user_masters_limit(index, 1.0),
            minimum_user_limit_percent: spec
                .user_limits
                .as_ref()
                .map_or(100.0, |limits| limits.minimum_percent),
            user_limit_factor: spec.user_limits.as_ref().and_then(|limits| limits.factor).unwrap_or(-1.0),
            is_preemptable: spec.is_preemptable && self.rules.preemption.is_some(),
            submit_acl: spec.submit_acl.to_string(),
            administer_acl: spec.administer_acl.to_string(),
            users: queue
                .tenants
                .values()
                .map(|&tenant| self.describe_user(&self.tree.tenants[tenant]))
                .collect(),
            applications,
            children: queue.children.iter().map(|&child| self.describe_queue(child)).collect(),
        }
    }

    fn describe_user(&self, tenant: &Tenant) -> UserReport {
        UserReport {
            name: tenant.user.clone(),
            weight: tenant.weight,
            used: tenant.usage.held(),
            limit: self.limit_of(tenant),
            masters_used: tenant.census.masters,
            active_applications: tenant.census.active,
            pending_applications: tenant.census.all - tenant.census.active,
            is_active: tenant.usage.pending_containers > 0,
        }
    }

    fn limit_of(&self, tenant: &Tenant) -> Resource {
        let leaf = &self.tree[tenant.queue];
        limits::user_limit(leaf, tenant.weight, &self.rules).unwrap_or(leaf.shares.maximum)
    }

    pub(super) fn describe_application(&self, index: usize) -> ApplicationReport {
        let application = &self.applications[index];
        let leaf = &self.tree[application.queue];
        let usage = application.attempt.as_ref().map(|attempt| attempt.usage()).unwrap_or_default();
        ApplicationReport {
            queue: leaf.spec.path.clone(),
            priority: application.priority,
            usage,
            queue_fraction: self.scale().fraction(usage.allocated, leaf.shares.fair),
            cluster_fraction: self.scale().of_cluster(usage.allocated),
        }
    }

    pub(super) fn headroom_of(&self, index: usize) -> Resource {
        let application = &self.applications[index];
        let tenant = &self.tree.tenants[application.tenant];
        let free = self.pool.total.minus(self.tree[ROOT].usage.allocated);
        let own = limits::user_headroom(&self.tree[tenant.queue], tenant, &self.rules);
        let room = free.at_most(self.room_in(application.queue)).at_most(own);
        // Masters divide by both numbers, so vcores that limit nothing must not seem to.
        if self.rules.counts_vcores {
            room
        } else {
            Resource { vcores: free.vcores.max(room.memory_mb / self.rules.minimum.memory_mb), ..room }
        }
    }
}

fn order_name(order: Order) -> &'static str {
    match order {
        Order::Fifo => "fifo",
        Order::Fair => "fair",
        Order::DominantResource => "DRF",
        Order::Utilization => "utilization",
        Order::PriorityUtilization => "priority-utilization",
    }
}
