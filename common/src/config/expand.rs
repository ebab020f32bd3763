//! `${variable}` substitution, with Hadoop's rules.

use std::ops::Range;

use crate::security::{current_user, home_dir};

const MAX_SUBSTITUTIONS: usize = 19;

/// Replaces variables from the left, innermost first. An undefined or self-referring one stays as it is
/// and ends the expansion. `None` means that there were too many.
pub(super) fn expand<'a>(raw: &str, key_value: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let mut text = raw.to_owned();
    for _ in 0..=MAX_SUBSTITUTIONS {
        let Some(reference) = first_reference(&text) else { return Some(text) };
        let name = &text[reference.start + 2..reference.end - 1];
        let value = match name.strip_prefix("env.") {
            Some(variable) => environment(variable),
            None => java_property(name).or_else(|| key_value(name).map(str::to_owned)),
        };
        match value {
            Some(value) if !value.contains(&text[reference.clone()]) => text.replace_range(reference, &value),
            _ => return Some(text),
        }
    }
    None
}

fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let name_length = text[start + 2..].find(['}', '$', ' '])?;
        let end = start + 2 + name_length;
        (name_length > 0 && text[end..].starts_with('}')).then_some(start..end + 1)
    })
}

/// `NAME:-default` covers an unset or empty variable; `NAME-default` only an unset one.
fn environment(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else { return std::env::var(expression).ok() };
    let value = match name.strip_suffix(':') {
        Some(name) => std::env::var(name).ok().filter(|value| !value.is_empty()),
        None => std::env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

/// The Java system properties that configuration files refer to.
fn java_property(name: &str) -> Option<String> {
    let path = match name {
        "user.name" => return Some(current_user()),
        "user.home" => home_dir(),
        "user.dir" => std::env::current_dir().ok()?,
        "java.io.tmpdir" => std::env::temp_dir(),
        _ => return None,
    };
    Some(path.display().to_string())
}
