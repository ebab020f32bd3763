//! A queue's configuration, in terms that every policy shares.

use std::collections::BTreeMap;

use heddle_yarn::Resource;

use crate::Acl;
use crate::amount::{self, Portions};

pub const ROOT_PATH: &str = "root";
/// Queues below the root. The engine recurses over the tree.
pub const MAX_DEPTH: usize = 16;
/// In a configuration. Each costs a little time whenever a node comes or goes.
pub const MAX_QUEUES: usize = 20_000;
pub const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct QueueSpec {
    pub path: String,
    pub is_leaf: bool,
    pub is_stopped: bool,
    /// Made on demand, and removed with its last application.
    pub is_dynamic: bool,
    pub makes_children: bool,
    /// The order among its children or applications.
    pub order: Order,
    pub weighs_by_size: bool,
    pub weight: f64,
    pub priority: i32,
    /// Percentages are of the parent in the capacity scheduler, and of the cluster in the fair one.
    pub minimum: Portions,
    pub maximum: Portions,
    pub maximum_allocation: Resource,
    pub submit_acl: Acl,
    pub administer_acl: Acl,
    /// If there are any, an application's priority needs one of them.
    pub priority_grants: Vec<PriorityGrant>,
    pub default_priority: i32,
    pub max_applications: Option<usize>,
    pub max_running: Option<usize>,
    /// `None` for no limit.
    pub master_share: Option<f64>,
    pub user_limits: Option<UserLimits>,
    pub default_lifetime_s: Option<u64>,
    pub maximum_lifetime_s: Option<u64>,
    pub is_preemptable: bool,
    pub starvation: Starvation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The highest priority, then the oldest.
    Fifo,
    /// Those below their minimum memory, then the least memory for its weight.
    Fair,
    /// The same, by whichever of memory and vcores is the larger part of the cluster.
    DominantResource,
    /// The smallest part of its guarantee in use.
    Utilization,
    /// Those below their guarantee, then the highest priority, then as `Utilization`.
    PriorityUtilization,
}

#[derive(Clone, Debug)]
pub struct UserLimits {
    pub minimum_percent: f64,
    /// A multiple of the queue's guarantee. `None` for no limit.
    pub factor: Option<f64>,
    pub weights: BTreeMap<String, f64>,
}

#[derive(Clone, Debug)]
pub struct PriorityGrant {
    pub acl: Acl,
    pub maximum: i32,
    pub default: Option<i32>,
}

/// When the fair scheduler preempts for a queue. Without a time-out it never does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Starvation {
    pub below_minimum_ms: Option<u64>,
    pub below_share_ms: Option<u64>,
    /// The fraction of its fair share below which an application starves.
    pub threshold: f64,
}

impl QueueSpec {
    /// A queue with no guarantee and no limits.
    pub fn new(path: &str, is_leaf: bool) -> Self {
        Self {
            path: path.to_owned(),
            is_leaf,
            is_stopped: false,
            is_dynamic: false,
            makes_children: false,
            order: if is_leaf { Order::Fifo } else { Order::Utilization },
            weighs_by_size: false,
            weight: 1.0,
            priority: 0,
            minimum: amount::NONE,
            maximum: amount::ALL,
            maximum_allocation: Resource::MAX,
            submit_acl: if path == ROOT_PATH { Acl::everyone() } else { Acl::default() },
            administer_acl: Acl::default(),
            priority_grants: Vec::new(),
            default_priority: 0,
            max_applications: None,
            max_running: None,
            master_share: None,
            user_limits: None,
            default_lifetime_s: None,
            maximum_lifetime_s: None,
            is_preemptable: true,
            starvation: Starvation::default(),
        }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit_once('.').map_or(&self.path, |(_, name)| name)
    }
}

pub fn parent_path(path: &str) -> Option<&str> {
    Some(path.rsplit_once('.')?.0)
}

/// `name` with `root.` in front, unless it has that.
pub fn rooted(name: &str) -> String {
    if name.split('.').next() == Some(ROOT_PATH) { name.to_owned() } else { format!("{ROOT_PATH}.{name}") }
}

/// The name of a user or group as part of a queue's path.
pub fn path_part(name: &str) -> String {
    name.trim().replace('.', "_dot_")
}

/// The error says what is wrong with the path.
pub fn check_path(path: &str) -> Result<(), String> {
    let is_bad = |name: &str| {
        name.is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.trim() != name
            || name.contains(char::is_control)
    };
    if path.split('.').count() > MAX_DEPTH + 1 {
        Err(format!("queues nest at most {MAX_DEPTH} deep"))
    } else if path.split('.').any(is_bad) {
        Err(format!(
            "each name in a path has 1 to {MAX_NAME_BYTES} printable bytes and no space at either end"
        ))
    } else {
        Ok(())
    }
}
