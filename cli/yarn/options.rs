//! Hadoop's options: whole words after one dash or two, in any order, each followed by its values.

use std::fmt::{self, Display};
use std::str::FromStr;

/// A mistake on the command line, which is answered with the command's usage.
#[derive(Debug)]
pub struct Misuse(pub String);

impl Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

pub struct Options<'a> {
    /// Each starts with its option, except for words that precede the first.
    groups: Vec<&'a [String]>,
}

/// A negative number is a value.
fn name_of(word: &str) -> Option<&str> {
    let name = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    name.starts_with(char::is_alphabetic).then_some(name)
}

pub fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, Misuse> {
    text.trim().parse().map_err(|error| Misuse(format!("cannot use {text:?}: {error}")))
}

impl<'a> Options<'a> {
    pub fn new(args: &'a [String]) -> Self {
        Self { groups: args.chunk_by(|_, next| name_of(next).is_none()).collect() }
    }

    /// The action that is asked for. Each of `choices` is an action followed by the other options that it takes.
    pub fn action(&self, choices: &[&[&'static str]]) -> Result<&'static str, Misuse> {
        let chosen = choices.iter().find(|choice| self.has(choice[0]));
        let is_known =
            |name| chosen.map_or(choices.concat().contains(&name), |choice| choice.contains(&name));
        if let Some(stray) = self.groups.iter().find(|group| !name_of(&group[0]).is_some_and(is_known)) {
            return Err(Misuse(format!("cannot use `{}` here", stray.join(" "))));
        }
        let actions = Vec::from_iter(choices.iter().map(|choice| format!("-{}", choice[0])));
        chosen.map(|choice| choice[0]).ok_or_else(|| Misuse(format!("give one of {}", actions.join(", "))))
    }

    pub fn has(&self, name: &str) -> bool {
        self.values(name).is_some()
    }

    pub fn values(&self, name: &str) -> Option<&'a [String]> {
        self.groups.iter().find(|group| name_of(&group[0]) == Some(name)).map(|group| &group[1..])
    }

    /// Checks that an option has no value.
    pub fn bare(&self, name: &str) -> Result<(), Misuse> {
        match self.values(name) {
            Some([extra, ..]) => Err(Misuse(format!("-{name} takes no value, but is followed by {extra:?}"))),
            _ => Ok(()),
        }
    }

    /// The only value of an option that must be there.
    pub fn one<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Misuse> {
        match self.values(name) {
            Some([value]) => parsed(value),
            _ => Err(Misuse(format!("give -{name} with one value"))),
        }
    }

    /// The items of an option that may be absent, between spaces or commas.
    pub fn list(&self, name: &str) -> Result<Vec<String>, Misuse> {
        if self.values(name).is_some_and(<[_]>::is_empty) {
            return Err(Misuse(format!("give -{name} with at least one value")));
        }
        let items = self.values(name).into_iter().flatten().flat_map(|value| value.split(',')).map(str::trim);
        Ok(items.filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// Those of `all` that an option names, in any letter case, in the order of `all`.
    pub fn states<T: Display + Copy>(&self, name: &str, all: &[T]) -> Result<Vec<T>, Misuse> {
        let names = self.list(name)?;
        let means = |name: &String, state: &T| {
            ["ALL", &state.to_string()].iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        if let Some(name) = names.iter().find(|name| !all.iter().any(|state| means(name, state))) {
            return Err(Misuse(format!(
                "the state {name} is invalid; use ALL or any of {}",
                super::output::joined(all)
            )));
        }
        Ok(all.iter().copied().filter(|state| names.iter().any(|name| means(name, state))).collect())
    }
}
