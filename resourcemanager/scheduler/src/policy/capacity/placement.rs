//! Which queue takes an application.

use super::mappings::{Action, Fallback, Mapping, Mappings, Subject};
use crate::engine::tree::Tree;
use crate::policy::requested_queue;
use crate::queue_spec::{ROOT_PATH, path_part};
use crate::{Refusal, Submission};

const DEFAULT: &str = "default";

pub fn place(mappings: &Mappings, tree: &Tree, submission: &Submission) -> Result<String, Refusal> {
    let requested = requested_queue(submission);
    let mut default = DEFAULT.to_owned();
    let rules = if requested.is_none() || mappings.overrides { &mappings.rules[..] } else { &[] };
    for rule in rules.iter().filter(|rule| applies(rule, submission)) {
        let fallback = match &rule.action {
            Action::Place(target) => {
                let name = expand(target, &default, tree, submission);
                match name.and_then(|name| leaf_path(tree, &name, rule.may_create).ok()) {
                    Some(path) => return Ok(path),
                    None => rule.fallback,
                }
            }
            Action::SetDefault(target) => {
                default = expand(target, &default, tree, submission).unwrap_or(default);
                Fallback::Skip
            }
            Action::Reject => Fallback::Reject,
        };
        match fallback {
            Fallback::Skip => {}
            Fallback::PlaceDefault => return leaf_path(tree, &default, false),
            Fallback::Reject => {
                let (user, queue) = (submission.user.name.clone(), requested.unwrap_or(DEFAULT).to_owned());
                return Err(Refusal::RejectedByRules { user, queue, setting: rule.key.to_owned() });
            }
        }
    }
    leaf_path(tree, requested.unwrap_or(DEFAULT), true)
}

fn applies(rule: &Mapping, submission: &Submission) -> bool {
    rule.matches == "*"
        || match rule.subject {
            Subject::User => submission.user.name == rule.matches,
            Subject::Group => submission.user.groups.contains(&rule.matches),
            Subject::Application => submission.name == rule.matches,
        }
}

/// `None` if a variable has no value. A name fills one part of the path, whatever dots it has.
fn expand(target: &str, default: &str, tree: &Tree, submission: &Submission) -> Option<String> {
    let mut groups = submission.user.groups.iter().map(|group| path_part(group));
    let primary = groups.next();
    let value = |part: &str| match part {
        "%user" => Some(path_part(&submission.user.name)),
        "%application" => Some(path_part(&submission.name)),
        "%primary_group" => primary.clone(),
        "%secondary_group" => groups.clone().find(|group| !tree.named(group).is_empty()),
        "%specified" => requested_queue(submission).map(str::to_owned),
        "%default" => Some(default.to_owned()),
        _ => Some(part.to_owned()),
    };
    Some(target.split('.').map(value).collect::<Option<Vec<_>>>()?.join("."))
}

/// A name may start with any queue's short name. Of several with that name, a lone leaf is meant.
pub fn full_path(tree: &Tree, name: &str) -> Result<String, Refusal> {
    let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
    if first == ROOT_PATH {
        return Ok(name.to_owned());
    }
    let namesakes = tree.named(first);
    let mut fitting = namesakes
        .iter()
        .filter(|&&queue| namesakes.len() == 1 || tree[queue].spec.is_leaf == rest.is_empty());
    match (fitting.next(), fitting.next()) {
        (Some(&queue), None) => Ok(format!("{}{rest}", tree[queue].spec.path)),
        _ if namesakes.is_empty() => Err(tree.unknown(name)),
        _ => Err(Refusal::AmbiguousQueue(first.to_owned())),
    }
}

/// The path of a leaf that exists, or lies below a queue that makes children.
pub fn leaf_path(tree: &Tree, name: &str, may_create: bool) -> Result<String, Refusal> {
    let path = full_path(tree, name)?;
    let nearest = &tree[tree.nearest(&path)].spec;
    match nearest.path == path {
        true if nearest.is_leaf => Ok(path),
        true => Err(Refusal::NotALeaf(path)),
        false if may_create && nearest.makes_children => Ok(path),
        false => Err(tree.unknown(name)),
    }
}
