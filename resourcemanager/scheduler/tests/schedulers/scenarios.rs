//! Runs `scenarios/*.txt`. A line that starts with `>` is a command, indented lines are what it must
//! print, and the rest is comment. `UPDATE_SCENARIOS=1` writes the output into the files.
//!
//! Sizes are `GIB` or `GIBxVCORES`, and applications are numbered in order of submission.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use heddle_scheduler::{Configuration, Decisions, Grant};
use heddle_yarn::{AllocateRequest, Resource, ResourceRequest};

use crate::world::{Setup, World, application, attempt, flatten, node, owner, user};

type Outcome = Result<(), Box<dyn Error>>;

struct Script {
    setup: Setup,
    allocations: String,
    world: Option<World>,
    nodes: usize,
    output: Vec<String>,
    /// For the present command: how often each thing befell each application.
    tally: BTreeMap<&'static str, BTreeMap<i32, usize>>,
}

#[test]
fn scenarios_print_what_they_should() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")).unwrap();
    let files = Vec::from_iter(files.map(|entry| entry.unwrap().path()));
    assert!(!files.is_empty());
    for file in files {
        let expected = std::fs::read_to_string(&file).unwrap();
        let mut script = Script::new("capacity");
        let mut actual = Vec::new();
        for line in expected.lines().filter(|line| !line.starts_with("  ")) {
            actual.push(line.to_owned());
            actual.extend(line.strip_prefix("> ").into_iter().flat_map(|command| script.run(command)));
        }
        if std::env::var_os("UPDATE_SCENARIOS").is_some() {
            std::fs::write(&file, actual.join("\n") + "\n").unwrap();
            continue;
        }
        let mut expected = expected.lines();
        for (number, line) in actual.iter().map(|line| Some(line.as_str())).chain([None]).enumerate() {
            assert_eq!(line, expected.next(), "{}:{}", file.display(), number + 1);
        }
    }
}

fn size(text: &str) -> Resource {
    let (gib, vcores) = text.split_once('x').unwrap_or((text, "1"));
    Resource::new(gib.parse::<u64>().unwrap() * 1024, vcores.parse().unwrap())
}

fn gib(amount: Resource) -> f64 {
    (amount.memory_mb as f64 / 10.24).round() / 100.0
}

fn options<'a>(words: &[&'a str], name: &str) -> Vec<&'a str> {
    words.iter().filter_map(|word| word.strip_prefix(name)?.strip_prefix('=')).collect()
}

impl Script {
    fn new(kind: &str) -> Self {
        let (setup, allocations) = (Setup::new(kind), String::new());
        Self { setup, allocations, world: None, nodes: 0, output: Vec::new(), tally: BTreeMap::new() }
    }

    fn run(&mut self, command: &str) -> Vec<String> {
        if let Some(xml) = command.strip_prefix("xml ") {
            self.allocations += &format!("{xml}\n");
            self.setup.write_allocations(&self.allocations);
            return Vec::new();
        }
        let words = shlex::split(command).unwrap();
        if let Err(error) = self.configure(&Vec::from_iter(words.iter().map(String::as_str))) {
            self.output.push(format!("refused: {error}"));
        }
        self.advance(0);
        for (what, counts) in std::mem::take(&mut self.tally) {
            let counts = Vec::from_iter(counts.iter().map(|(number, count)| format!("{count} of #{number}")));
            self.output.push(format!("{what} {}", counts.join(", ")));
        }
        self.output.drain(..).map(|line| format!("  {}", self.setup.plain(line))).collect()
    }

    fn advance(&mut self, duration_ms: u64) {
        let Some(world) = &mut self.world else { return };
        world.run_for(duration_ms, |_, Decisions { grants, warnings, kills }| {
            let grants = Vec::from_iter(grants.iter().map(|grant| grant.id));
            for (what, containers) in [("granted", &grants), ("warned", warnings), ("killed", kills)] {
                for &container in containers {
                    *self.tally.entry(what).or_default().entry(owner(container)).or_default() += 1;
                }
            }
        });
    }

    fn configure(&mut self, words: &[&str]) -> Outcome {
        match *words {
            ["new", kind] => *self = Self::new(kind),
            ["new-xml"] => self.allocations.clear(),
            ["set", ref assignments @ ..] => {
                assignments
                    .iter()
                    .map(|it| it.split_once('=').unwrap())
                    .for_each(|(key, value)| self.setup.set(key, value));
            }
            ["load"] => self.world = Some(World::new(heddle_scheduler::load(&self.setup.config)?)),
            ["refresh"] => {
                self.world.as_mut().unwrap().scheduler.refresh(Configuration::read(&self.setup.config)?)?
            }
            ["wait", duration_ms] => self.advance(duration_ms.parse()?),
            ["churn", count] => self.churn(count.parse()?),
            _ if self.world.is_none() => return self.configure(&["load"]).and_then(|()| self.act(words)),
            _ => self.act(words)?,
        }
        Ok(())
    }

