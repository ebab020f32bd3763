//! Runs the files in `scenarios/`. A line that starts with `>` is a command, and the indented lines
//! after it are what it must print. `UPDATE_SCENARIOS=1` rewrites those lines; read the diff.
//!
//! Application 2 is `2`, its first attempt `2.1`, and that attempt's third container `2.1.3`. An ask
//! is `PRIORITY:PLACE:MB:COUNT`, with a final `!` if locality may not be relaxed. A container from after a
//! restart ends in its epoch, as in `2.1.3.1`.

use std::fmt::Write;

use heddle_yarn::{ApplicationFilter, Expiry, FinalStatus, LogStatus, NodeResize, ResourceRequest};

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
            self.simulation.sync_all();
        }
        let launched = self.simulation.launched.drain(..);
        self.said
            .extend(launched.map(|grant| format!("launch {} on {}", short(grant.id), grant.site.id.host)));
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
            ["node", host, rack, memory_mb, ref items @ ..] => {
                let order =
                    simulation.join(host, rack, memory_mb.parse().unwrap(), beat(items).containers)?;
                self.obey(order);
            }
            ["submit", user, queue, memory_mb, ref options @ ..] => {
                let submission = simulation.submission(queue, memory_mb.parse().unwrap());
                simulation.submit(user, options.iter().fold(submission, with_option))?;
            }
            ["register", id] => drop(simulation.cluster.register_master(parse(id).attempt, None, None)?),
            ["finish", id] => {
                simulation.cluster.finish(parse(id).attempt, FinalStatus::Succeeded, "", None)?
            }
            ["allocate", id, ref items @ ..] => self.allocate(parse(id).attempt, items)?,
            ["heartbeat", host, ref items @ ..] => {
                let order = simulation.heartbeat(host, beat(items));
                self.obey(order);
            }
            ["lose-replies", count] => {
                let ids = simulation.master_ids.values_mut().chain(simulation.node_ids.values_mut());
                ids.for_each(|id| *id -= count.parse::<i32>().unwrap());
            }
            ["show"] => self.show(),
            ["nodes"] => self.show_nodes(),
            ["logs", id] => {
                let report = simulation.cluster.report(parse(id).attempt.application)?;
                self.said.extend(report.log_status.map(|status| status.to_string()));
            }
            _ => self.operate(words)?,
        }
        Ok(())
    }

    /// What users and administrators ask for.
    fn operate(&mut self, words: &[&str]) -> Result<(), Refusal> {
        let (cluster, application) = (&mut self.simulation.cluster, |id| parse(id).attempt.application);
        match *words {
            ["kill", id, user] => cluster.kill(application(id), &actor(user), "")?,
            ["fail", id, user] => cluster.fail_attempt(parse(id).attempt, &actor(user))?,
            ["move", id, user, queue] => cluster.move_to_queue(application(id), queue, &actor(user))?,
            ["priority", id, user, wanted] => {
                let priority =
                    cluster.set_priority(application(id), wanted.parse().unwrap(), &actor(user))?;
                self.said.push(format!("priority {priority}"));
            }
            ["expire", id, user, at_s] => {
                let wanted = Expiry::after(STARTED_MS, at_s.parse().unwrap());
                let expiry = cluster.set_expiry(application(id), wanted, &actor(user))?;
                self.said.push(format!("expires at {} s", (expiry.0 - STARTED_MS) / 1000));
            }
            ["resize", host, memory_mb, ref timeout @ ..] => cluster.resize_nodes(&[NodeResize {
                node: node(host),
                capability: Resource::new(memory_mb.parse().unwrap(), 4),
                overcommit_timeout_s: timeout.first().map(|seconds| seconds.parse().unwrap()),
            }])?,
            ["exclude", ref hosts @ ..] => self.simulation.exclude(hosts, None),
            ["drain", grace_s, ref hosts @ ..] => {
                self.simulation.exclude(hosts, Some(grace_s.parse().unwrap()))
            }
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
        for Grant { id, site, shape } in &answer.news.granted {
            self.said.push(format!(
                "grant {} of {} MB on {}",
                short(*id),
                shape.resource.memory_mb,
                site.id.host
            ));
        }
        for exit in &answer.news.completed {
            let line = format!("ended {} with {} {}", short(exit.id), exit.status, exit.diagnostics);
            self.said.push(line.trim_end().to_owned());
        }
        self.said.extend(answer.warned.iter().map(|&id| format!("warned {}", short(id))));
        let nodes = answer.news.updated_nodes.values();
        self.said.extend(nodes.map(|node| format!("node {} is {}", node.id.host, node.state)));
        Ok(())
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::RegisterAgain => self.said.push("resync".to_owned()),
            Order::ShutDown => self.said.push("shut down".to_owned()),
            Order::Carry(commands) => {
                self.said.extend(commands.stop.iter().map(|&id| format!("stop {}", short(id))));
                self.said.extend(commands.clear.iter().map(|id| format!("clear {}", id.id)));
            }
        }
    }

    fn show_nodes(&mut self) {
        for NodeReport { id, state, used, capability, .. } in self.simulation.cluster.node_reports(&[]) {
            self.said
                .push(format!("{} {state} uses {} of {} MB", id.host, used.memory_mb, capability.memory_mb));
        }
    }

    fn show(&mut self) {
        for report in Vec::from_iter(self.simulation.cluster.list(&ApplicationFilter::default())).iter().rev()
        {
            let (id, held_mb) = (report.id.id, report.usage.held.memory_mb);
            let line = format!(
                "{id} {} in {} holds {held_mb} MB {}",
                report.state, report.queue, report.diagnostics
            );
            self.said.push(line.trim_end().to_owned());
        }
    }
}

