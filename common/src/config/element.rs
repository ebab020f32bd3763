//! XML files as operators write them: in any declared encoding, with entities and includes.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use roxmltree::{Document, Node, ParsingOptions};

use super::{ConfigError, read_bytes};

const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
/// Bounds cycles and fan-out alike.
const MAX_INCLUDES: usize = 100;
/// The parser recurses, so deeper files must not reach it.
const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub struct Element {
    pub name: String,
    /// The text directly inside it, untrimmed.
    pub text: String,
    /// Each include is replaced by what it includes.
    pub children: Vec<Element>,
    attributes: Vec<(String, String)>,
    file: Arc<Path>,
    line: usize,
}

impl Element {
    /// The outermost element of a file.
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        let mut elements = Vec::new();
        Reader { base: file.parent().unwrap_or(file), includes: 0 }.read_file(file, &mut elements)?;
        elements.pop().ok_or_else(|| ConfigError::syntax(file, "it has no element"))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// An error that names this element's file and line.
    pub fn refuse(&self, problem: impl Display) -> ConfigError {
        ConfigError::syntax(&self.file, format!("line {}: {problem}", self.line))
    }
}

struct Reader<'a> {
    /// Hadoop resolves even nested includes against the top file's folder.
    base: &'a Path,
    includes: usize,
}

struct Source {
    file: Arc<Path>,
    line_ends: Vec<usize>,
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Path, into: &mut Vec<Element>) -> Result<(), ConfigError> {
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
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        self.read_node(document.root_element(), &Source { file: file.into(), line_ends }, into)
    }

    fn read_node(&mut self, node: Node, source: &Source, into: &mut Vec<Element>) -> Result<(), ConfigError> {
        let mut element = Element {
            name: node.tag_name().name().to_owned(),
            text: node.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
            children: Vec::new(),
            attributes: node.attributes().map(|it| (it.name().to_owned(), it.value().to_owned())).collect(),
            file: source.file.clone(),
            line: 1 + source.line_ends.partition_point(|&end| end < node.range().start),
        };
        if !node.has_tag_name((XINCLUDE, "include")) {
            self.read_children(node, source, &mut element.children)?;
            into.push(element);
            return Ok(());
        }
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(element.refuse(format!("more than {MAX_INCLUDES} includes; is there a cycle?")));
        }
        let href = element.attribute("href").ok_or_else(|| element.refuse("the include has no href"))?;
        let target = self.base.join(href.strip_prefix("file:").unwrap_or(href));
        if target.exists() {
            return self.read_file(&target, into);
        }
        match node.children().find(|child| child.has_tag_name((XINCLUDE, "fallback"))) {
            Some(fallback) => self.read_children(fallback, source, into),
            None => Err(element.refuse(format!("the included file {} does not exist", target.display()))),
        }
    }

    fn read_children(
        &mut self,
        node: Node,
        source: &Source,
        into: &mut Vec<Element>,
    ) -> Result<(), ConfigError> {
        node.children().filter(Node::is_element).try_for_each(|child| self.read_node(child, source, into))
    }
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
