//! Placement rules, from `queue-mappings` or from Hadoop's JSON form.

use heddle_common::config::read_text;
use heddle_common::{Config, ConfigError};
use serde::Deserialize;

use super::placement;
use crate::engine::tree::Tree;
use crate::settings;

pub struct Mappings {
    pub rules: Vec<Mapping>,
    pub overrides: bool,
}

pub struct Mapping {
    /// The setting in which it is written.
    pub key: &'static str,
    pub subject: Subject,
    /// A name, or `*`.
    pub matches: String,
    pub action: Action,
    pub may_create: bool,
    pub fallback: Fallback,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    User,
    Group,
    Application,
}

pub enum Action {
    /// A path, any part of which may be a variable such as `%user`.
    Place(String),
    SetDefault(String),
    Reject,
}

/// What happens when the queue neither exists nor may be made.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fallback {
    #[default]
    Skip,
    PlaceDefault,
    Reject,
}

#[derive(Deserialize)]
struct JsonRules {
    rules: Vec<JsonRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonRule {
    r#type: Subject,
    matches: String,
    policy: String,
    parent_queue: Option<String>,
    #[serde(default)]
    fallback_result: Fallback,
    create: Option<bool>,
    value: Option<String>,
    custom_placement: Option<String>,
}

impl Mappings {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let rules = match config.get(&settings::MAPPING_FORMAT)?.to_ascii_lowercase().as_str() {
            "legacy" => read_legacy(config)?,
            "json" => read_json(config)?,
            _ => return Err(config.refuse(settings::MAPPING_FORMAT.key, "legacy or json")),
        };
        Ok(Self { rules, overrides: config.get(&settings::MAPPINGS_OVERRIDE)? })
    }

    /// Refuses a rule whose queue is spelled out and can take no application.
    pub fn check(&self, config: &Config, tree: &Tree) -> Result<(), ConfigError> {
        for rule in &self.rules {
            if let Action::Place(target) = &rule.action
                && !target.contains('%')
                && let Err(refusal) = placement::leaf_path(tree, target, true)
            {
                return Err(config.refuse(rule.key, format!("rules that lead to leaf queues ({refusal})")));
            }
        }
        Ok(())
    }
}

fn read_legacy(config: &Config) -> Result<Vec<Mapping>, ConfigError> {
    let mut rules = Vec::new();
    for (setting, by_name) in [(&settings::MAPPINGS, false), (&settings::NAME_MAPPINGS, true)] {
        for text in config.get(setting)? {
            let (subject, name, target) = match (by_name, &Vec::from_iter(text.split(':').map(str::trim))[..])
            {
                (false, &["u" | "U", user, target]) => (Subject::User, user, target),
                (false, &["g" | "G", group, target]) => (Subject::Group, group, target),
                (true, &[name, target]) => (Subject::Application, name, target),
                (false, _) => {
                    return Err(config.refuse(setting.key, "a list of u:USER:QUEUE or g:GROUP:QUEUE"));
                }
                (true, _) => return Err(config.refuse(setting.key, "a list of NAME:QUEUE")),
            };
            rules.push(Mapping {
                key: setting.key,
                subject,
                matches: if matches!(name, "%user" | "%application") { "*" } else { name }.to_owned(),
                action: Action::Place(target.to_owned()),
                may_create: true,
                fallback: Fallback::PlaceDefault,
            });
        }
    }
    Ok(rules)
}

fn read_json(config: &Config) -> Result<Vec<Mapping>, ConfigError> {
    let (key, text) = match (config.get(&settings::MAPPING_JSON)?, config.get(&settings::MAPPING_JSON_FILE)?)
    {
        (text, _) if !text.is_empty() => (settings::MAPPING_JSON.key, text),
        (_, Some(file)) => {
            let file = config.dir().map_or(file.clone(), |dir| dir.join(&file));
            (settings::MAPPING_JSON_FILE.key, read_text(&file)?)
        }
        (_, None) => return Ok(Vec::new()),
    };
    let refuse = |problem: String| config.refuse(key, format!("placement rules in JSON ({problem})"));
    let JsonRules { rules } = serde_json::from_str(&text).map_err(|error| refuse(error.to_string()))?;
    let convert = |rule: JsonRule| {
        Ok(Mapping {
            key,
            action: json_action(&rule).map_err(refuse)?,
            subject: rule.r#type,
            matches: rule.matches,
            may_create: rule.create.unwrap_or(true),
            fallback: rule.fallback_result,
        })
    };
    rules.into_iter().map(convert).collect()
}

fn json_action(rule: &JsonRule) -> Result<Action, String> {
    let required = |field: &Option<String>, name| {
        field.clone().ok_or(format!("the policy {} needs {name}", rule.policy))
    };
    let target = match rule.policy.to_ascii_lowercase().as_str() {
        "reject" => return Ok(Action::Reject),
        "setdefaultqueue" => return required(&rule.value, "value").map(Action::SetDefault),
        "custom" => return required(&rule.custom_placement, "customPlacement").map(Action::Place),
        "specified" => return Ok(Action::Place("%specified".to_owned())),
        "defaultqueue" => return Ok(Action::Place("%default".to_owned())),
        "user" => "%user",
        "primarygroup" => "%primary_group",
        "secondarygroup" => "%secondary_group",
        "primarygroupuser" => "%primary_group.%user",
        "secondarygroupuser" => "%secondary_group.%user",
        "applicationname" => "%application",
        _ => return Err(format!("there is no policy {}", rule.policy)),
    };
    Ok(Action::Place(
        rule.parent_queue.as_ref().map_or(target.to_owned(), |parent| format!("{parent}.{target}")),
    ))
}
