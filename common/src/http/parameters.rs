//! The query of a request.

use std::ops::RangeInclusive;

use super::RestError;

#[derive(serde::Deserialize)]
#[serde(transparent)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// A parameter may be repeated, and each value may hold several items between commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.all(name).flat_map(|value| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    pub fn named<T: ToString>(
        &self,
        names: &[&str],
        kind: &str,
        parse: fn(&str) -> Option<T>,
        valid: &[T],
    ) -> Result<Vec<T>, RestError> {
        let invalid = |item: &str| {
            let valid = Vec::from_iter(valid.iter().map(T::to_string)).join(", ");
            RestError::BadRequest(format!("Invalid {kind} {item} specified. It should be one of [{valid}]"))
        };
        names
            .iter()
            .flat_map(|name| self.list(name))
            .map(|item| parse(&item).ok_or_else(|| invalid(&item)))
            .collect()
    }

    pub fn number(&self, name: &str, least: u64) -> Result<Option<u64>, RestError> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|&number| number >= least);
            number.ok_or_else(|| {
                RestError::BadRequest(format!("{name} is {text}, but must be a number from {least} up"))
            })
        };
        self.all(name).next().map(parse).transpose()
    }

    pub fn period(&self, name: &str) -> Result<RangeInclusive<u64>, RestError> {
        let begin = self.number(&format!("{name}Begin"), 0)?.unwrap_or(0);
        let end = self.number(&format!("{name}End"), 0)?.unwrap_or(u64::MAX);
        if begin > end {
            return Err(RestError::BadRequest(format!("{name}End must be greater than {name}Begin")));
        }
        Ok(begin..=end)
    }
}
