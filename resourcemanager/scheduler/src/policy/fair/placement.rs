//! The rules of `<queuePlacementPolicy>`. The first that gives an answer decides.

use heddle_common::config::{Element, SettingValue};
use heddle_common::{Config, ConfigError};

use crate::engine::tree::Tree;
use crate::policy::requested_queue;
use crate::queue_spec::{ROOT_PATH, path_part, rooted};
use crate::{Submission, settings};

pub struct Rule {
    target: Target,
    may_create: bool,
    /// Gives the queue below which a user's or group's queue lies, in place of the root.
    parent: Option<Box<Rule>>,
}

enum Target {
    Specified,
    User,
    PrimaryGroup,
    SecondaryGroup,
    Fixed(String),
    Reject,
}

/// The rules of a file that has none.
pub fn default_rules(config: &Config) -> Result<Vec<Rule>, ConfigError> {
    let may_create = config.get(&settings::ALLOW_UNDECLARED_QUEUES)?;
    let rule = |target, may_create| Rule { target, may_create, parent: None };
    let mut rules = vec![rule(Target::Specified, may_create)];
    rules.extend(config.get(&settings::USER_AS_DEFAULT_QUEUE)?.then(|| rule(Target::User, may_create)));
    rules.push(rule(Target::Fixed(rooted("default")), true));
    Ok(rules)
}

/// `None` if a rule rejects the application, or none places it.
pub fn place(rules: &[Rule], tree: &Tree, submission: &Submission) -> Option<String> {
    let mut before_reject = rules.iter().take_while(|rule| !matches!(rule.target, Target::Reject));
    before_reject.find_map(|rule| rule.apply(tree, submission))
}

impl Rule {
    pub fn read_all(policy: &Element) -> Result<Vec<Self>, ConfigError> {
        policy
            .children
            .iter()
            .filter(|child| child.name.eq_ignore_ascii_case("rule"))
            .map(Self::read)
            .collect()
    }

    fn read(element: &Element) -> Result<Self, ConfigError> {
        let attribute = |name| element.attribute(name).map(str::trim).filter(|value| !value.is_empty());
        let name = attribute("name").unwrap_or_default();
        let parent = Self::read_all(element)?.pop().map(Box::new);
        let target = match name.to_ascii_lowercase().as_str() {
            "nesteduserqueue" if parent.is_none() => {
                return Err(element.refuse("the rule nestedUserQueue needs a rule inside it"));
            }
            "user" | "nesteduserqueue" => Target::User,
            "specified" => Target::Specified,
            "primarygroup" => Target::PrimaryGroup,
            "secondarygroupexistingqueue" => Target::SecondaryGroup,
            "default" => Target::Fixed(rooted(attribute("queue").unwrap_or("default"))),
            "reject" => Target::Reject,
            _ => {
                return Err(element.refuse(format!(
                    "there is no placement rule {name:?}; use specified, user, primaryGroup, \
                     secondaryGroupExistingQueue, nestedUserQueue, default or reject"
                )));
            }
        };
        let may_create = attribute("create").map_or(Ok(true), bool::parse);
        let may_create = may_create
            .map_err(|expected| element.refuse(format!("rule {name}: create must be {expected}")))?;
        Ok(Self { target, may_create, parent })
    }

    fn apply(&self, tree: &Tree, submission: &Submission) -> Option<String> {
        let is_declared = |path: &String| tree.find(path).is_some_and(|queue| !tree[queue].spec.is_dynamic);
        let is_no_leaf = |path: &String| tree.find(path).is_none_or(|queue| !tree[queue].spec.is_leaf);
        let parent = match &self.parent {
            Some(rule) => rule.apply(tree, submission).filter(is_no_leaf)?,
            None => ROOT_PATH.to_owned(),
        };
        let child = |name: &String| format!("{parent}.{}", path_part(name));
        let path = match &self.target {
            Target::Specified => rooted(requested_queue(submission)?),
            Target::User => child(&submission.user.name),
            Target::PrimaryGroup => child(submission.user.groups.first()?),
            Target::SecondaryGroup => submission.user.groups.iter().skip(1).map(child).find(is_declared)?,
            Target::Fixed(path) => path.clone(),
            Target::Reject => return None,
        };
        (self.may_create || is_declared(&path)).then_some(path)
    }
}
