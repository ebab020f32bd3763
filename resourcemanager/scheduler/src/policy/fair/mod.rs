//! The fair scheduler: the queues that have applications share their parent by weight.

mod allocations;
mod placement;
mod preemption;
mod values;

use std::path::PathBuf;

use heddle_common::config::Element;
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use self::allocations::{Allocations, Template};
use self::placement::Rule;
use self::preemption::Preemption;
use super::rules::fraction;
use super::shares::{Party, divide};
use super::{Limit, Plan, Policy, PreemptionTiming, Rules, Snapshot};
use crate::amount::{Arithmetic, portions_of, ratio, whole_or_more};
use crate::engine::tree::{Queue, ROOT, Shares, Tree};
use crate::queue_spec::{Order, QueueSpec, rooted};
use crate::{Configuration, LoadError, Refusal, Submission, settings};

struct Fair {
    /// The allocation file, as messages name it.
    file: String,
    template: Template,
    rules: Vec<Rule>,
    preemption: Preemption,
}

/// `None` if no file is named and there is no folder in which to look for the default one.
pub fn allocation_file(config: &Config) -> Result<Option<PathBuf>, ConfigError> {
    let file = config.get(&settings::ALLOCATION_FILE)?;
    let is_named = config.lookup(settings::ALLOCATION_FILE.key)?.is_some();
    Ok(config.dir().map(|dir| dir.join(&file)).or(is_named.then_some(file)))
}

pub fn read(config: &Config, mut rules: Rules) -> Result<Configuration, LoadError> {
    let is_default = config.get(&settings::ALLOCATION_FILE)?.as_os_str() == settings::ALLOCATION_FILE.default;
    rules.file = allocation_file(config)?.filter(|file| !is_default || file.symlink_metadata().is_ok());
    let top = rules.file.as_deref().map(Element::read).transpose()?;
    let allocations = Allocations::read(top.as_ref(), config.get(&settings::FAIR_WEIGHS_BY_SIZE)?)?;
    rules.max_running_per_user = allocations.max_running_per_user;
    rules.max_running_by_user = allocations.max_running_by_user;
    rules.reservable_nodes = fraction(config, &settings::RESERVABLE_NODES)?;
    if config.get(&settings::FAIR_PREEMPTION)? {
        let (interval, wait) = (&settings::FAIR_PREEMPTION_INTERVAL, &settings::FAIR_KILL_WAIT);
        rules.preemption = Some(PreemptionTiming::read(config, interval, wait)?);
    }
    let policy = Fair {
        file: rules
            .file
            .as_ref()
            .map_or(settings::ALLOCATION_FILE.default.to_owned(), |file| file.display().to_string()),
        template: allocations.template,
        rules: if allocations.rules.is_empty() {
            placement::default_rules(config)?
        } else {
            allocations.rules
        },
        preemption: Preemption::new(fraction(config, &settings::FAIR_PREEMPTION_UTILIZATION)?),
    };
    Ok(Configuration { policy: Box::new(policy), rules, queues: allocations.queues })
}

impl Policy for Fair {
    fn place(&self, tree: &Tree, submission: &Submission) -> Result<String, Refusal> {
        placement::place(&self.rules, tree, submission).ok_or_else(|| Refusal::RejectedByRules {
            user: submission.user.name.clone(),
            queue: super::requested_queue(submission).unwrap_or("default").to_owned(),
            setting: format!("<queuePlacementPolicy> in {}", self.file),
        })
    }

    fn find(&self, tree: &Tree, name: &str) -> Result<usize, Refusal> {
        tree.find(&rooted(name.trim())).ok_or_else(|| tree.unknown(name))
    }

    fn make_queue(&self, tree: &Tree, parent: usize, path: &str, is_leaf: bool) -> Result<QueueSpec, String> {
        Ok(self.template.made(&tree[parent].spec, path, is_leaf))
    }

