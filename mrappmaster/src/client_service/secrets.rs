//! Keeps secrets out of a job's record.

use heddle_common::Config;
use regex_lite::Regex;

use super::{raw_setting, settings};

const REDACTED: &str = "*********(redacted)";

/// Compared with a name's letters and digits, in lower case.
const TELLING_PARTS: [&str; 10] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "accesskey",
    "accountkey",
    "apikey",
    "encryptionkey",
    "privatekey",
];
const TELLING_ENDS: [&str; 3] = ["token", "pass", "pwd"];

/// The settings with a mark in place of each value that is or holds a secret.
pub fn redacted(config: &Config) -> Config {
    let items =
        |key| raw_setting(config, key).split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
    let patterns = Vec::from_iter(items(settings::SENSITIVE_KEYS.key).map(Regex::new));
    let listed = Vec::from_iter(items(settings::REDACTED_KEYS.key));
    // A pattern that cannot be read may have been meant for any key.
    let is_chosen = |key: &str| {
        listed.contains(&key) || patterns.iter().any(|it| it.as_ref().map_or(true, |it| it.is_match(key)))
    };
    let is_secret = |&(key, value): &(&str, &str)| is_chosen(key) || is_telling(key) || holds_secret(value);

    let mut shown = config.clone();
    let mut hidden = Vec::from_iter(config.iter().filter(is_secret));
    while let Some((key, value)) = hidden.pop() {
        shown.set(key, REDACTED);
        // A secret may be made of other keys' values.
        let variables = value.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let unseen = variables.filter(|name| !["", REDACTED].contains(&raw_setting(&shown, name)));
        hidden.extend(unseen.map(|name| (name, raw_setting(config, name))));
    }
    shown
}

fn is_telling(name: &str) -> bool {
    let letters = name.replace(|character: char| !character.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    TELLING_PARTS.iter().any(|part| letters.contains(part))
        || TELLING_ENDS.iter().any(|end| letters.ends_with(end))
}

/// Finds `DB_PASSWORD=x`, `--password x` and `scheme://user:x@host`.
fn holds_secret(value: &str) -> bool {
    value.split(|character: char| character.is_whitespace() || ",;&?'\"".contains(character)).any(|word| {
        let login = word.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let names = word.rsplit_once('=').map(|(names, _)| names).or(word.strip_prefix('-'));
        login.is_some_and(|(login, _)| login.contains(':'))
            || names.is_some_and(|it| it.split('=').any(is_telling))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_nothing_else_is() {
        let hidden = [
            ("fs.s3a.secret.key", "x"),
            ("fs.azure.account.key.store", "x"),
            ("My_API-Key", "x"),
            ("db.password", "${part}"),
            ("part", "${part}${inner}"),
            ("inner", "x"),
            ("stream.addenvironment", "A=b GITHUB_TOKEN=x=="),
            ("mapper", "load.py --password x"),
            ("jdbc", "jdbc:mysql://db/a?user=u&password=x"),
            ("input", "s3a://id:x/y@bucket/a"),
            ("listed", "x"),
            ("corp.pin", "x"),
        ];
        let kept = [
            (settings::REDACTED_KEYS.key, "other, listed"),
            (settings::SENSITIVE_KEYS.key, "\n  ^corp\\..*n$\n"),
            ("tokenizer", "hdfs://nn:8020/passwords"),
            ("stream.num.map.output.key.fields", "2"),
        ];
        let mut config = Config::new();
        for (key, value) in hidden.iter().chain(&kept) {
            config.set(key, value);
        }
        let shown = redacted(&config);
        for (key, value) in hidden.map(|(key, _)| (key, REDACTED)).into_iter().chain(kept) {
            assert_eq!(raw_setting(&shown, key), value, "{key}");
        }
        assert_eq!(
            raw_setting(&redacted(config.set(settings::SENSITIVE_KEYS.key, "(")), "tokenizer"),
            REDACTED
        );
    }
}
