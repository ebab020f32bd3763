//! Queues from the `yarn.scheduler.capacity` keys: those that are listed, and those made from templates.

use std::collections::{BTreeMap, BTreeSet};

use heddle_common::config::Setting;
use heddle_common::{Config, ConfigError};
use heddle_yarn::Resource;

use super::keys::{Keys, lifetimes, maximum_allocation, placeholders};
use super::values;
use crate::amount::{self, ALL, Arithmetic, NONE, Portion, Portions};
use crate::engine::tree::Tree;
use crate::policy::rules::fraction;
use crate::queue_spec::{self, MAX_QUEUES, QueueSpec, ROOT_PATH, UserLimits};
use crate::{LoadError, settings};

pub struct Queues {
    config: Config,
    /// By the queue or template under which they are written, then by user.
    user_weights: BTreeMap<String, BTreeMap<String, f64>>,
}

/// What a queue has where it sets nothing.
#[derive(Clone, Copy)]
struct Defaults {
    capacity: Portions,
    user_factor: f64,
    master_share: f64,
}

impl Queues {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let mut user_weights: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        for name in placeholders(config, &settings::QUEUE_USER_WEIGHT) {
            let Some((place, user)) = name.split_once(".user-settings.") else { continue };
            let weight = config.get_at(&settings::QUEUE_USER_WEIGHT, name)?;
            if weight < 0.0 {
                return Err(config.refuse(&settings::QUEUE_USER_WEIGHT.key_at(name), "0 or more"));
            }
            user_weights.entry(place.to_owned()).or_default().insert(user.to_owned(), weight);
        }
        Ok(Self { config: config.clone(), user_weights })
    }

    /// The listed queues, each parent before its children.
    pub fn read_all(&self) -> Result<Vec<QueueSpec>, LoadError> {
        let root = self.listed(ROOT_PATH, None, ALL)?;
        if root.minimum != ALL && !matches!(root.minimum[0], Portion::Weight(_) | Portion::Absolute(_)) {
            return Err(self.config.refuse(&settings::QUEUE_CAPACITY.key_at(ROOT_PATH), "100").into());
        }
        let mut all = vec![QueueSpec { maximum: ALL, ..root }];
        let mut next = 0;
        while let Some(parent) = all.get(next) {
            let paths = self.children_of(parent)?;
            if all.len() + paths.len() > MAX_QUEUES {
                return Err(self.refuse(&parent.path, format!("there may be at most {MAX_QUEUES} queues")));
            }
            let capacity = if paths.len() == 1 { ALL } else { NONE };
            let children: Result<Vec<_>, _> =
                paths.iter().map(|path| self.listed(path, Some(parent), capacity)).collect();
            let children = children?;
            self.check_family(parent, &children)?;
            if parent.makes_children {
                // A fault in a template should show now, not at some later submission.
                self.made(parent, &format!("{}.*", parent.path), true)?;
            }
            all.extend(children);
            next += 1;
        }
        Ok(all)
    }

    /// A queue made on demand, or the reason why there may be none.
    pub fn make(&self, tree: &Tree, parent: usize, path: &str, is_leaf: bool) -> Result<QueueSpec, String> {
        let depth = 1 + tree.lineage(parent).take_while(|&queue| tree[queue].spec.is_dynamic).count();
        let top = &tree[tree.lineage(parent).nth(depth - 1).expect("the root is not dynamic")].spec;
        if !top.makes_children {
            return Err(format!(
                "no queues are made below {}; see {}",
                top.path,
                settings::QUEUE_MAKES_QUEUES.key_at(&top.path)
            ));
        }
        let (levels, setting, most) = self.limits_on_making(&top.path).map_err(|error| error.to_string())?;
        if depth + usize::from(!is_leaf) > levels {
            return Err(format!("queues are made at most {levels} deep below {}", top.path));
        }
        if tree[parent].children.len() >= most {
            return Err(format!(
                "{} has {most} queues already; raise {}",
                tree[parent].spec.path,
                setting.key_at(&top.path)
            ));
        }
        self.made(&tree[parent].spec, path, is_leaf).map_err(|error| error.to_string())
    }

    /// How many levels may be made below a queue, and how many children by which setting.
    fn limits_on_making(&self, path: &str) -> Result<(usize, Setting<usize>, usize), ConfigError> {
        let config = &self.config;
        let (levels, setting) = if config.get_at(&settings::QUEUE_MAKES_LEAVES, path)? {
            (1, settings::QUEUE_MAX_MADE_LEAVES)
        } else {
            let own = config.get_at(&settings::QUEUE_MADE_DEPTH, path)?;
            (own.unwrap_or(config.get(&settings::MADE_DEPTH)?), settings::QUEUE_MAX_MADE_QUEUES)
        };
        let most = config.get_at(&setting, path)?;
        Ok((levels, setting, most))
    }

    fn children_of(&self, parent: &QueueSpec) -> Result<Vec<String>, LoadError> {
        let mut names = self.config.get_at(&settings::QUEUE_CHILDREN, &parent.path)?;
        if names.is_empty() && !parent.is_leaf && !parent.makes_children {
            names.push("default".to_owned());
        }
        if names.iter().any(|name| name.contains('.')) || BTreeSet::from_iter(&names).len() < names.len() {
            let key = settings::QUEUE_CHILDREN.key_at(&parent.path);
            return Err(self.config.refuse(&key, "a list of different names without dots").into());
        }
        let checked = |path: String| {
            queue_spec::check_path(&path).map_err(|problem| self.refuse(&parent.path, problem)).map(|()| path)
        };
        names.iter().map(|name| checked(format!("{}.{name}", parent.path))).collect()
    }

    fn refuse(&self, path: &str, problem: String) -> LoadError {
        let keys = [settings::QUEUE_CHILDREN.key_at(path), settings::QUEUE_CAPACITY.key_at(path)];
        // The queue may have no setting of its own, as a root with its default child.
        let below = format!("yarn.scheduler.capacity.{path}.");
        let of_family = self.config.iter().map(|(key, _)| key).filter(|key| key.starts_with(&below));
        let file = keys.iter().map(String::as_str).chain(of_family).find_map(|key| self.config.file_of(key));
        LoadError::Queue { file: file.map(Into::into), queue: path.to_owned(), problem }
    }

    fn defaults(&self, capacity: Portions) -> Result<Defaults, ConfigError> {
        let master_share = fraction(&self.config, &settings::MASTER_SHARE)?;
        Ok(Defaults { capacity, user_factor: self.config.get(&settings::USER_FACTOR)?, master_share })
    }

    fn listed(
        &self,
        path: &str,
        parent: Option<&QueueSpec>,
        capacity: Portions,
    ) -> Result<QueueSpec, ConfigError> {
        let keys = Keys { config: &self.config, places: vec![path.to_owned()] };
        let makes_children =
            keys.get(&settings::QUEUE_MAKES_LEAVES)? || keys.get(&settings::QUEUE_MAKES_QUEUES)?;
        let is_leaf = parent.is_some() && !makes_children && keys.get(&settings::QUEUE_CHILDREN)?.is_empty();
        Ok(QueueSpec { makes_children, ..self.read(&keys, parent, is_leaf, self.defaults(capacity)?)? })
    }

    fn made(&self, parent: &QueueSpec, path: &str, is_leaf: bool) -> Result<QueueSpec, ConfigError> {
        let mut places = vec![path.to_owned()];
        let defaults = if self.config.get_at(&settings::QUEUE_MAKES_LEAVES, &parent.path)? {
            places.push(format!("{}.leaf-queue-template", parent.path));
            self.defaults(NONE)?
        } else {
            // A template for `root.a.b` may also be written under `root.a.*` or `root.*.*`.
            let mut names = Vec::from_iter(parent.path.split('.'));
            for at in (0..names.len()).rev() {
                let kinds = [if is_leaf { "leaf-template" } else { "parent-template" }, "template"];
                places.extend(kinds.map(|kind| format!("{}.auto-queue-creation-v2.{kind}", names.join("."))));
                names[at] = "*";
            }
            Defaults { capacity: [Portion::Weight(1.0); 2], user_factor: -1.0, master_share: 1.0 }
        };
        let keys = Keys { config: &self.config, places };
        Ok(QueueSpec { makes_children: !is_leaf, ..self.read(&keys, Some(parent), is_leaf, defaults)? })
    }

    fn read(
        &self,
        keys: &Keys,
        parent: Option<&QueueSpec>,
        is_leaf: bool,
        defaults: Defaults,
    ) -> Result<QueueSpec, ConfigError> {
        let plain = QueueSpec::new(&keys.places[0], is_leaf);
        let parent = parent.unwrap_or(&plain);
        let capacity =
            |text: &str| if text.is_empty() { Ok(defaults.capacity) } else { values::capacity(text) };
        let minimum = keys.parse(&settings::QUEUE_CAPACITY, capacity)?;
        let maximum = keys.parse(&settings::QUEUE_MAXIMUM_CAPACITY, values::maximum_capacity)?;
        if !fixed_part(minimum).fits_in(amount::fixed_limit(maximum)) {
            return Err(keys.refuse(&settings::QUEUE_MAXIMUM_CAPACITY, "at least the queue's capacity"));
        }
        let count = |count: Option<i64>| usize::try_from(count?).ok();
        let shared_limit =
            count(self.config.get(&settings::MAX_APPLICATIONS_PER_QUEUE)?).filter(|&count| count > 0);
        let (default_lifetime_s, maximum_lifetime_s) = lifetimes(keys, parent)?;
        Ok(QueueSpec {
            is_stopped: keys.parse(&settings::QUEUE_STATE, values::is_stopped)?,
            order: match is_leaf {
                true => keys.parse(&settings::QUEUE_ORDERING, values::leaf_order)?,
                false => keys.parse(&settings::QUEUE_ORDERING, values::parent_order)?.unwrap_or(parent.order),
            },
            weighs_by_size: keys.get(&settings::QUEUE_WEIGHS_BY_SIZE)?,
            priority: keys.get(&settings::QUEUE_PRIORITY)?,
            minimum,
            maximum,
            maximum_allocation: maximum_allocation(keys, parent)?,
            submit_acl: keys.acl(&settings::QUEUE_SUBMIT_ACL)?.unwrap_or_else(|| plain.submit_acl.clone()),
            administer_acl: keys.acl(&settings::QUEUE_ADMINISTER_ACL)?.unwrap_or_default(),
            priority_grants: keys.parse(&settings::QUEUE_PRIORITY_ACL, values::priority_grants)?,
            default_priority: keys.get(&settings::QUEUE_DEFAULT_PRIORITY)?,
            max_applications: count(keys.get(&settings::QUEUE_MAX_APPLICATIONS)?)
                .or(shared_limit)
                .filter(|_| is_leaf),
            max_running: keys
                .get(&settings::QUEUE_MAX_RUNNING)?
                .or(self.config.get(&settings::MAX_RUNNING)?),
            master_share: Some(
                keys.number(&settings::QUEUE_MASTER_SHARE, 1.0)?.unwrap_or(defaults.master_share),
            ),
            user_limits: Some(self.user_limits(keys, parent, defaults)?),
            default_lifetime_s,
            maximum_lifetime_s,
            is_preemptable: keys
                .get(&settings::QUEUE_DISABLE_PREEMPTION)?
                .map_or(parent.is_preemptable, |is_safe| !is_safe),
            ..plain.clone()
        })
    }

    fn user_limits(
        &self,
        keys: &Keys,
        parent: &QueueSpec,
        defaults: Defaults,
    ) -> Result<UserLimits, ConfigError> {
        let mut weights =
            parent.user_limits.as_ref().map(|limits| limits.weights.clone()).unwrap_or_default();
        for own in keys.places.iter().rev().filter_map(|place| self.user_weights.get(place)) {
            weights.extend(own.clone());
        }
        let percent = keys.number(&settings::QUEUE_USER_PERCENT, 100.0)?;
        Ok(UserLimits {
            minimum_percent: percent.unwrap_or(self.config.get(&settings::USER_PERCENT)?),
            factor: Some(keys.get(&settings::QUEUE_USER_FACTOR)?.unwrap_or(defaults.user_factor))
                .filter(|&factor| factor >= 0.0),
            weights,
        })
    }

    /// Hadoop's rules for siblings, which catch a mistyped or forgotten key.
    fn check_family(&self, parent: &QueueSpec, children: &[QueueSpec]) -> Result<(), LoadError> {
        if children.is_empty() || !self.config.get(&settings::LEGACY_QUEUE_MODE)? {
            return Ok(());
        }
        let refuse = |problem| Err(self.refuse(&parent.path, problem));
        let mut written = children.iter().filter(|child| child.minimum != NONE);
        let form = |child: &QueueSpec| std::mem::discriminant(&child.minimum[0]);
        let first = written.next().unwrap_or(&children[0]);
        if let Some(other) = written.find(|other| form(other) != form(first)) {
            let (first, other, key) = (first.name(), other.name(), settings::LEGACY_QUEUE_MODE.key);
            return refuse(format!(
                "{first} and {other} write their capacities in different forms; use one, or set {key} to false"
            ));
        }
        match first.minimum[0] {
            Portion::Percent(_) => {
                let percent = |child: &QueueSpec| child.minimum[0].of(100.0);
                let sum: f64 = children.iter().map(percent).sum();
                let may_be_zero = parent.minimum == NONE
                    || matches!(parent.minimum[0], Portion::Weight(_))
                    || self.config.get_at(&settings::QUEUE_ALLOWS_ZERO_SUM, &parent.path)?;
                if (sum - 100.0).abs() > 0.05 && !(sum == 0.0 && may_be_zero) {
                    let terms = Vec::from_iter(
                        children.iter().take(20).map(|child| format!("{} {}", child.name(), percent(child))),
                    );
                    return refuse(format!(
                        "its children's capacities must add up to 100, not {} ({})",
                        sum as f32,
                        terms.join(", ")
                    ));
                }
            }
            Portion::Absolute(_) => {
                let sum = children
                    .iter()
                    .map(|child| fixed_part(child.minimum))
                    .fold(Resource::default(), Resource::plus);
                if parent.path != ROOT_PATH && !sum.fits_in(amount::fixed_limit(parent.minimum)) {
                    return refuse(format!(
                        "its children's capacities add up to {sum}, more than its own {}",
                        fixed_part(parent.minimum)
                    ));
                }
            }
            Portion::Weight(_) => {}
        }
        Ok(())
    }
}

fn fixed_part(portions: Portions) -> Resource {
    amount::portions_of(portions, Resource::default())
}
