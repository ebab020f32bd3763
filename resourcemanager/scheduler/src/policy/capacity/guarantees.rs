//! What each queue's `capacity` and `maximum-capacity` come to on the present cluster.

use heddle_yarn::Resource;

use super::Capacity;
use crate::amount::{Arithmetic, NOTHING, Portion, ratio, whole};
use crate::engine::tree::{ROOT, Shares, Tree};

/// Stands in for a cluster without nodes, so that percentages and weights still give fractions.
const NOMINAL: f64 = 1e12;

/// Memory, then vcores, unrounded.
type Amount = [f64; 2];

pub fn apportion(policy: &Capacity, tree: &mut Tree, total: Resource) {
    let all = total.parts().map(|part| if part > 0.0 { part } else { NOMINAL });
    let fraction = |amount: Amount| match policy.counts_vcores {
        true => (amount[0] / all[0]).max(amount[1] / all[1]),
        false => amount[0] / all[0],
    };
    let mut open = vec![(ROOT, all, all)];
    while let Some((index, minimum, maximum)) = open.pop() {
        let spec = &tree[index].spec;
        let guarantee = whole(minimum).at_most(total);
        let part_of_applications = (policy.max_applications as f64 * fraction(minimum) + 1e-6) as usize;
        let max_applications = match spec.minimum[0] {
            _ if spec.is_dynamic || !spec.is_leaf => None,
            Portion::Percent(0.0) => Some(0),
            _ if total == NOTHING && part_of_applications == 0 => None,
            _ => Some(part_of_applications.max(1)),
        };
        tree[index].shares = Shares {
            minimum: guarantee,
            maximum: whole(maximum).at_most(total),
            fair: guarantee,
            steady: guarantee,
            fraction: fraction(minimum),
            maximum_fraction: fraction(maximum),
            max_applications: spec.max_applications.or(max_applications),
        };
        let children = &tree[index].children;
        let minimums = [0, 1]
            .map(|part| divide(minimum[part], children.iter().map(|&child| tree[child].spec.minimum[part])));
        for (at, &child) in children.iter().enumerate() {
            let most = [0, 1].map(|part| tree[child].spec.maximum[part].of(maximum[part]).min(maximum[part]));
            open.push((child, [0, 1].map(|part| minimums[part][at].min(most[part])), most));
        }
    }
}

/// Absolute amounts come first, percentages are of what they leave, and weights divide the rest. Amounts
/// or percentages that add up to too much shrink in proportion.
fn divide(total: f64, portions: impl Iterator<Item = Portion> + Clone) -> Vec<f64> {
    let (mut absolute, mut percent, mut weight) = (0.0, 0.0, 0.0);
    for portion in portions.clone() {
        match portion {
            Portion::Absolute(amount) => absolute += amount,
            Portion::Percent(amount) => percent += amount,
            Portion::Weight(amount) => weight += amount,
        }
    }
    let left = (total - absolute).max(0.0);
    let share = |portion| match portion {
        Portion::Absolute(amount) => amount * ratio(total, absolute).min(1.0),
        Portion::Percent(amount) => left * amount / f64::max(percent, 100.0),
        Portion::Weight(amount) => left * (1.0 - percent / 100.0).max(0.0) * ratio(amount, weight),
    };
    portions.map(share).collect()
}
