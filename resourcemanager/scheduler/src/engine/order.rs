//! Who goes first among siblings: each order as a number, lowest first.

use heddle_yarn::Resource;

use super::application::Application;
use super::tree::Queue;
use crate::amount::{Arithmetic, NOTHING};
use crate::policy::Scale;
use crate::queue_spec::Order;

/// A tier, then a load, then a number that breaks ties.
pub type Rank = u128;

/// The bits of a float that is not negative sort as the float does.
fn rank(tier: u64, load: f64, tie: u64) -> Rank {
    const TIE_BITS: u32 = 48;
    const LOAD_BITS: u32 = 46;
    let load = load.to_bits() >> (63 - LOAD_BITS);
    u128::from(tier) << (LOAD_BITS + TIE_BITS)
        | u128::from(load) << TIE_BITS
        | u128::from(tie) & ((1 << TIE_BITS) - 1)
}

/// From 0 for the highest priority to just under 2³².
fn urgency(priority: i32) -> u64 {
    (i64::from(i32::MAX) - i64::from(priority)) as u64
}

pub fn of_queue(order: Order, queue: &Queue, scale: Scale) -> Rank {
    let held = queue.usage.held();
    match order {
        Order::Utilization | Order::PriorityUtilization => {
            let is_guaranteed = queue.shares.minimum.memory_mb > 0;
            let load = if is_guaranteed {
                scale.fraction(held, queue.shares.minimum)
            } else {
                scale.of_cluster(held)
            };
            let class = match order {
                Order::PriorityUtilization => u64::from(load >= 1.0) << 32 | urgency(queue.spec.priority),
                _ => 0,
            };
            // The larger guarantee wins a tie.
            rank(u64::from(!is_guaranteed) << 33 | class, load, !queue.shares.minimum.memory_mb)
        }
        Order::Fifo | Order::Fair => {
            let minimum = queue.shares.minimum.at_most(queue.usage.demand());
            fairly(held.memory_mb as f64, minimum.memory_mb as f64, queue.spec.weight, 0)
        }
        Order::DominantResource => dominantly(held, queue.shares.minimum, queue.spec.weight, scale, 0),
    }
}

pub fn of_application(leaf: &Queue, application: &Application, scale: Scale) -> Rank {
    let (held, weight) = (application.counted.held(), application.weight(leaf));
    match leaf.spec.order {
        Order::Fair => fairly(held.memory_mb as f64, 0.0, weight, application.arrival),
        Order::DominantResource => dominantly(held, NOTHING, weight, scale, application.arrival),
        _ => rank(urgency(application.priority), 0.0, application.arrival),
    }
}

fn fairly(held: f64, minimum: f64, weight: f64, tie: u64) -> Rank {
    if held < minimum {
        rank(0, held / minimum, tie)
    } else if weight > 0.0 {
        rank(1, held / weight, tie)
    } else {
        rank(2, held, tie)
    }
}

fn dominantly(held: Resource, minimum: Resource, weight: f64, scale: Scale, tie: u64) -> Rank {
    let in_mb = |amount: Resource| [amount.memory_mb as f64, amount.vcores as f64 * scale.mb_per_vcore];
    let held = in_mb(held);
    let dominant = usize::from(held[1] > held[0]);
    fairly(held[dominant], in_mb(minimum)[dominant], weight, tie)
}
