//! The forms of the capacity scheduler's values. An error completes "must be …".

use heddle_yarn::Resource;

use crate::Acl;
use crate::amount::{self, ALL, NONE, Portion, Portions};
use crate::queue_spec::{Order, PriorityGrant};

type Parsed<T> = Result<T, &'static str>;

pub fn capacity(text: &str) -> Parsed<Portions> {
    portions(text, NONE).ok_or("a percentage from 0 to 100, a weight such as 2w, or [memory=8192,vcores=4]")
}

pub fn maximum_capacity(text: &str) -> Parsed<Portions> {
    if text.parse() == Ok(-1.0) {
        return Ok(ALL);
    }
    portions(text, ALL).ok_or("a percentage from 0 to 100, -1, or [memory=8192,vcores=4]")
}

fn portions(text: &str, missing: Portions) -> Option<Portions> {
    let portions = match text.strip_prefix('[') {
        Some(list) => amount::parse_named(list.strip_suffix(']')?, missing)?,
        None => match Portion::parse(text.trim_end_matches(['f', 'F']))? {
            Portion::Absolute(percent) => [Portion::Percent(percent); 2],
            other => [other; 2],
        },
    };
    portions
        .iter()
        .all(|portion| !matches!(portion, Portion::Percent(percent) if *percent > 100.0))
        .then_some(portions)
}

/// `None` for no text.
pub fn allocation(text: &str) -> Parsed<Option<Resource>> {
    let named =
        amount::parse_named(text.trim_matches(['[', ']']), ALL).ok_or("such as memory-mb=4096,vcores=2")?;
    Ok((!text.is_empty()).then(|| amount::fixed_limit(named)))
}

pub fn is_stopped(text: &str) -> Parsed<bool> {
    match text.to_ascii_uppercase().as_str() {
        "" | "RUNNING" => Ok(false),
        "STOPPED" => Ok(true),
        _ => Err("RUNNING or STOPPED"),
    }
}

pub fn leaf_order(text: &str) -> Parsed<Order> {
    match text.to_ascii_lowercase().rsplit('.').next().unwrap_or_default() {
        "" | "fifo" | "fifo-with-partitions" | "fifo-for-pending-apps" | "fifoorderingpolicy" => {
            Ok(Order::Fifo)
        }
        "fair" | "fairorderingpolicy" => Ok(Order::Fair),
        _ => Err("fifo or fair in a leaf queue"),
    }
}

/// `None` for no text.
pub fn parent_order(text: &str) -> Parsed<Option<Order>> {
    match text.to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "utilization" => Ok(Some(Order::Utilization)),
        "priority-utilization" => Ok(Some(Order::PriorityUtilization)),
        _ => Err("utilization or priority-utilization in a parent queue"),
    }
}

pub fn priority_grants(text: &str) -> Parsed<Vec<PriorityGrant>> {
    let groups = text.split(['[', ']']).map(str::trim).filter(|group| !matches!(*group, "" | "*" | ","));
    let grants: Option<_> = groups.map(priority_grant).collect();
    grants.ok_or("* or such as [user=alice group=ops max_priority=5 default_priority=2]")
}

fn priority_grant(text: &str) -> Option<PriorityGrant> {
    let (mut users, mut groups, mut maximum, mut default) = ("", "", None, None);
    for assignment in text.split_whitespace() {
        let (name, value) = assignment.split_once('=')?;
        match name.to_ascii_lowercase().as_str() {
            "user" => users = value,
            "group" => groups = value,
            "max_priority" => maximum = Some(value.parse().ok()?),
            "default_priority" => default = Some(value.parse().ok()?),
            _ => return None,
        }
    }
    Some(PriorityGrant { acl: Acl::new(users, groups), maximum: maximum?, default })
}
