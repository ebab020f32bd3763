//! The connected components of a graph, from lines of `NODE NODE`: `heddle run …/examples/components EDGES OUT`.
//!
//! It shows an iterative driver. In each round a node takes the lowest label among its neighbours, and a counter
//! says whether any did. The last round is left in `OUT`, as `NODE`, `LABEL` and the neighbours, between tabs.

use std::process::ExitCode;

use heddle_job::*;
use serde::{Deserialize, Serialize};

const CHANGED: (&str, &str) = ("Components", "Changed labels");

#[derive(Serialize, Deserialize)]
struct Round {
    reads_edges: bool,
}

/// What a node is told.
#[derive(Serialize, Deserialize)]
enum Message {
    OwnLabel(u64),
    Neighbour { node: u64, label: u64 },
}

impl Job for Round {
    type Key<'a> = u64;
    type Value<'a> = Serde<Message>;

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let fields = line.text()?.split([' ', '\t', ',']).filter(|field| !field.is_empty());
        match (self.reads_edges, &fields.map(str::parse).collect::<Result<Vec<u64>, _>>()?[..]) {
            (_, []) => {}
            (true, &[a, b]) => {
                out.emit(a, Serde(Message::Neighbour { node: b, label: b }));
                out.emit(b, Serde(Message::Neighbour { node: a, label: a }));
            }
            (false, &[node, label, ref neighbours @ ..]) => {
                out.emit(node, Serde(Message::OwnLabel(label)));
                neighbours.iter().for_each(|&to| out.emit(to, Serde(Message::Neighbour { node, label })));
            }
            _ => return Err("expected two node numbers".into()),
        }
        Ok(())
    }

    fn reduce(&mut self, own: u64, messages: &mut Values<Self>, out: &mut Output) -> TaskResult {
        let (mut before, mut lowest, mut neighbours) = (own, own, Vec::new());
        for Serde(message) in messages {
            match message {
                Message::OwnLabel(label) => before = label,
                Message::Neighbour { node, label } => {
                    lowest = lowest.min(label);
                    neighbours.push(node);
                }
            }
        }
        neighbours.sort_unstable();
        neighbours.dedup();
        out.count(CHANGED.0, CHANGED.1, (lowest < before).into());
        out.write(own, (lowest.min(before), neighbours));
        Ok(())
    }
}

fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let [edges, output] = args else { return Err(Error::usage("components EDGES OUT")) };
    let output = cluster.file_systems().resolve(output)?;
    let files = cluster.file_systems().of(&output)?;
    if files.find(&output)?.is_some() {
        return Err(Error::OutputExists(output));
    }
    let mut last: Option<fs::FsPath> = None;
    for round in 1.. {
        let next = output.join(format!("../{}.round-{round}", output.name()));
        let input = last.as_ref().map_or(edges.clone(), ToString::to_string);
        let job =
            cluster.job(Round { reads_edges: last.is_none() }).name(format!("components, round {round}"));
        let outcome = job.input(input).output(&next).run();
        if let Some(spent) = last.replace(next.clone()) {
            files.delete(&spent, true)?;
        }
        if outcome?.counters.get(CHANGED.0, CHANGED.1) == 0 {
            return Ok(files.rename(&next, &output)?);
        }
    }
    unreachable!("labels only fall")
}

fn main() -> ExitCode {
    Program::new().job::<Round>().main(driver)
}