    /// Ends the oldest task, again and again.
    fn churn(&mut self, count: usize) {
        for _ in 0..count {
            let world = self.world.as_mut().unwrap();
            world.release(world.containers.iter().find(|grant| !grant.is_master).unwrap().id);
            self.advance(0);
        }
        self.tally.clear();
    }

    fn act(&mut self, words: &[&str]) -> Outcome {
        let world = self.world.as_mut().unwrap();
        match *words {
            ["nodes", count, capability, ref rack @ ..] => {
                for _ in 0..count.parse()? {
                    self.nodes += 1;
                    let rack = rack.first().unwrap_or(&"/rack");
                    world.scheduler.add_node(node(&format!("n{}", self.nodes)), rack, size(capability));
                }
            }
            ["close", host] => world.scheduler.set_node_open(&node(host), false),
            [verb @ ("submit" | "resubmit"), who, queue, master, ref rest @ ..] => {
                let mut submission = world.submission(who, queue, (master != "-").then(|| size(master)));
                submission.priority = options(rest, "priority").pop().map(str::parse).transpose()?;
                submission.name.extend(options(rest, "name").pop().map(|name| format!("-{name}")));
                let admission = if verb == "submit" {
                    world.submit(&submission)?
                } else {
                    world.scheduler.readmit(&submission)
                };
                let lifetime = admission.default_lifetime_s.map(|seconds| format!(" for {seconds} s"));
                let priority =
                    Some(admission.priority).filter(|&it| it != 0).map(|it| format!(" at priority {it}"));
                let terms = priority.unwrap_or_default() + &lifetime.unwrap_or_default();
                self.output.push(format!("#{} in {}{terms}", submission.id.id, admission.queue));
            }
            ["recover", number, host, master] => {
                let id = heddle_common::ids::ContainerId::new(attempt(number.parse()?), 0, 1);
                let shape = heddle_scheduler::Shape { priority: 0, request_id: 0, resource: size(master) };
                world.scheduler.add_attempt(id.attempt, 1, None);
                world.containers.push(Grant { id, node: node(host), shape, is_master: true });
                assert!(world.scheduler.recover_container(world.containers.last().unwrap()));
            }
            ["ask", number, count, capability, ref rest @ ..] => {
                let places = options(rest, "at").into_iter().chain([ResourceRequest::ANYWHERE]);
                let count = count.parse()?;
                let ask = |place: &str| ResourceRequest {
                    relax_locality: place != "*" || !rest.contains(&"strict"),
                    ..ResourceRequest::new(1, place, size(capability), count)
                };
                let blacklist_additions = options(rest, "avoid").into_iter().map(str::to_owned).collect();
                let request = AllocateRequest {
                    asks: places.map(ask).collect(),
                    blacklist_additions,
                    ..Default::default()
                };
                world.scheduler.update_asks(attempt(number.parse()?), &request)?;
            }
            ["finish", number] => world.finish(number.parse()?),
            ["move", number, queue, who] => drop(world.scheduler.move_application(
                application(number.parse()?),
                queue,
                Some(&user(who)),
            )?),
            ["priority", number, to, who] => {
                world.scheduler.set_priority(application(number.parse()?), to.parse()?, &user(who))?;
            }
            _ => self.output.extend(look(world, words)),
        }
        Ok(())
    }
}

fn look(world: &World, words: &[&str]) -> Vec<String> {
    let root = world.root();
    let queues = flatten(&root).into_iter().skip(1);
    match *words {
        ["why", number] => {
            vec![
                world
                    .scheduler
                    .why_waiting(application(number.parse().unwrap()))
                    .unwrap_or("It wants nothing.".into()),
            ]
        }
        ["where", number] => {
            let own = world.containers.iter().filter(|grant| owner(grant.id).to_string() == number);
            vec![Vec::from_iter(own.map(|grant| grant.node.host.as_str())).join(" ")]
        }
        ["queues"] => Vec::from_iter(queues.map(|queue| {
            let [least, steady, fair, most] =
                [queue.minimum, queue.steady_fair_share, queue.fair_share, queue.maximum].map(gib);
            let shares = if [steady, fair] == [least; 2] {
                String::new()
            } else {
                format!(", steady {steady}, fair {fair}")
            };
            format!(
                "{}: {least} to {most}{shares}{}",
                queue.path,
                if queue.is_stopped { ", stopped" } else { "" }
            )
        })),
        ["show"] => Vec::from_iter(queues.filter(|queue| !queue.applications.is_empty()).map(|queue| {
            let holding =
                |number| format!("#{number} {}", gib(world.held(|grant| owner(grant.id) == number)));
            let each = Vec::from_iter(queue.applications.iter().map(|id| holding(id.id)));
            format!("{} holds {}: {}", queue.path, gib(queue.usage.allocated), each.join(", "))
        })),
        _ => panic!("no such command: {words:?}"),
    }
}