/// An item is a running container, `CONTAINER=EXIT_STATUS`, `APPLICATION:LOG_STATUS` or `unhealthy`.
fn beat(items: &[&str]) -> Heartbeat {
    let mut beat = Heartbeat::default();
    for &item in items {
        match (item.split_once('='), item.split_once(':')) {
            _ if item == "unhealthy" => beat.is_unhealthy = true,
            (Some((id, exit)), _) => {
                beat.containers.push(ContainerStatus::complete(parse(id), exit.parse().unwrap(), ""))
            }
            (_, Some((id, logs))) => {
                beat.uploads.push((parse(id).attempt.application, LogStatus::named(logs).unwrap()))
            }
            _ => beat.containers.push(ContainerStatus::running(parse(item))),
        }
    }
    beat
}

fn with_option(mut submission: ApplicationSubmission, option: &&str) -> ApplicationSubmission {
    match option.split_once('=').unwrap_or((option, "")) {
        ("unmanaged", _) => submission.is_unmanaged = true,
        ("lifetime", seconds) => submission.lifetime_s = Some(seconds.parse().unwrap()),
        ("attempts", count) => submission.max_attempts = Some(count.parse().unwrap()),
        ("validity", duration_ms) => submission.failure_validity_ms = Some(duration_ms.parse().unwrap()),
        ("modify", acl) => submission.master.acls.modify = acl.to_owned(),
        _ => panic!("unknown option {option}"),
    }
    submission
}

fn parse(text: &str) -> ContainerId {
    let number = |index| text.split('.').nth(index).map_or(0, |part| part.parse().unwrap());
    let application = ApplicationId { cluster_timestamp: STARTED_MS as i64, id: number(0) };
    ContainerId::new(AttemptId { application, attempt: number(1) }, number(3).into(), number(2).into())
}

fn short(id: ContainerId) -> String {
    let epoch = if id.epoch() == 0 { String::new() } else { format!(".{}", id.epoch()) };
    format!("{}.{}.{}{epoch}", id.attempt.application.id, id.attempt.attempt, id.sequence())
}
