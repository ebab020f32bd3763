//! `FieldSelectionMapReduce`, which picks the fields of a key and a value as `cut` would.

use heddle_common::ConfigError;
use heddle_job::Config;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::settings::{self, SELECTION, SELECTION_SEPARATOR};

const MOST_FIELDS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct FieldSelection {
    pub separator: Vec<u8>,
    key: Choice,
    value: Choice,
}

#[derive(Default, Serialize, Deserialize)]
struct Choice {
    fields: Vec<usize>,
    /// This field and all later ones follow.
    rest_from: Option<usize>,
}

impl FieldSelection {
    pub fn new(config: &Config, stage: &str) -> Result<Self, ConfigError> {
        let spec = config.get_at(&SELECTION, stage)?;
        let (key, value) = spec.split_once(':').unwrap_or((&spec, ""));
        let Some((key, value)) = Choice::parse(key).zip(Choice::parse(value)) else {
            let expected =
                format!("KEY_FIELDS:VALUE_FIELDS such as 2,0:3-5,7-, at most {MOST_FIELDS} of each");
            return Err(config.refuse(&SELECTION.key_at(stage), expected));
        };
        let separator = settings::separator(config, SELECTION_SEPARATOR.key)?;
        // In Hadoop an open range has no effect on a key.
        Ok(Self { separator, key: Choice { rest_from: None, ..key }, value })
    }

    /// The key and the value, where any fields are chosen for them.
    pub fn select(&self, line: &[u8]) -> [Option<Vec<u8>>; 2] {
        let (mut fields, mut start) = (Vec::new(), 0);
        for end in memmem::find_iter(line, &self.separator).chain([line.len()]) {
            fields.push(&line[start..end]);
            start = end + self.separator.len();
        }
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        [&self.key, &self.value].map(|Choice { fields: numbers, rest_from }| {
            let listed = numbers.iter().map(|&number| fields.get(number).copied().unwrap_or_default());
            let rest = rest_from.and_then(|first| fields.get(first..)).unwrap_or_default();
            let chosen: Vec<&[u8]> = listed.chain(rest.iter().copied()).collect();
            (!numbers.is_empty() || rest_from.is_some()).then(|| chosen.join(&self.separator[..]))
        })
    }
}

impl Choice {
    fn parse(list: &str) -> Option<Self> {
        let mut choice = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => choice.rest_from = Some(first),
                last => choice.fields.extend((first..=last.parse().ok()?).take(MOST_FIELDS + 1)),
            }
            if choice.fields.len() > MOST_FIELDS {
                return None;
            }
        }
        Some(choice)
    }
}
