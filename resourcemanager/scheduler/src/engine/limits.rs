//! What one user may have of a leaf, as Hadoop's capacity scheduler works it out.

use heddle_yarn::Resource;

use super::tree::{Queue, Tenant};
use crate::amount::{Arithmetic, UNLIMITED};
use crate::policy::Rules;

/// A user who holds no more than this may be granted another container, of whatever size.
pub fn user_limit(leaf: &Queue, weight: f64, rules: &Rules) -> Option<Resource> {
    let limits = leaf.spec.user_limits.as_ref()?;
    let (step, held) = (rules.minimum, leaf.usage.held());
    let guarantee = leaf.shares.minimum.at_least(step);
    let present = held.plus(step).at_least(guarantee);
    let even_part = leaf.competitors.held.plus(step).times(1.0 / leaf.competitors.weight.max(1e-3));
    let share = even_part.at_least(present.times(limits.minimum_percent / 100.0));
    let limit = share.at_most(user_ceiling(leaf, rules)).rounded_up(step);
    Some(if weight == 1.0 { limit } else { limit.times(weight) })
}

/// What `user-limit-factor` allows.
pub fn user_ceiling(leaf: &Queue, rules: &Rules) -> Resource {
    match leaf.spec.user_limits.as_ref().and_then(|limits| limits.factor) {
        Some(factor) if leaf.shares.minimum.memory_mb > 0 => {
            leaf.shares.minimum.at_least(rules.minimum).times(factor)
        }
        _ => leaf.shares.maximum,
    }
}

/// How much more a user could have. A user limit grows as the queue borrows, unless others share it.
pub fn user_headroom(leaf: &Queue, tenant: &Tenant, rules: &Rules) -> Resource {
    let others = leaf.competitors.count - usize::from(tenant.usage.pending_containers > 0);
    let limit = match &leaf.spec.user_limits {
        Some(limits) if others > 0 && limits.minimum_percent < 100.0 => {
            user_limit(leaf, tenant.weight, rules)
        }
        Some(_) => Some(user_ceiling(leaf, rules).times(tenant.weight)),
        None => None,
    };
    limit.map_or(UNLIMITED, |limit| limit.minus(tenant.usage.held()))
}

/// One user's part of `limit`, which is for all masters in the leaf.
pub fn user_masters_limit(leaf: &Queue, limit: Resource, weight: f64, rules: &Rules) -> Resource {
    let (Some(limits), Some(share)) = (&leaf.spec.user_limits, leaf.spec.master_share) else { return limit };
    let part = (limits.minimum_percent / 100.0).max(1.0 / leaf.competitors.count.max(1) as f64);
    let multiple = limits.factor.map_or(1.0, |factor| factor * (part * weight).min(1.0));
    leaf.shares.minimum.times(share * multiple).rounded_up(rules.minimum).at_most(limit)
}

pub fn max_applications_per_user(leaf: &Queue) -> Option<usize> {
    let (limits, all) = (leaf.spec.user_limits.as_ref()?, leaf.shares.max_applications?);
    let part = limits.factor.map_or(1.0, |factor| limits.minimum_percent / 100.0 * factor);
    Some(((all as f64 * part) as usize).max(1).min(all))
}
