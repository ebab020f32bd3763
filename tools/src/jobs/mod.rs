//! The built-in jobs. They use only what any job's author can, and take Hadoop's examples' arguments.

mod grep;
mod lzoindex;
mod pi;
mod sleep;
mod sort;
mod teragen;
mod terasort;
mod teravalidate;
mod wordcount;

use std::str::FromStr;

use heddle_job::{Driver, Error, Program, Result};

use crate::streaming;

pub struct BuiltIn {
    pub name: &'static str,
    pub summary: &'static str,
    pub driver: Driver,
}

pub const BUILT_INS: &[BuiltIn] = &[
    BuiltIn { name: "wordcount", summary: "Count the words of text files", driver: wordcount::driver },
    BuiltIn { name: "grep", summary: "Count the matches of a regular expression", driver: grep::driver },
    BuiltIn { name: "sort", summary: "Sort lines by their bytes", driver: sort::driver },
    BuiltIn { name: "teragen", summary: "Write the sort benchmark's 100-byte rows", driver: teragen::driver },
    BuiltIn { name: "terasort", summary: "Sort the rows of teragen", driver: terasort::driver },
    BuiltIn { name: "teravalidate", summary: "Check the output of terasort", driver: teravalidate::driver },
    BuiltIn { name: "pi", summary: "Estimate pi by a quasi-Monte Carlo method", driver: pi::driver },
    BuiltIn { name: "sleep", summary: "Run tasks that only wait", driver: sleep::driver },
    BuiltIn { name: "streaming", summary: "Map and reduce with any programs", driver: streaming::driver },
    BuiltIn {
        name: "lzoindex",
        summary: "Index .lzo files, so that they can be split",
        driver: lzoindex::driver,
    },
];

/// The code of every built-in job.
pub fn program() -> Program {
    Program::new()
        .job::<grep::Search>()
        .job::<grep::Rank>()
        .job::<pi::Pi>()
        .job::<sleep::Sleep>()
        .job::<sort::Sort>()
        .job::<streaming::Streaming>()
        .job::<teragen::TeraGen>()
        .job::<terasort::TeraSort>()
        .job::<teravalidate::TeraValidate>()
        .job::<wordcount::WordCount>()
}

/// Parses the argument that a job's usage line calls `name`.
fn number<T: FromStr<Err = std::num::ParseIntError>>(name: &str, text: &str) -> Result<T> {
    text.parse()
        .map_err(|error| Error::other(format!("{name} must be a whole number, not {text:?}: {error}")))
}
