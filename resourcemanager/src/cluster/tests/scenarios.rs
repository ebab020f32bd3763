//! Runs the files in `scenarios/`. A line that starts with `>` is a command, and the indented lines
//! after it are what it must print. `UPDATE_SCENARIOS=1` rewrites those lines; read the diff.
//!
//! Application 2 is `2`, its first attempt `2.1`, and that attempt's third container `2.1.3`. An ask
//! is `PRIORITY:PLACE:MB:COUNT`, with a final `!` if locality may not be relaxed.

use std::fmt::Write;

use heddle_yarn::{AllocateRequest, ApplicationFilter, ContainerStatus, FinalStatus, ResourceRequest};

use super::*;

#[test]
fn scenarios_print_what_their_files_say() {
    let files = Vec::from_iter(std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap());
    assert!(!files.is_empty());
    for path in files.into_iter().map(|entry| entry.unwrap().path()) {
        let expected = std::fs::read_to_string(&path).unwrap();
        let actual = replay(&expected);
        if std::env::var_os("UPDATE_SCENARIOS").is_some() {
            std::fs::write(&path, &actual).unwrap();
        } else {
            assert!(actual == expected, "{} printed instead:\n{actual}", path.display());
        }
    }
}

fn replay(text: &str) -> String {
    let mut player =
        Player { simulation: Simulation::new(Config::new()), is_disk_stalled: false, said: Vec::new() };
    let mut output = String::new();
    for line in text.lines().filter(|line| !line.starts_with(' ')) {
        writeln!(output, "{line}").unwrap();
        if let Some(command) = line.strip_prefix('>') {
            player.play(&Vec::from_iter(command.split_whitespace()));
            player.said.drain(..).for_each(|line| writeln!(output, "  {line}").unwrap());
        }
    }
    output
}

struct Player {
    simulation: Simulation,
    is_disk_stalled: bool,
    said: Vec<String>,
}

impl Player {
    fn play(&mut self, words: &[&str]) {
        if let Err(refusal) = self.apply(words) {
            self.said.push(format!("refused: {refusal}"));
        }
        self.simulation.collect_effects();
        if !self.is_disk_stalled {
            self.simulation.sync();
        }
        let launched = self.simulation.launched.drain(..);
        self.said.extend(launched.map(|grant| format!("launch {} on {}", short(grant.id), grant.node.host)));
    }

    fn apply(&mut self, words: &[&str]) -> Result<(), Refusal> {
        let simulation = &mut self.simulation;
        match *words {
            ["set", ref pairs @ ..] => {
                let config =
                    pairs.chunks(2).fold(&mut simulation.config, |config, pair| config.set(pair[0], pair[1]));
                *simulation = Simulation::new(config.clone());
            }
            ["disk", state] => self.is_disk_stalled = state == "stalls",
            ["restart"] => simulation.restart(),
            ["wait", duration_ms] => simulation.wait(duration_ms.parse().unwrap()),
            ["node", host, rack, memory_mb] => simulation.join(host, rack, memory_mb.parse().unwrap())?,
            ["submit", user, queue, memory_mb] => {
                simulation.submit(user, queue, memory_mb.parse().unwrap())?
            }
            ["kill", id, user] => simulation.cluster.kill(parse(id).attempt.application, user, false, "")?,
            ["register", id] => drop(simulation.cluster.register_master(parse(id).attempt, None, None)?),
            ["finish", id] => {
                simulation.cluster.finish(parse(id).attempt, FinalStatus::Succeeded, "", None)?
            }
            ["allocate", id, ref items @ ..] => self.allocate(parse(id).attempt, items)?,
            ["heartbeat", host, ref items @ ..] => self.heartbeat(host, items),
            ["lose-replies", count] => {
                let ids = simulation.master_ids.values_mut().chain(simulation.node_ids.values_mut());
                ids.for_each(|id| *id -= count.parse::<i32>().unwrap());
            }
            ["show"] => self.show(),
            _ => panic!("unknown command {words:?}"),
        }
        Ok(())
    }

    fn allocate(&mut self, id: AttemptId, items: &[&str]) -> Result<(), Refusal> {
        let mut request = AllocateRequest::default();
        for item in items {
            match Vec::from_iter(item.trim_end_matches('!').split([':', '=']))[..] {
                ["release", container] => request.releases.push(parse(container)),
                ["avoid", place] => request.blacklist_additions.push(place.to_owned()),
                ["allow", place] => request.blacklist_removals.push(place.to_owned()),
                [priority, place, memory_mb, count] => {
                    let size = Resource::new(memory_mb.parse().unwrap(), 1);
                    let ask =
                        ResourceRequest::new(priority.parse().unwrap(), place, size, count.parse().unwrap());
                    request.asks.push(ResourceRequest { relax_locality: !item.ends_with('!'), ..ask });
                }
                _ => panic!("unknown item {item}"),
            }
        }
        let answer = self.simulation.allocate(id, request)?;
        for Grant { id, node, shape } in &answer.granted {
            self.said.push(format!(
                "grant {} of {} MB on {}",
                short(*id),
                shape.resource.memory_mb,
                node.host
            ));
        }
        for status in &answer.completed {
            let line =
                format!("ended {} with {} {}", short(status.id), status.exit_status, status.diagnostics);
            self.said.push(line.trim_end().to_owned());
        }
        Ok(())
    }

    /// An item is a running container, or `CONTAINER=EXIT_STATUS`.
    fn heartbeat(&mut self, host: &str, items: &[&str]) {
        let status = |item: &&str| match item.split_once('=') {
            Some((id, exit)) => ContainerStatus::complete(parse(id), exit.parse().unwrap(), ""),
            None => ContainerStatus::running(parse(item)),
        };
        let Some(commands) = self.simulation.heartbeat(host, items.iter().map(status).collect()) else {
            return self.said.push("resync".to_owned());
        };
        self.said.extend(commands.stop.iter().map(|&id| format!("stop {}", short(id))));
        self.said.extend(commands.clear.iter().map(|id| format!("clear {}", id.id)));
    }

    fn show(&mut self) {
        for report in self.simulation.cluster.list(&ApplicationFilter::default()).iter().rev() {
            let (id, held_mb) = (report.id.id, report.usage.held.memory_mb);
            let line = format!(
                "{id} {} in {} holds {held_mb} MB {}",
                report.state, report.queue, report.diagnostics
            );
            self.said.push(line.trim_end().to_owned());
        }
    }
}

fn parse(text: &str) -> ContainerId {
    let number = |index| text.split('.').nth(index).map_or(0, |part| part.parse().unwrap());
    let application = ApplicationId { cluster_timestamp: STARTED_MS as i64, id: number(0) };
    ContainerId::new(AttemptId { application, attempt: number(1) }, 0, number(2).into())
}

fn short(id: ContainerId) -> String {
    let epoch = if id.epoch() == 0 { String::new() } else { format!(" (epoch {})", id.epoch()) };
    format!("{}.{}.{}{epoch}", id.attempt.application.id, id.attempt.attempt, id.sequence())
}
