//! Preemption for queues below their minimum and applications below their fair share, from applications
//! above theirs.

use foldhash::HashMap;
use heddle_common::ids::ApplicationId;
use heddle_yarn::Resource;

use crate::amount::{Arithmetic, NOTHING, ratio};
use crate::engine::application::Stage;
use crate::engine::tree::{Queue, ROOT};
use crate::policy::{Claim, Plan, Snapshot, Surplus, excess};
use crate::queue_spec::Order;

#[derive(PartialEq, Eq, Hash)]
enum Starved {
    Queue(String),
    Application(ApplicationId),
}

pub struct Preemption {
    least_utilization: f64,
    /// When each was first found short, of those that every check since has found so.
    since_ms: HashMap<Starved, u64>,
}

impl Preemption {
    pub fn new(least_utilization: f64) -> Self {
        Self { least_utilization, since_ms: HashMap::default() }
    }

    pub fn plan(&mut self, snapshot: &Snapshot) -> Plan {
        let &Snapshot { tree, applications, scale, now_ms } = snapshot;
        let earlier = std::mem::take(&mut self.since_ms);
        let mut has_waited = |starved: Starved, timeout_ms: u64| {
            let since_ms = earlier.get(&starved).copied().unwrap_or(now_ms);
            self.since_ms.insert(starved, since_ms);
            now_ms.saturating_sub(since_ms) >= timeout_ms
        };
        let mut plan = Plan::default();
        for leaf in tree.iter().filter(|queue| !queue.applications.is_empty()) {
            let (starvation, mut shares) = (leaf.spec.starvation, fair_shares(leaf, snapshot));
            let (mut claimed, surpluses_elsewhere) = (NOTHING, plan.surpluses.len());
            for &(index, share) in &shares {
                let usage = applications[index].counted;
                if let Some(timeout_ms) = starvation.below_share_ms
                    && let Some(amount) =
                        shortfall(usage.allocated, share.times(starvation.threshold), usage.demand())
                    && has_waited(Starved::Application(applications[index].id), timeout_ms)
                {
                    claimed.memory_mb += amount.memory_mb;
                    plan.claims.push(Claim { applications: vec![index], amount });
                }
                if let Some(amount) = excess(usage.allocated, share).filter(|_| leaf.spec.is_preemptable) {
                    plan.surpluses.push(Surplus {
                        applications: vec![index],
                        amount,
                        may_overdraw: false,
                        pace: f64::MAX,
                    });
                }
            }
            let minimum = Resource {
                vcores: if leaf.shares.fair.vcores > 0 { leaf.shares.minimum.vcores } else { 0 },
                ..leaf.shares.minimum
            };
            if let Some(timeout_ms) = starvation.below_minimum_ms
                && let Some(amount) = shortfall(leaf.usage.allocated, minimum, leaf.usage.demand())
                && has_waited(Starved::Queue(leaf.spec.path.clone()), timeout_ms)
            {
                plan.surpluses.truncate(surpluses_elsewhere);
                if leaf.spec.order != Order::Fifo {
                    shares.sort_by_key(|&(index, _)| applications[index].counted.allocated);
                }
                let applications = shares.into_iter().map(|(index, _)| index).collect();
                plan.claims.push(Claim { applications, amount: amount.minus(claimed) });
            }
        }
        let is_busy = scale.of_cluster(tree[ROOT].usage.held()) > self.least_utilization;
        if is_busy { plan } else { Plan::default() }
    }
}

/// Each running application's part of its leaf's fair share, in order of precedence.
fn fair_shares(leaf: &Queue, snapshot: &Snapshot) -> Vec<(usize, Resource)> {
    let running =
        leaf.applications.values().filter(|&&index| snapshot.applications[index].stage != Stage::Held);
    let weight = |(place, &index): (usize, &usize)| match leaf.spec.order {
        Order::Fifo => (index, if place == 0 { 1.0 } else { 0.0 }),
        _ => (index, snapshot.applications[index].weight(leaf)),
    };
    let weights = Vec::from_iter(running.enumerate().map(weight));
    let sum: f64 = weights.iter().map(|(_, weight)| weight).sum();
    let vcores = if leaf.spec.order == Order::DominantResource { leaf.shares.fair.vcores } else { 0 };
    let whole = Resource { vcores, ..leaf.shares.fair };
    weights.into_iter().map(|(index, weight)| (index, whole.times(ratio(weight, sum)))).collect()
}

/// What `held` lacks of `share`, as far as it is wanted. A share without vcores puts no bound on them.
fn shortfall(held: Resource, share: Resource, demand: Resource) -> Option<Resource> {
    let lack = share.at_most(demand).minus(held);
    let vcores = if share.vcores == 0 { u64::MAX } else { lack.vcores };
    (lack.memory_mb > 0 && vcores > 0).then_some(Resource { vcores, ..lack })
}
