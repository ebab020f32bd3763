//! Turns a launch context into the bash script that starts its container.
//!
//! Hadoop puts each value between double quotes without escaping it, and has bash parse the command a
//! second time. Applications quote for exactly that. Here `eval` is the second parse, which saves
//! starting a second bash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use heddle_yarn::{InvalidRecord, LaunchContext};

/// Java 8 is told to ignore the flags that later versions need.
const ADD_OPENS: &str = "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// Refuses a context that could not be launched, or whose links would leave the work folder.
pub fn check(context: &LaunchContext) -> Result<(), InvalidRecord> {
    let refuse = |problem: String| Err(InvalidRecord(problem));
    if context.commands.iter().all(|command| command.trim().is_empty()) {
        return refuse("the launch context has no command".to_owned());
    }
    for name in context.environment.keys() {
        if leading_name(name) != name
            || name.starts_with(|first: char| first.is_ascii_digit())
            || name.is_empty()
        {
            return refuse(format!("{name:?} cannot name a variable; use letters, digits and underscores"));
        }
    }
    let normal =
        |path: &Path| PathBuf::from_iter(path.components().filter(|part| *part != Component::CurDir));
    let links = BTreeSet::from_iter(context.resources.keys().map(|link| normal(Path::new(link))));
    for link in context.resources.keys() {
        let stays_inside =
            Path::new(link).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !stays_inside || Path::new(link).file_name().is_none() {
            return refuse(format!("the link name {link:?} must be a relative path without \"..\""));
        }
        let mut folders = Path::new(link).ancestors().skip(1).map(normal);
        if folders.any(|folder| links.contains(&folder)) {
            return refuse(format!("the link {link:?} would lie inside another resource"));
        }
    }
    Ok(())
}

pub fn write(context: &LaunchContext, log_dir: &Path) -> String {
    let log_dir = log_dir.to_string_lossy();
    let expand = |text: &str| {
        let placeholders =
            [("<CPS>", ":"), ("<ADD_OPENS>", ADD_OPENS), ("{{", "$"), ("}}", ""), ("<LOG_DIR>", &log_dir)];
        placeholders
            .iter()
            .fold(text.to_owned(), |text, (placeholder, value)| text.replace(placeholder, value))
    };
    let values = context.environment.iter().map(|(name, value)| (name.as_str(), expand(value))).collect();
    let mut script = String::from("export JVM_PID=\"$$\"\n");
    for name in dependency_order(&values) {
        script += &format!("export {name}=\"{}\"\n", values[name]);
    }
    script + &format!("eval \"{}\"\n", expand(&context.commands.join(" ")))
}

/// The names, each after those that its value mentions, as far as cycles allow.
fn dependency_order<'a>(values: &'a BTreeMap<&'a str, String>) -> Vec<&'a str> {
    let mut order = Vec::new();
    let mut seen = BTreeSet::new();
    // A name is pushed once to visit what it mentions, and again to be emitted after those.
    let mut stack = Vec::from_iter(values.keys().rev().map(|&name| (name, false)));
    while let Some((name, is_ready)) = stack.pop() {
        if is_ready {
            order.push(name);
        } else if let Some(value) = values.get(name)
            && seen.insert(name)
        {
            stack.push((name, true));
            let mentioned =
                value.split('$').skip(1).map(|rest| leading_name(rest.trim_start_matches(['{', '#'])));
            stack.extend(mentioned.map(|other| (other, false)));
        }
    }
    order
}

fn leading_name(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use heddle_yarn::{LocalResource, ResourceKind, Visibility};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn context(environment: &[(&str, &str)], command: &str) -> LaunchContext {
        LaunchContext {
            environment: environment
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            commands: vec![command.to_owned()],
            ..LaunchContext::default()
        }
    }

    fn output_of(context: &LaunchContext) -> String {
        let output =
            Command::new("/bin/bash").arg("-c").arg(write(context, Path::new("/logs"))).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn variables_follow_those_they_mention() {
        let variables =
            [("A", "{{C}}<CPS>${B}"), ("B", "$C/b"), ("C", "<LOG_DIR>"), ("X", "$Y."), ("Y", "$X.")];
        assert_eq!(output_of(&context(&variables, "echo $A $X")), "/logs:/logs/b ..\n");
    }

    #[test]
    fn the_command_is_parsed_twice() {
        assert_eq!(
            output_of(&context(&[("V", "a  b")], r"printf '[%s]' '$V' '\$V' \$V")),
            "[a  b][$V][a][b]"
        );
    }

    #[test]
    fn unusable_contexts_are_refused() {
        assert!(check(&context(&[], " ")).is_err());
        for name in ["", "1A", "a.b", "A=$(id)"] {
            assert!(check(&context(&[(name, "")], "true")).is_err(), "{name}");
        }
        for (link, is_good) in
            [("a/b", true), ("./a", true), ("/a", false), ("a/../../b", false), (".", false), ("", false)]
        {
            let (kind, visibility) = (ResourceKind::File, Visibility::Private);
            let resource = LocalResource {
                url: "file:/a".to_owned(),
                size: 0,
                modified_ms: 0,
                kind,
                visibility,
                pattern: None,
            };
            let context =
                LaunchContext { resources: [(link.to_owned(), resource)].into(), ..context(&[], "true") };
            assert_eq!(check(&context).is_ok(), is_good, "{link}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_text_arrives_unchanged(text in r#"([a é'"$`\\!;*{}\n]|\{\{|\}\}|<LOG_DIR>|<CPS>){0,12}"#) {
            let command = format!("printf %s {}", LaunchContext::quote(&text));
            prop_assert_eq!(output_of(&context(&[], &command)), text);
        }
    }
}
