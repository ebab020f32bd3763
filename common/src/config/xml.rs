//! Hadoop's XML configuration files.

use std::fmt::Write;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::escape;
use quick_xml::events::Event;
use roxmltree::{Document, Node, ParsingOptions};

use super::{ConfigError, Entry, Property, read_bytes};

const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
/// Bounds cycles and fan-out alike.
const MAX_INCLUDES: usize = 100;
/// The parser recurses, so deeper files must not reach it.
const MAX_DEPTH: usize = 32;

pub(super) fn read(file: &Path) -> Result<Vec<Property>, ConfigError> {
    let mut reader = Reader { base: file.parent().unwrap_or(file), includes: 0, properties: Vec::new() };
    reader.read_file(file)?;
    Ok(reader.properties)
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

struct Reader<'a> {
    /// Hadoop resolves even nested includes against the top file's folder.
    base: &'a Path,
    includes: usize,
    properties: Vec<Property>,
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Path) -> Result<(), ConfigError> {
        let bytes = read_bytes(file)?;
        let (text, encoding, is_malformed) = declared_encoding(&bytes).decode(&bytes);
        if is_malformed {
            return Err(ConfigError::syntax(file, format!("it is not valid {}", encoding.name())));
        }
        if is_too_deep(&text) {
            return Err(ConfigError::syntax(
                file,
                format!("elements nest deeper than the limit of {MAX_DEPTH}"),
            ));
        }
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options)
            .map_err(|error| ConfigError::syntax(file, format!("line {}: {error}", error.pos().row)))?;
        self.read_element(document.root_element(), file)
    }

    fn read_element(&mut self, element: Node, file: &Path) -> Result<(), ConfigError> {
        if element.has_tag_name((XINCLUDE, "include")) {
            self.include(element, file)
        } else if element.has_tag_name("property") {
            self.properties.push(property(element, file)?);
            Ok(())
        } else {
            element.children().filter(Node::is_element).try_for_each(|child| self.read_element(child, file))
        }
    }

    fn include(&mut self, element: Node, file: &Path) -> Result<(), ConfigError> {
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(at_line(
                element,
                file,
                format!("more than {MAX_INCLUDES} includes; is there a cycle?"),
            ));
        }
        let href =
            element.attribute("href").ok_or_else(|| at_line(element, file, "the include has no href"))?;
        let target = self.base.join(href.strip_prefix("file:").unwrap_or(href));
        if target.exists() {
            return self.read_file(&target);
        }
        match element.children().find(|child| child.has_tag_name((XINCLUDE, "fallback"))) {
            Some(fallback) => self.read_element(fallback, file),
            None => {
                Err(at_line(element, file, format!("the included file {} does not exist", target.display())))
            }
        }
    }
}

fn property(element: Node, file: &Path) -> Result<Property, ConfigError> {
    let field = |name: &str| match element.children().rfind(|child| child.has_tag_name(name)) {
        Some(child) => child.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
        None => element.attribute(name).unwrap_or_default().to_owned(),
    };
    let (key, value) = (field("name").trim().to_owned(), field("value"));
    if key.is_empty() && !value.trim().is_empty() {
        return Err(at_line(element, file, "the property has a value but no <name>"));
    }
    let is_final = field("final").trim().eq_ignore_ascii_case("true");
    Ok(Property { key, value, is_final, file: file.into() })
}

fn at_line(element: Node, file: &Path, problem: impl std::fmt::Display) -> ConfigError {
    let line = element.document().text_pos_at(element.range().start).row;
    ConfigError::syntax(file, format!("line {line}: {problem}"))
}

fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(bytes).read_event() else {
        return UTF_8;
    };
    let label = declaration.encoding().and_then(Result::ok);
    label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8)
}

fn is_too_deep(text: &str) -> bool {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0_usize;
    while depth <= MAX_DEPTH {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
    true
}
