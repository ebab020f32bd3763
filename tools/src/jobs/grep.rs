//! `grep IN OUT REGEX [GROUP]`: one job counts the matches, and a second ranks them by count.

use std::cmp::Reverse;
use std::time::UNIX_EPOCH;

use heddle_job::{
    Cluster, Combiner, Emit, Error, Input, Job, Output, Record, Result, TaskContext, TaskResult, Values,
};
use regex::bytes::{CaptureLocations, Captures, Regex};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Search {
    pattern: String,
    group: usize,
    #[serde(skip)]
    compiled: Option<(Regex, CaptureLocations)>,
}

impl Job for Search {
    type Key<'a> = &'a [u8];
    type Value<'a> = u64;
    const COMBINER: Option<Combiner<Self>> = Some(|total, count| *total += count);

    fn set_up(&mut self, _: &TaskContext) -> TaskResult {
        let regex = compile(&self.pattern)?;
        let groups = regex.capture_locations();
        self.compiled = Some((regex, groups));
        Ok(())
    }

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let (regex, groups) = self.compiled.as_mut().expect("set_up runs first");
        for found in regex.find_iter(&line) {
            let range = match self.group {
                0 => Some((found.start(), found.end())),
                group => regex.captures_read_at(groups, &line, found.start()).and_then(|_| groups.get(group)),
            };
            if let Some((start, end)) = range {
                out.emit(&line[start..end], 1);
            }
        }
        Ok(())
    }

    fn reduce(&mut self, found: &[u8], counts: &mut Values<Self>, out: &mut Output) -> TaskResult {
        // A match may hold any byte, so it travels to the next job as hex.
        out.write(counts.sum::<u64>(), hex::encode(found));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rank;

impl Job for Rank {
    type Key<'a> = (Reverse<u64>, &'a [u8]);
    type Value<'a> = ();

    fn input(&self) -> Input {
        Input::Delimited(b"\n".into())
    }

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let (count, found) = line.text()?.split_once('\t').ok_or("the search wrote a line without a tab")?;
        out.emit((Reverse(count.parse()?), &hex::decode(found)?), ());
        Ok(())
    }
}

pub fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let (input, output, pattern, group) = match args {
        [input, output, pattern] => (input, output, pattern, 0),
        [input, output, pattern, group] => (input, output, pattern, super::number("GROUP", group)?),
        _ => return Err(Error::usage("grep IN OUT REGEX [GROUP]")),
    };
    if group >= compile(pattern).map_err(Error::other)?.captures_len() {
        return Err(Error::other(format!("the expression {pattern} has no group {group}")));
    }
    let output = cluster.file_systems().resolve(output)?;
    let files = cluster.file_systems().of(&output)?;
    if files.find(&output)?.is_some() {
        return Err(Error::OutputExists(output));
    }
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    let counts = output.join(format!("../_grep-{}-{}", std::process::id(), now.as_nanos()));
    let search = Search { pattern: pattern.clone(), group, compiled: None };
    cluster.job(search).name("grep-search").input(input).output(&counts).run()?;
    let parts = format!("{}/part-*", escape_glob(&counts.to_string()));
    let ranked = cluster.job(Rank).name("grep-sort").input(parts).output(output).reducers(1).run();
    let cleaned = files.delete(&counts, true);
    ranked?;
    Ok(cleaned?)
}

/// As in Java, `\w`, `\d` and `\s` stand for ASCII characters alone.
fn compile(pattern: &str) -> std::result::Result<Regex, regex::Error> {
    let escape = Regex::new(r"\\.")?;
    let ascii = escape.replace_all(pattern.as_bytes(), |found: &Captures| {
        let class = match found[0][1].to_ascii_lowercase() {
            b'w' => "word",
            b'd' => "digit",
            b's' => "space",
            _ => return found[0].to_vec(),
        };
        format!("[[:{}{class}:]]", if found[0][1].is_ascii_uppercase() { "^" } else { "" }).into()
    });
    Regex::new(&String::from_utf8_lossy(&ascii))
}

fn escape_glob(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[]{}".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
