//! The allocation file. As in Hadoop, elements that mean nothing where they stand are passed over.

use std::collections::BTreeMap;

use heddle_common::ConfigError;
use heddle_common::config::{Element, SettingValue};
use heddle_yarn::Resource;

use super::placement::Rule;
use super::values;
use crate::Acl;
use crate::amount::{self, ALL, Arithmetic, NONE, Portion, Portions};
use crate::queue_spec::{self, MAX_QUEUES, Order, QueueSpec, ROOT_PATH, Starvation};

pub struct Allocations {
    /// Each parent before its children.
    pub queues: Vec<QueueSpec>,
    pub template: Template,
    pub rules: Vec<Rule>,
    pub max_running_per_user: Option<usize>,
    pub max_running_by_user: BTreeMap<String, usize>,
}

/// What a queue has where it sets nothing, or is made on demand.
pub struct Template {
    order: Order,
    weighs_by_size: bool,
    maximum: Portions,
    max_running: Option<usize>,
    master_share: Option<f64>,
    /// Each parent's `maxChildResources`, by path.
    child_maximums: BTreeMap<String, Portions>,
}

impl Template {
    pub fn made(&self, parent: &QueueSpec, path: &str, is_leaf: bool) -> QueueSpec {
        let maximum = self.child_maximums.get(&parent.path).copied().unwrap_or(self.maximum);
        QueueSpec { maximum, ..self.below(parent, path, is_leaf) }
    }

    fn below(&self, parent: &QueueSpec, path: &str, is_leaf: bool) -> QueueSpec {
        QueueSpec {
            makes_children: !is_leaf,
            order: self.order,
            weighs_by_size: self.weighs_by_size,
            maximum: self.maximum,
            maximum_allocation: parent.maximum_allocation,
            max_running: self.max_running,
            master_share: self.master_share,
            is_preemptable: parent.is_preemptable,
            starvation: parent.starvation,
            ..QueueSpec::new(path, is_leaf)
        }
    }
}

/// The elements inside a queue, a user or the file. A queue that is declared twice has those of both.
struct Fields<'a> {
    /// Begins a message.
    owner: String,
    elements: Vec<&'a Element>,
}

impl<'a> Fields<'a> {
    fn inside(owner: String, parents: &[&'a Element]) -> Self {
        Self { owner, elements: parents.iter().flat_map(|parent| &parent.children).collect() }
    }

    fn all(&self, names: &[&str]) -> impl DoubleEndedIterator<Item = &'a Element> {
        self.elements
            .iter()
            .copied()
            .filter(|element| names.iter().any(|name| element.name.eq_ignore_ascii_case(name)))
    }

    /// The last one wins.
    fn get<T>(
        &self,
        names: &[&str],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        let read = |element: &Element| {
            let (name, text) = (&element.name, element.text.trim());
            parse(text).map_err(|expected| {
                element.refuse(format!("{}<{name}> is {text:?}, but must be {expected}", self.owner))
            })
        };
        self.all(names).next_back().map(read).transpose()
    }

    fn resources(&self, name: &str, missing: Portions) -> Result<Option<Portions>, ConfigError> {
        self.get(&[name], |text| values::resources(text, missing))
    }

    fn acl(&self, name: &str) -> Option<Acl> {
        self.all(&[name]).next_back().map(|element| Acl::parse(&element.text))
    }

    fn starvation(
        &self,
        [minimum, share, threshold]: [&[&str]; 3],
        inherited: Starvation,
    ) -> Result<Starvation, ConfigError> {
        Ok(Starvation {
            below_minimum_ms: self.get(minimum, values::timeout_ms)?.flatten().or(inherited.below_minimum_ms),
            below_share_ms: self.get(share, values::timeout_ms)?.flatten().or(inherited.below_share_ms),
            threshold: self.get(threshold, values::threshold)?.unwrap_or(inherited.threshold),
        })
    }
}

const QUEUE: &[&str] = &["queue", "pool"];

impl Allocations {
    /// Without a file there is only the root.
    pub fn read(top: Option<&Element>, weighs_by_size: bool) -> Result<Self, ConfigError> {
        if let Some(top) = top.filter(|top| !top.name.eq_ignore_ascii_case("allocations")) {
            return Err(
                top.refuse(format!("the outermost element is <{}>, but must be <allocations>", top.name))
            );
        }
        let fields = Fields::inside(String::new(), top.as_slice());
        let order = fields
            .get(&["defaultQueueSchedulingPolicy", "defaultQueueSchedulingMode"], values::parent_order)?;
        let rules = fields.all(&["queuePlacementPolicy"]).next_back().map(Rule::read_all).transpose()?;
        let mut allocations = Self {
            queues: Vec::new(),
            template: Template {
                order: order.unwrap_or(Order::Fair),
                weighs_by_size,
                maximum: fields.resources("queueMaxResourcesDefault", ALL)?.unwrap_or(ALL),
                max_running: fields.get(&["queueMaxAppsDefault"], usize::parse)?,
                master_share: fields
                    .get(&["queueMaxAMShareDefault"], values::master_share)?
                    .unwrap_or(Some(0.5)),
                child_maximums: BTreeMap::new(),
            },
            rules: rules.unwrap_or_default(),
            max_running_per_user: fields.get(&["userMaxAppsDefault"], usize::parse)?,
            max_running_by_user: BTreeMap::new(),
        };
        for user in fields.all(&["user"]) {
            let name = name_of(user);
            let limit =
                Fields::inside(format!("user {name}: "), &[user]).get(&["maxRunningApps"], usize::parse)?;
            allocations.max_running_by_user.extend(limit.map(|limit| (name.to_owned(), limit)));
        }
        let names: [&[&str]; 3] = [
            &["defaultMinSharePreemptionTimeout"],
            &["defaultFairSharePreemptionTimeout", "fairSharePreemptionTimeout"],
            &["defaultFairSharePreemptionThreshold"],
        ];
        let starvation = fields.starvation(names, Starvation { threshold: 0.5, ..Starvation::default() })?;
        allocations.add_queue(
            &QueueSpec { starvation, ..QueueSpec::new("", false) },
            ROOT_PATH,
            &root_fields(&fields)?,
            true,
        )?;
        Ok(allocations)
    }

