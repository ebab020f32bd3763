//! Hadoop's path patterns.

use glob::Pattern;

use crate::{FileStatus, FileSystem, FsError, FsPath, Result};

const MAX_ALTERNATIVES: usize = 10_000;

pub(crate) fn find(file_system: &dyn FileSystem, pattern: &FsPath) -> Result<Vec<FileStatus>> {
    let mut alternatives = expand_braces(pattern.path()).ok_or_else(|| {
        FsError::bad_path(pattern, format!("its braces give over {MAX_ALTERNATIVES} alternatives"))
    })?;
    // A name that only looks like a pattern, such as the current folder's, matches itself too.
    if alternatives != [pattern.path()] {
        alternatives.push(pattern.path().to_owned());
    }
    let mut matches = Vec::new();
    for alternative in &alternatives {
        let components: Vec<&str> = alternative.split('/').collect();
        descend(file_system, pattern.with_path("/"), &components, &mut matches)?;
    }
    matches.sort_by(|left, right| left.path.cmp(&right.path));
    matches.dedup();
    Ok(matches)
}

fn descend(
    file_system: &dyn FileSystem,
    dir: FsPath,
    components: &[&str],
    matches: &mut Vec<FileStatus>,
) -> Result<()> {
    let plain_count =
        components.iter().take_while(|component| !component.contains(['*', '?', '[', '\\'])).count();
    let path = dir.join(components[..plain_count].join("/"));
    let Some((component, rest)) = components[plain_count..].split_first() else {
        matches.extend(file_system.find(&path)?);
        return Ok(());
    };
    let entries = match file_system.list(&path) {
        Err(error) if error.is_not_found() => Vec::new(),
        listed => listed?,
    };
    let pattern = Pattern::new(&translate(component)).ok();
    for entry in entries.into_iter().filter(|entry| entry.path != path) {
        let name = entry.path.name();
        if name != *component && !pattern.as_ref().is_some_and(|pattern| pattern.matches(name)) {
            continue;
        }
        if rest.is_empty() {
            matches.push(entry);
        } else if entry.is_dir {
            descend(file_system, entry.path, rest, matches)?;
        }
    }
    Ok(())
}

/// Rewrites one component in the dialect of [`Pattern`].
fn translate(component: &str) -> String {
    let mut translated = String::new();
    let mut characters = component.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => translated += &Pattern::escape(&characters.next().unwrap_or('\\').to_string()),
            '^' if translated.ends_with('[') => translated.push('!'),
            '*' if translated.ends_with('*') => {}
            other => translated.push(other),
        }
    }
    translated
}

/// Every pattern that the braces stand for, or `None` if there are too many.
fn expand_braces(pattern: &str) -> Option<Vec<String>> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match innermost_group(&pattern) {
            Some(marks) => {
                let (before, after) = (&pattern[..marks[0]], &pattern[marks[marks.len() - 1] + 1..]);
                pending.extend(
                    marks.windows(2).map(|pair| [before, &pattern[pair[0] + 1..pair[1]], after].concat()),
                );
            }
            None => expanded.push(pattern),
        }
        if pending.len() + expanded.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(expanded)
}

/// The offsets of the opening brace, the commas and the closing brace of the first group to close.
fn innermost_group(pattern: &str) -> Option<Vec<usize>> {
    let mut marks = Vec::new();
    let mut bytes = pattern.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'{' => marks = vec![offset],
            b',' if !marks.is_empty() => marks.push(offset),
            b'}' if !marks.is_empty() => return Some([marks, vec![offset]].concat()),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::LocalFileSystem;

    #[test]
    fn patterns_match_as_in_hadoop() {
        let dir = tempfile::tempdir().unwrap();
        let root = FsPath::local(dir.path().join("run[1]")).unwrap();
        for file in ["a/1.txt", "a/2.log", "b/c/3.txt", "b/12:30", "é*", "{x}"] {
            let options = crate::CreateOptions { parents: true, ..Default::default() };
            LocalFileSystem.write(&root.join(file), b"", options).unwrap();
        }
        for (pattern, expected) in [
            ("a", "a"),
            ("absent", ""),
            ("*/*.txt", "a/1.txt"),
            ("a/[^1].**", "a/2.log"),
            ("{a,b/{c,d}}/?.txt", "a/1.txt b/c/3.txt"),
            ("b/*:*", "b/12:30"),
            ("?\\*", "é*"),
            ("{x}", "{x}"),
            ("a/1.txt/*", ""),
        ] {
            let found = find(&LocalFileSystem, &root.join(pattern)).unwrap();
            let found: Vec<_> =
                found.iter().map(|status| &status.path.path()[root.path().len() + 1..]).collect();
            assert_eq!(found.join(" "), expected, "{pattern}");
        }
        assert!(find(&LocalFileSystem, &root.join("{a,b}".repeat(40))).is_err());
    }
}
