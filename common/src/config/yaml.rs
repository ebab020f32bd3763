//! `heddle.yaml`: Hadoop's keys, written out in full or nested at any dot.

use std::path::Path;

use serde_yaml::Value;

use super::{ConfigError, Property, read_text};

pub(super) fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "yaml")
}

pub(super) fn read(file: &Path) -> Result<Vec<Property>, ConfigError> {
    let text = read_text(file)?;
    let document: Value = serde_yaml::from_str(&text).map_err(|error| ConfigError::syntax(file, error))?;
    if !document.is_mapping() && !document.is_null() {
        return Err(ConfigError::syntax(file, "write each setting as `key: value`"));
    }
    let mut properties = Vec::new();
    flatten(String::new(), &document, file, &mut properties)?;
    Ok(properties)
}

fn flatten(
    key: String,
    value: &Value,
    file: &Path,
    properties: &mut Vec<Property>,
) -> Result<(), ConfigError> {
    let not_plain = || ConfigError::syntax(file, format!("{key} must be a plain value or a list of them"));
    let value = match value {
        Value::Mapping(members) => {
            return members.iter().try_for_each(|(name, member)| {
                let name = scalar(name).ok_or_else(not_plain)?;
                let key = if key.is_empty() { name } else { format!("{key}.{name}") };
                flatten(key, member, file, properties)
            });
        }
        Value::Sequence(items) => {
            items.iter().map(scalar).collect::<Option<Vec<_>>>().map(|items| items.join(","))
        }
        other => scalar(other),
    };
    let value = value.ok_or_else(not_plain)?;
    properties.push(Property { key, value, is_final: false, file: file.into() });
    Ok(())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        Value::Sequence(_) | Value::Mapping(_) | Value::Tagged(_) => None,
    }
}