    fn add_queue(
        &mut self,
        parent: &QueueSpec,
        path: &str,
        fields: &Fields,
        is_parent: bool,
    ) -> Result<(), ConfigError> {
        let is_leaf = !is_parent && fields.all(QUEUE).next().is_none();
        let spec = read_queue(fields, self.template.below(parent, path, is_leaf))?;
        if let Some(maximum) = fields.resources("maxChildResources", ALL)? {
            self.template.child_maximums.insert(path.to_owned(), maximum);
        }
        self.queues.push(spec.clone());
        let mut children: BTreeMap<&str, Vec<&Element>> = BTreeMap::new();
        for child in fields.all(QUEUE) {
            children.entry(name_of(child)).or_default().push(child);
        }
        for (name, declarations) in children {
            let path = format!("{path}.{name}");
            let refuse = |problem: String| declarations[0].refuse(format!("queue {path}: {problem}"));
            if name.contains('.') {
                return Err(refuse("a name may have no dot; put one <queue> inside another".to_owned()));
            }
            if self.queues.len() >= MAX_QUEUES {
                return Err(refuse(format!("there may be at most {MAX_QUEUES} queues")));
            }
            queue_spec::check_path(&path).map_err(refuse)?;
            let is_parent = |queue: &&Element| {
                queue.attribute("type").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("parent"))
            };
            let fields = Fields::inside(format!("queue {path}: "), &declarations);
            self.add_queue(&spec, &path, &fields, declarations.iter().any(is_parent))?;
        }
        Ok(())
    }
}

fn name_of(element: &Element) -> &str {
    element.attribute("name").unwrap_or_default().trim()
}

/// The file may leave the root out, and list its children.
fn root_fields<'a>(file: &Fields<'a>) -> Result<Fields<'a>, ConfigError> {
    let (roots, others): (Vec<_>, Vec<_>) =
        file.all(QUEUE).partition(|queue| name_of(queue).eq_ignore_ascii_case(ROOT_PATH));
    let owner = format!("queue {ROOT_PATH}: ");
    match others.first() {
        Some(other) if !roots.is_empty() => {
            Err(other.refuse(format!("queue {}: it stands beside the root; move it inside", name_of(other))))
        }
        Some(_) => Ok(Fields { owner, elements: others }),
        None => Ok(Fields::inside(owner, &roots)),
    }
}

fn read_queue(fields: &Fields, plain: QueueSpec) -> Result<QueueSpec, ConfigError> {
    let order = if plain.is_leaf { values::order } else { values::parent_order };
    let minimum = fields.resources("minResources", NONE)?.unwrap_or(NONE);
    let maximum = fields.resources("maxResources", ALL)?.unwrap_or(plain.maximum);
    let allocation = fields.resources("maxContainerAllocation", ALL)?.map(amount::fixed_limit);
    let names: [&[&str]; 3] =
        [&["minSharePreemptionTimeout"], &["fairSharePreemptionTimeout"], &["fairSharePreemptionThreshold"]];
    Ok(QueueSpec {
        order: fields.get(&["schedulingPolicy", "schedulingMode"], order)?.unwrap_or(plain.order),
        weight: fields.get(&["weight"], values::weight)?.unwrap_or(1.0),
        minimum,
        // A minimum wins over a smaller maximum.
        maximum: [0, 1].map(|part| match (minimum[part], maximum[part]) {
            (Portion::Absolute(least), Portion::Absolute(most)) => Portion::Absolute(most.max(least)),
            (_, most) => most,
        }),
        maximum_allocation: allocation.unwrap_or(plain.maximum_allocation).at_most(Resource::MAX),
        submit_acl: fields.acl("aclSubmitApps").unwrap_or_else(|| plain.submit_acl.clone()),
        administer_acl: fields.acl("aclAdministerApps").unwrap_or_default(),
        max_running: fields.get(&["maxRunningApps"], usize::parse)?.or(plain.max_running),
        master_share: fields.get(&["maxAMShare"], values::master_share)?.unwrap_or(plain.master_share),
        is_preemptable: fields.get(&["allowPreemptionFrom"], bool::parse)?.unwrap_or(true)
            && plain.is_preemptable,
        starvation: fields.starvation(names, plain.starvation)?,
        ..plain
    })
}
