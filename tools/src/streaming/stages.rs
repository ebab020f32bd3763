//! What `-mapper`, `-combiner`, `-reducer` and `-inputreader` ask for.

use heddle_common::ConfigError;
use heddle_job::Config;
use serde::{Deserialize, Serialize};

use super::field_selection::FieldSelection;
use super::protocol::{Protocol, find};
use super::script::Script;
use super::settings::{MAP, REDUCE};

#[derive(Serialize, Deserialize)]
pub enum Stage {
    Identity,
    Script(Script),
    Selection(FieldSelection),
    Aggregate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

impl Stage {
    pub fn new(role: Role, command: Option<&str>, config: &Config) -> Result<Self, ConfigError> {
        let Some(command) = command else { return Ok(Self::Identity) };
        let (name, stage, classes) = match role {
            Role::Mapper => ("mapper", MAP, "IdentityMapper or FieldSelectionMapReduce"),
            Role::Combiner => ("combiner", REDUCE, "IdentityReducer or ValueAggregatorCombiner"),
            Role::Reducer => ("reducer", REDUCE, "aggregate, IdentityReducer or FieldSelectionMapReduce"),
        };
        let refuse = |expected| ConfigError::invalid(format!("-{name}"), command, expected);
        if role == Role::Reducer && command.eq_ignore_ascii_case("aggregate") {
            return Ok(Self::Aggregate);
        }
        if !is_java_class(command) {
            let (input, output) = (Protocol::of_input(config, stage)?, Protocol::of_output(config, stage)?);
            let script = Script::new(name, command, input, output);
            return script.map(Self::Script).ok_or_else(|| refuse("a command".to_owned()));
        }
        match (role, command.strip_prefix("org.apache.hadoop.").map(class_name)) {
            (Role::Mapper, Some("IdentityMapper")) => Ok(Self::Identity),
            (Role::Combiner | Role::Reducer, Some("IdentityReducer")) => Ok(Self::Identity),
            (Role::Mapper | Role::Reducer, Some("FieldSelectionMapReduce")) => {
                FieldSelection::new(config, stage).map(Self::Selection)
            }
            (Role::Combiner, Some("ValueAggregatorCombiner")) => Ok(Self::Aggregate),
            (Role::Reducer, Some("ValueAggregatorReducer")) => Ok(Self::Aggregate),
            _ => Err(refuse(format!("a command, or Hadoop's {classes}; Java code cannot run in this job"))),
        }
    }

    /// Says whether the keys and the values that the stage gets would be of Hadoop's class `Text`.
    pub fn expect_text(&mut self, which: [bool; 2]) {
        if let Self::Script(Script { input: Protocol::RawBytes { is_text }, .. }) = self {
            *is_text = which;
        }
    }
}

/// Such as `com.example.Mapper`, but not `count.words.R`.
fn is_java_class(command: &str) -> bool {
    let is_identifier =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
    let name = class_name(command);
    command.split('.').all(is_identifier)
        && command.matches('.').count() >= 2
        && name.starts_with(char::is_uppercase)
        && !matches!(name, "R" | "Rscript" | "PY" | "SH")
}

/// A class without its package.
pub fn class_name(class: &str) -> &str {
    class.trim().rsplit('.').next().unwrap_or_default()
}

/// `StreamXmlRecordReader`: a record runs from one mark to the next end mark, and includes both.
#[derive(Serialize, Deserialize)]
pub struct Marks {
    begin: Vec<u8>,
    pub end: Vec<u8>,
}

impl Marks {
    pub fn parse(spec: &str) -> Result<Self, ConfigError> {
        let value = |name: &str| {
            let found = spec.split(',').find_map(|part| part.strip_prefix(name)?.strip_prefix('='));
            found.filter(|text| !text.is_empty())
        };
        let class = class_name(spec.split(',').next().unwrap_or_default());
        match (class, value("begin"), value("end"), value("slowmatch")) {
            ("StreamXmlRecordReader", Some(begin), Some(end), None | Some("false")) => {
                Ok(Self { begin: begin.into(), end: end.into() })
            }
            _ => {
                let expected =
                    "StreamXmlRecordReader,begin=TEXT,end=TEXT without slowmatch; Heddle has no other";
                Err(ConfigError::invalid("-inputreader", spec, expected))
            }
        }
    }

    /// The record that ends with `text`, which an end mark followed.
    pub fn record<'a>(&self, text: &[u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        scratch.clear();
        scratch.extend_from_slice(&text[find(text, &self.begin)?..]);
        scratch.extend_from_slice(&self.end);
        Some(scratch)
    }
}
