//! Preemption that restores guarantees. It evens out nothing beyond them, and nothing within a leaf.

use foldhash::HashMap;
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use crate::amount::{Arithmetic, NOTHING, whole};
use crate::engine::tree::{Queue, ROOT, Tree};
use crate::policy::rules::fraction;
use crate::policy::shares::{Party, divide};
use crate::policy::{Claim, Plan, Snapshot, Surplus, excess};
use crate::settings;

/// Lets queues without a guarantee share what the others do not want.
const LEAST_WEIGHT: f64 = 1e-9;

pub struct Preemption {
    per_round: f64,
    ignored_excess: f64,
    pace: f64,
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    /// What cannot be taken from it.
    kept: Resource,
    /// What it could use: its demand, but no more than the larger of its guarantee and what it holds.
    wanted: Resource,
}

impl Preemption {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        Ok(Self {
            per_round: fraction(config, &settings::CAPACITY_PREEMPTION_PER_ROUND)?,
            ignored_excess: config.get(&settings::CAPACITY_IGNORED_EXCESS)?,
            pace: fraction(config, &settings::CAPACITY_PREEMPTION_PACE)?,
        })
    }

    pub fn plan(&self, &Snapshot { tree, scale, .. }: &Snapshot) -> Plan {
        let members = |leaf: &Queue| Vec::from_iter(leaf.applications.values().copied());
        let mut claims = Vec::new();
        let mut surpluses = Vec::new();
        for (leaf, ideal) in ideal_shares(tree, scale.total) {
            let (held, ideal, guarantee) = (leaf.usage.allocated, scale.counted(ideal), leaf.shares.minimum);
            let load = scale.fraction(held, guarantee);
            if let Some(amount) = excess(held, ideal) {
                if leaf.spec.is_preemptable && (load > 1.0 + self.ignored_excess || guarantee.memory_mb == 0)
                {
                    let pace = scale.of_cluster(held.minus(ideal));
                    surpluses.push(Surplus { applications: members(leaf), amount, may_overdraw: true, pace });
                }
            } else if leaf.usage.pending_containers > 0 && ideal.memory_mb > held.memory_mb {
                claims.push((load, Claim { applications: members(leaf), amount: ideal.minus(held) }));
            }
        }
        let all: f64 = surpluses.iter().map(|surplus| surplus.pace).sum();
        for surplus in &mut surpluses {
            surplus.pace *= self.pace * (self.per_round / all).min(1.0);
        }
        claims.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        Plan { claims: claims.into_iter().map(|(_, claim)| claim).collect(), surpluses }
    }
}

/// What each leaf should hold: its guarantee if it wants that, and what is left in proportion to guarantees.
fn ideal_shares(tree: &Tree, total: Resource) -> Vec<(&Queue, Resource)> {
    let mut bounds: HashMap<usize, Bounds> = HashMap::default();
    for index in tree.top_down().into_iter().rev() {
        let Queue { spec, shares, usage, parent, .. } = &tree[index];
        let own = bounds.entry(index).or_default();
        if spec.is_leaf {
            own.kept = if spec.is_preemptable { NOTHING } else { usage.allocated };
            own.wanted = usage.demand().at_most(shares.minimum.at_least(usage.allocated));
        }
        own.wanted = own.wanted.at_most(shares.maximum).at_least(own.kept);
        let own = *own;
        if let Some(parent) = *parent {
            let sum = bounds.entry(parent).or_default();
            *sum = Bounds { kept: sum.kept.plus(own.kept), wanted: sum.wanted.plus(own.wanted) };
        }
    }
    let mut leaves = Vec::new();
    let mut open = vec![(ROOT, total.parts())];
    while let Some((index, ideal)) = open.pop() {
        let queue = &tree[index];
        let parts = [0, 1].map(|part| {
            let party = |child: &usize| Party {
                weight: tree[*child].shares.minimum.parts()[part].max(LEAST_WEIGHT),
                minimum: bounds[child].kept.parts()[part],
                maximum: bounds[child].wanted.parts()[part],
            };
            divide(ideal[part], &Vec::from_iter(queue.children.iter().map(party)))
        });
        open.extend(
            queue.children.iter().enumerate().map(|(at, &child)| (child, [parts[0][at], parts[1][at]])),
        );
        if queue.spec.is_leaf {
            // The crumbs of the queues without a guarantee must not cost the others a whole unit.
            leaves.push((queue, whole(ideal.map(|part| part + 1e-3))));
        }
    }
    leaves
}