    fn apportion(&self, tree: &mut Tree, total: Resource) {
        for index in tree.top_down() {
            let queue = &mut tree[index];
            let minimum = portions_of(queue.spec.minimum, total);
            let maximum = portions_of(queue.spec.maximum, total).at_least(minimum).at_most(total);
            let maximum_fraction = ratio(maximum.memory_mb as f64, total.memory_mb as f64);
            queue.shares = Shares { minimum, maximum, maximum_fraction, ..Shares::default() };
        }
        let root = &mut tree[ROOT].shares;
        (root.fair, root.steady, root.fraction) = (total, total, 1.0);
        share_out(
            tree,
            ROOT,
            total,
            |_| true,
            |shares, steady| {
                shares.steady = steady;
                shares.fraction = ratio(steady.memory_mb as f64, total.memory_mb as f64);
            },
        );
    }

    fn share_among_running(&self, tree: &mut Tree, top: usize) -> bool {
        let share = tree[top].shares.fair;
        share_out(tree, top, share, |queue| queue.census.running > 0, |shares, fair| shares.fair = fair);
        true
    }

    /// A share of its fair share. Where that is nothing, as vcores are unless its parents use `drf`, the
    /// room that is free stands in, or the same part of the cluster as it has of the memory.
    fn masters_limit(&self, tree: &Tree, leaf: usize, share: f64) -> Resource {
        let (Shares { fair, maximum, .. }, total) = (tree[leaf].shares, tree[ROOT].shares.fair);
        let in_proportion = total.times(ratio(fair.memory_mb as f64, total.memory_mb as f64));
        let stand_in = total.minus(tree[ROOT].committed()).at_least(in_proportion).at_most(maximum);
        let base = fair.combine(stand_in, |fair, stand_in| if fair > 0 { fair } else { stand_in });
        whole_or_more(base.parts().map(|part| part * share))
    }

    fn plan_preemption(&mut self, snapshot: &Snapshot) -> Plan {
        self.preemption.plan(snapshot)
    }

    fn setting(&self, limit: Limit, subject: &str) -> String {
        let element = match limit {
            Limit::Maximum => "maxResources",
            Limit::Allocation => "maxContainerAllocation",
            Limit::MasterShare | Limit::UserFactor | Limit::UserPercent => "maxAMShare",
            Limit::Applications | Limit::Running | Limit::UserRunning => "maxRunningApps",
            Limit::SubmitAcl | Limit::PriorityAcl => "aclSubmitApps",
        };
        let owner = if matches!(limit, Limit::UserRunning) { "user" } else { "queue" };
        format!("<{element}> of {owner} {subject} in {}", self.file)
    }
}

/// Divides `share` among the queues below `top` that take part, level by level.
fn share_out(
    tree: &mut Tree,
    top: usize,
    share: Resource,
    takes_part: impl Fn(&Queue) -> bool,
    set: impl Fn(&mut Shares, Resource),
) {
    let mut open = vec![(top, share)];
    while let Some((index, share)) = open.pop() {
        let queue = &tree[index];
        let vcores = if queue.spec.order == Order::DominantResource { share.vcores } else { 0 };
        let parts = [0, 1].map(|part| {
            let total = Resource { vcores, ..share }.parts()[part];
            let party = |child: &Queue| Party {
                weight: child.spec.weight,
                minimum: child.shares.minimum.parts()[part],
                maximum: if total > 0.0 && takes_part(child) {
                    child.shares.maximum.parts()[part]
                } else {
                    0.0
                },
            };
            divide(total, &Vec::from_iter(queue.children.iter().map(|&child| party(&tree[child]))))
        });
        for (at, child) in queue.children.clone().into_iter().enumerate() {
            let share = whole_or_more([parts[0][at], parts[1][at]]);
            set(&mut tree[child].shares, share);
            if !tree[child].children.is_empty() {
                open.push((child, share));
            }
        }
    }
}
