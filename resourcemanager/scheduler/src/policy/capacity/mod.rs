//! The capacity scheduler: each queue is guaranteed a part of its parent, and may borrow up to a maximum.

mod guarantees;
mod keys;
mod mappings;
mod placement;
mod preemption;
mod queues;
mod values;

use heddle_common::Config;
use heddle_yarn::Resource;

use self::mappings::Mappings;
use self::preemption::Preemption;
use self::queues::Queues;
use super::{Limit, Plan, Policy, PreemptionTiming, Rules, Snapshot};
use crate::amount::{Arithmetic, UNLIMITED};
use crate::engine::tree::Tree;
use crate::queue_spec::QueueSpec;
use crate::{Configuration, LoadError, Refusal, Submission, settings};

struct Capacity {
    queues: Queues,
    mappings: Mappings,
    preemption: Preemption,
    counts_vcores: bool,
    minimum: Resource,
    max_applications: usize,
}

pub fn read(config: &Config, mut rules: Rules) -> Result<Configuration, LoadError> {
    let calculator = config.get(&settings::CALCULATOR)?.to_ascii_lowercase();
    rules.counts_vcores = match calculator.rsplit('.').next() {
        Some("dominantresourcecalculator") => true,
        Some("defaultresourcecalculator") => false,
        _ => {
            let expected = "DefaultResourceCalculator or DominantResourceCalculator";
            return Err(config.refuse(settings::CALCULATOR.key, expected).into());
        }
    };
    rules.file = config.file_of(&settings::QUEUE_CHILDREN.key_at("root")).map(Into::into);
    rules.max_running_per_user = config.get(&settings::MAX_RUNNING_PER_USER)?;
    for user in keys::placeholders(config, &settings::USER_MAX_RUNNING) {
        let limit = config.get_at(&settings::USER_MAX_RUNNING, user)?;
        rules.max_running_by_user.extend(limit.map(|limit| (user.to_owned(), limit)));
    }
    if config.get(&settings::CAPACITY_PREEMPTION)? && !config.get(&settings::CAPACITY_PREEMPTION_OBSERVES)? {
        let (interval, wait) = (&settings::CAPACITY_PREEMPTION_INTERVAL, &settings::CAPACITY_KILL_WAIT);
        rules.preemption = Some(PreemptionTiming::read(config, interval, wait)?);
    }
    let policy = Capacity {
        queues: Queues::new(config)?,
        mappings: Mappings::read(config)?,
        preemption: Preemption::read(config)?,
        counts_vcores: rules.counts_vcores,
        minimum: rules.minimum,
        max_applications: rules.max_applications,
    };
    let queues = policy.queues.read_all()?;
    policy.mappings.check(config, &Tree::new(queues.clone()))?;
    Ok(Configuration { policy: Box::new(policy), rules, queues })
}

impl Policy for Capacity {
    fn place(&self, tree: &Tree, submission: &Submission) -> Result<String, Refusal> {
        placement::place(&self.mappings, tree, submission)
    }

    fn find(&self, tree: &Tree, name: &str) -> Result<usize, Refusal> {
        tree.find(&placement::full_path(tree, name.trim())?).ok_or_else(|| tree.unknown(name))
    }

    fn make_queue(&self, tree: &Tree, parent: usize, path: &str, is_leaf: bool) -> Result<QueueSpec, String> {
        self.queues.make(tree, parent, path, is_leaf)
    }

    fn apportion(&self, tree: &mut Tree, total: Resource) {
        guarantees::apportion(self, tree, total);
    }

    /// A share of what the queue could hold if the others stayed as they are, or else of its guarantee.
    fn masters_limit(&self, tree: &Tree, leaf: usize, share: f64) -> Resource {
        let free = tree.lineage(leaf).map(|queue| tree[queue].shares.maximum.minus(tree[queue].committed()));
        let reach = free.fold(UNLIMITED, Resource::at_most).plus(tree[leaf].committed());
        let shares = tree[leaf].shares;
        reach.at_most(shares.maximum).at_least(shares.minimum).times(share).rounded_up(self.minimum)
    }

    fn plan_preemption(&mut self, snapshot: &Snapshot) -> Plan {
        self.preemption.plan(snapshot)
    }

    fn setting(&self, limit: Limit, subject: &str) -> String {
        match limit {
            Limit::Maximum => settings::QUEUE_MAXIMUM_CAPACITY.key_at(subject),
            Limit::Allocation => settings::QUEUE_MAXIMUM_ALLOCATION.key_at(subject),
            Limit::MasterShare => settings::QUEUE_MASTER_SHARE.key_at(subject),
            Limit::UserFactor => settings::QUEUE_USER_FACTOR.key_at(subject),
            Limit::UserPercent => settings::QUEUE_USER_PERCENT.key_at(subject),
            Limit::Applications => settings::QUEUE_MAX_APPLICATIONS.key_at(subject),
            Limit::Running => settings::QUEUE_MAX_RUNNING.key_at(subject),
            Limit::UserRunning => settings::USER_MAX_RUNNING.key_at(subject),
            Limit::SubmitAcl => settings::QUEUE_SUBMIT_ACL.key_at(subject),
            Limit::PriorityAcl => settings::QUEUE_PRIORITY_ACL.key_at(subject),
        }
    }
}
