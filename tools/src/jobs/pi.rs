//! `pi MAPS SAMPLES`: the share of the Halton sequence's points that fall in a circle.

use std::io::{self, Write};
use std::time::Instant;

use heddle_job::{Cluster, Emit, Error, Input, Job, Record, Result, TaskResult};
use serde::{Deserialize, Serialize};

const GROUP: &str = "Pi";
const INSIDE: &str = "Points inside the circle";
const DECIMALS: u32 = 20;
/// Keeps the estimate's arithmetic within 128 bits.
const MOST_POINTS: u64 = 1 << 59;

#[derive(Serialize, Deserialize)]
pub struct Pi {
    maps: u32,
    samples: u64,
}

impl Job for Pi {
    type Key<'a> = ();
    type Value<'a> = ();

    fn input(&self) -> Input {
        Input::Numbers { count: self.maps.into(), maps: self.maps }
    }

    fn map(&mut self, map: Record, out: &mut impl Emit<Self>) -> TaskResult {
        out.count(GROUP, INSIDE, points_inside(map.offset() * self.samples, self.samples));
        Ok(())
    }
}

/// How many of the `count` points after the first `skipped` fall in the circle within the unit square.
fn points_inside(skipped: u64, count: u64) -> i64 {
    let (mut xs, mut ys) = (RadicalInverse::<2>::at(skipped), RadicalInverse::<3>::at(skipped));
    let is_inside = |_: &u64| {
        let (x, y) = (xs.advance() - 0.5, ys.advance() - 0.5);
        x * x + y * y <= 0.25
    };
    (0..count).filter(is_inside).count() as i64
}

/// A counter read with its digits mirrored around the point: in base 3, 5 is 12 and gives 0.21.
struct RadicalInverse<const BASE: u64> {
    count: u64,
    /// In units of `1 / SCALE`, so that no rounding error builds up.
    mirrored: u64,
}

impl<const BASE: u64> RadicalInverse<BASE> {
    const SCALE: u64 = BASE.pow((i64::MAX as u64).ilog(BASE));

    fn at(count: u64) -> Self {
        let (mut mirrored, mut rest, mut weight) = (0, count, Self::SCALE / BASE);
        while rest > 0 {
            (mirrored, rest, weight) = (mirrored + rest % BASE * weight, rest / BASE, weight / BASE);
        }
        Self { count, mirrored }
    }

    fn advance(&mut self) -> f64 {
        let (mut rest, mut weight) = (self.count, Self::SCALE / BASE);
        while rest % BASE == BASE - 1 {
            (self.mirrored, rest, weight) = (self.mirrored - (BASE - 1) * weight, rest / BASE, weight / BASE);
        }
        (self.count, self.mirrored) = (self.count + 1, self.mirrored + weight);
        self.mirrored as f64 / Self::SCALE as f64
    }
}

/// Four times the share, rounded half up.
fn estimate(inside: u64, total: u64) -> String {
    let (unit, total) = (10u128.pow(DECIMALS), u128::from(total));
    let scaled = (4 * u128::from(inside) * unit + total / 2) / total;
    format!("{}.{:0width$}", scaled / unit, scaled % unit, width = DECIMALS as usize)
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let [maps, samples] = args else { return Err(Error::usage("pi MAPS SAMPLES")) };
    let (maps, samples): (u32, u64) = (super::number("MAPS", maps)?, super::number("SAMPLES", samples)?);
    let total = samples.checked_mul(maps.into()).filter(|total| (1..=MOST_POINTS).contains(total));
    let total =
        total.ok_or_else(|| Error::other(format!("MAPS times SAMPLES must be from 1 to {MOST_POINTS}")))?;
    writeln!(io::stdout(), "Number of Maps  = {maps}\nSamples per Map = {samples}")?;
    let started = Instant::now();
    let outcome = cluster.job(Pi { maps, samples }).name("QuasiMonteCarlo").reducers(0).run()?;
    let (seconds, pi) =
        (started.elapsed().as_secs_f64(), estimate(outcome.counters.get(GROUP, INSIDE) as u64, total));
    Ok(writeln!(io::stdout(), "Job Finished in {seconds:.3} seconds\nEstimated value of Pi is {pi}")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_hadoops() {
        for (maps, samples, expected) in
            [(10, 100, "3.14800000000000000000"), (7, 1001, "3.14200085628657057228")]
        {
            let inside: i64 = (0..maps).map(|map| points_inside(map * samples, samples)).sum();
            assert_eq!(estimate(inside as u64, maps * samples), expected);
        }
    }
}
