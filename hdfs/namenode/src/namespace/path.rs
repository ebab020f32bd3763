use std::fmt;

use crate::refusal::{Refusal, Result};

const MAX_PATH_BYTES: usize = 8000;
const MAX_DEPTH: usize = 1000;
const MAX_NAME_BYTES: usize = 255;

/// A valid absolute path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path<'a> {
    pub names: Vec<&'a str>,
}

impl<'a> Path<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let invalid = |problem| Err(Refusal::InvalidPath { path: text.chars().take(300).collect(), problem });
        if text.len() > MAX_PATH_BYTES {
            return invalid("it is longer than 8,000 bytes");
        }
        let names: Vec<&str> = text.split('/').filter(|name| !name.is_empty()).collect();
        if !text.starts_with('/') {
            invalid("it is not absolute")
        } else if names.len() > MAX_DEPTH {
            invalid("it is more than 1,000 levels deep")
        } else if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            invalid("a name is longer than 255 bytes")
        } else if names.iter().any(|name| matches!(*name, "." | "..") || name.contains(':')) {
            invalid("a name cannot be `.` or `..`, or contain `:`")
        } else {
            Ok(Self { names })
        }
    }

    pub fn parent(&self) -> Self {
        Self { names: self.names[..self.names.len().saturating_sub(1)].to_vec() }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", self.names.join("/"))
    }
}
