//! Each player's best scores, from lines of `PLAYER,SCORE`: `heddle run …/examples/top_scores IN OUT COUNT`.
//!
//! It shows a parameter, a counter and a secondary sort: the shuffle puts each player's scores in
//! descending order, so the reducer holds none of them in memory.

use std::cmp::Reverse;
use std::process::ExitCode;

use heddle_job::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct TopScores {
    count: usize,
}

impl Job for TopScores {
    type Key<'a> = (&'a str, Reverse<i64>);
    type Value<'a> = i64;
    const GROUP_FIELDS: Option<usize> = Some(1);

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let line = line.text()?.trim();
        if line.is_empty() {
            out.count("Scores", "Empty lines", 1);
            return Ok(());
        }
        let (player, score) = line.split_once(',').ok_or("expected PLAYER,SCORE")?;
        let score = score.trim().parse()?;
        out.emit((player.trim(), Reverse(score)), score);
        Ok(())
    }

    fn reduce(
        &mut self,
        (player, _): Self::Key<'_>,
        scores: &mut Values<Self>,
        out: &mut Output,
    ) -> TaskResult {
        for score in scores.take(self.count) {
            out.write(player, score);
        }
        Ok(())
    }
}

fn driver(cluster: &Cluster, args: &[String]) -> Result<()> {
    let usage = || Error::usage("top_scores IN OUT COUNT");
    let [input, output, count] = args else { return Err(usage()) };
    let job = TopScores { count: count.parse().map_err(|_| usage())? };
    let outcome = cluster.job(job).name("top scores").input(input).output(output).run()?;
    println!("Skipped {} empty lines", outcome.counters.get("Scores", "Empty lines"));
    Ok(())
}

fn main() -> ExitCode {
    Program::new().job::<TopScores>().main(driver)
}
