//! Hadoop's XML configuration files.

use std::fmt::Write;
use std::path::Path;

use quick_xml::escape::escape;

use super::{ConfigError, Element, Entry, Property};

pub(super) fn read(file: &Path) -> Result<Vec<Property>, ConfigError> {
    let mut properties = Vec::new();
    collect(&Element::read(file)?, &mut properties)?;
    Ok(properties)
}

pub(super) fn write<'a>(entries: impl Iterator<Item = (&'a String, &'a Entry)>) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
    for (key, entry) in entries {
        let (key, value) = (escape(key.as_str()), escape(entry.value.as_str()));
        let finality = if entry.is_final { "<final>true</final>" } else { "" };
        let _ = writeln!(xml, "  <property><name>{key}</name><value>{value}</value>{finality}</property>");
    }
    xml + "</configuration>\n"
}

fn collect(element: &Element, properties: &mut Vec<Property>) -> Result<(), ConfigError> {
    if element.name != "property" {
        return element.children.iter().try_for_each(|child| collect(child, properties));
    }
    let field = |name: &str| match element.children.iter().rfind(|child| child.name == name) {
        Some(child) => child.text.as_str(),
        None => element.attribute(name).unwrap_or_default(),
    };
    let (key, value) = (field("name").trim().to_owned(), field("value").to_owned());
    if key.is_empty() && !value.trim().is_empty() {
        return Err(element.refuse("the property has a value but no <name>"));
    }
    let is_final = field("final").trim().eq_ignore_ascii_case("true");
    properties.push(Property { key, value, is_final, file: element.file().into() });
    Ok(())
}
