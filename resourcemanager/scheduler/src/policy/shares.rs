//! Weighted max-min fairness.

/// One party to a division.
#[derive(Clone, Copy, Debug)]
pub struct Party {
    pub weight: f64,
    pub minimum: f64,
    /// It wins over a larger minimum.
    pub maximum: f64,
}

impl Party {
    fn at(self, level: f64) -> f64 {
        (self.weight * level).max(self.minimum).min(self.maximum)
    }
}

/// Gives each party its weight times one common level, within its bounds, at the level where `total` is
/// used up. The shares add up to more if the minimums do, and to less if the maximums do.
pub fn divide(total: f64, parties: &[Party]) -> Vec<f64> {
    // The sum is piecewise linear in the level: it bends where a party leaves its minimum or meets its maximum.
    let mut bends = Vec::with_capacity(2 * parties.len());
    for party in parties.iter().filter(|party| party.weight > 0.0 && party.minimum < party.maximum) {
        bends.extend([
            party.minimum / party.weight,
            party.maximum.min(total.max(party.minimum)) / party.weight,
        ]);
    }
    bends.sort_unstable_by(f64::total_cmp);
    bends.dedup();
    let sum_at = |level: f64| parties.iter().map(|party| party.at(level)).sum::<f64>();
    let level = match bends.partition_point(|&level| sum_at(level) < total) {
        0 => 0.0,
        all if all == bends.len() => bends[all - 1],
        next => {
            let (low, high) = (bends[next - 1], bends[next]);
            low + (high - low) * (total - sum_at(low)) / (sum_at(high) - sum_at(low))
        }
    };
    parties.iter().map(|party| party.at(level)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts all at their minimum, then hands out crumbs to whoever has least for its weight.
    fn divide_naively(total: f64, parties: &[Party], crumb: f64) -> Vec<f64> {
        let mut shares = Vec::from_iter(parties.iter().map(|party| party.minimum.min(party.maximum)));
        while shares.iter().sum::<f64>() < total {
            let open =
                (0..parties.len()).filter(|&at| parties[at].weight > 0.0 && shares[at] < parties[at].maximum);
            let level = |at: usize| (shares[at] + crumb) / parties[at].weight;
            let Some(poorest) = open.min_by(|&a, &b| level(a).total_cmp(&level(b))) else { break };
            shares[poorest] += crumb;
        }
        shares
    }

    #[test]
    fn shares_match_a_naive_twin() {
        const CRUMB: f64 = 0.125;
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let total = f64::from(random.u8(..100));
            let parties = Vec::from_iter((0..random.usize(..7)).map(|_| Party {
                weight: f64::from(random.u8(..5)) / 2.0,
                minimum: if random.bool() { 0.0 } else { random.u8(..40).into() },
                maximum: if random.bool() { f64::MAX } else { random.u8(..60).into() },
            }));
            let (fast, naive) = (divide(total, &parties), divide_naively(total, &parties, CRUMB));
            let is_close = fast.iter().zip(&naive).all(|(fast, naive)| (fast - naive).abs() <= 8.0 * CRUMB);
            assert!(is_close, "seed {seed}: {total} among {parties:?} is {fast:?}, not {naive:?}");
            assert!((fast.iter().sum::<f64>() - naive.iter().sum::<f64>()).abs() < 1e-6, "seed {seed}");
        }
    }
}
