//! The forms of the allocation file's values. An error completes "must be …".

use heddle_common::config::SettingValue;

use crate::amount::{self, Portion, Portions};
use crate::queue_spec::Order;

type Parsed<T> = Result<T, String>;

/// `missing` stands for a resource that is not named.
pub fn resources(text: &str, missing: Portions) -> Parsed<Portions> {
    let text = text.to_ascii_lowercase();
    let portions = match Portion::parse(&text) {
        Some(percent @ Portion::Percent(_)) => Some([percent; 2]),
        _ if text.contains('=') => amount::parse_named(&text, missing),
        _ => with_units(&text, missing),
    };
    let is_sound =
        |portion: &Portion| !matches!(portion, Portion::Weight(_) | Portion::Percent(100.000_001..));
    portions.filter(|portions| portions.iter().all(is_sound)).ok_or_else(|| {
        "such as `4096 mb, 2 vcores`, `memory-mb=4096, vcores=2`, `50%` or `50% memory, 25% cpu`".to_owned()
    })
}

/// Parses `4096 mb, 2 vcores` or `50% memory, 25% cpu`, in either order and with or without the comma.
fn with_units(text: &str, missing: Portions) -> Option<Portions> {
    const UNITS: [(&str, usize, bool); 4] =
        [("mb", 0, false), ("vcores", 1, false), ("memory", 0, true), ("cpu", 1, true)];
    let (mut portions, mut rest) = (missing, text);
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let &(unit, part, is_percent) = UNITS.iter().find(|(unit, ..)| after.starts_with(unit))?;
        portions[part] =
            Portion::parse(number).filter(|portion| matches!(portion, Portion::Percent(_)) == is_percent)?;
        rest = after[unit.len()..].trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if rest.is_empty() {
            return Some(portions);
        }
    }
}

pub fn order(text: &str) -> Parsed<Order> {
    match text.to_ascii_lowercase().rsplit('.').next().unwrap_or_default() {
        "fair" | "fairsharepolicy" => Ok(Order::Fair),
        "drf" | "dominantresourcefairnesspolicy" => Ok(Order::DominantResource),
        "fifo" | "fifopolicy" => Ok(Order::Fifo),
        _ => Err("fair, drf or fifo".to_owned()),
    }
}

pub fn parent_order(text: &str) -> Parsed<Order> {
    order(text)
        .ok()
        .filter(|&order| order != Order::Fifo)
        .ok_or_else(|| "fair or drf, as fifo is only for leaf queues".to_owned())
}

pub fn weight(text: &str) -> Parsed<f64> {
    f64::parse(text)
        .ok()
        .filter(|weight| (0.0..1e15).contains(weight))
        .ok_or_else(|| "a number, 0 or more".to_owned())
}

/// A negative number means no limit.
pub fn master_share(text: &str) -> Parsed<Option<f64>> {
    Ok(Some(f64::parse(text)?.min(1.0)).filter(|&share| share >= 0.0))
}

pub fn threshold(text: &str) -> Parsed<f64> {
    Ok(f64::parse(text)?.clamp(0.0, 1.0))
}

/// From seconds. A negative number takes the parent's.
pub fn timeout_ms(text: &str) -> Parsed<Option<u64>> {
    Ok(u64::try_from(i64::parse(text)?).ok().map(|seconds| seconds.saturating_mul(1000)))
}
