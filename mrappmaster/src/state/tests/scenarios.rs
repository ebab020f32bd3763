//! Runs the files in `scenarios/`. A line is a comment, or a command with `=>` and what it must print.
//!
//! Containers are numbered in the order of their grants, and `m2_0` is the first attempt at map 2. A command
//! prints each container whose work it has changed, and the job's end. An ask is `KIND:PLACE=COUNT`, with
//! a final `!` if locality may not be relaxed.

use super::*;

#[test]
fn every_scenario_holds() {
    let mut commands = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap() {
        let (path, mut stage) = (file.unwrap().path(), Stage::new(plan(&[])));
        for (number, line) in (1..).zip(std::fs::read_to_string(&path).unwrap().lines()) {
            let (command, expected) = line.split_once("=>").unwrap_or((line, ""));
            let words = Vec::from_iter(command.split_whitespace());
            if words.first().is_some_and(|first| *first != "#") {
                assert_eq!(stage.play(&words), expected.trim(), "{}:{number}", path.display());
                commands += 1;
            }
        }
    }
    assert!(commands > 0);
}

/// `maps` is a number, or each map's hosts as in `a1+b1,a2`. Any longer key is a setting.
fn plan(options: &[&str]) -> Plan {
    let room = Room { cores: 2, nodes: 1 };
    let mut plan = Plan { maps: Vec::new(), reduces: 0, room, is_uber: false, config: Config::new() };
    for (key, value) in options.iter().map(|option| option.split_once('=').unwrap()) {
        match (key, value.parse::<u32>()) {
            ("maps", Ok(count)) => plan.maps = vec![Vec::new(); count as usize],
            ("maps", _) => {
                plan.maps = value.split(',').map(|hosts| hosts.split('+').map(Into::into).collect()).collect()
            }
            ("reduces", Ok(count)) => plan.reduces = count,
            ("cores", Ok(count)) => plan.room.cores = count,
            ("nodes", Ok(count)) => plan.room.nodes = count,
            ("uber", _) => plan.is_uber = true,
            _ => drop(plan.config.set(key, value)),
        }
    }
    plan
}

fn shorten(text: &str) -> String {
    let text = text.replace("attempt_1_0001_", "").replace("task_1_0001_", "");
    text.replace("m_00000", "m").replace("r_00000", "r")
}

fn attempt(short: &str) -> TaskAttemptId {
    format!("attempt_1_0001_{}_{}", &short[..1], &short[1..]).parse().unwrap()
}

impl Stage {
    fn play(&mut self, words: &[&str]) -> String {
        if let ["job", options @ ..] = words {
            *self = Self::new(plan(options));
            return String::new();
        }
        if let Some(answer) = self.answer(words) {
            return shorten(&answer);
        }
        let before = self.doings();
        self.act(words);
        let changes =
            self.doings().into_iter().enumerate().filter(|(index, now)| before.get(*index) != Some(now));
        shorten(&match &self.verdict {
            Some(Verdict { state, reason }) => format!("{} {reason}", state.name()).trim().to_owned(),
            None => Vec::from_iter(changes.map(|(index, now)| format!("{}:{now}", index + 1))).join(" "),
        })
    }

    fn act(&mut self, words: &[&str]) {
        let master = self.master;
        let id = |number: &str| container(master, number.parse().unwrap());
        match *words {
            ["grant", ref hosts @ ..] => hosts.iter().for_each(|host| _ = self.grant(host, SLOT_MB)),
            ["done", ref workers @ ..] => workers.iter().for_each(|worker| self.succeed(id(worker))),
            ["fail", worker] => self.fail(id(worker)),
            ["lost", worker, status] => self.lose(id(worker), status.parse().unwrap()),
            ["unreachable", worker] => self.handle(Event::Unreachable(id(worker), "no answer".into())),
            ["warn", worker] => self.handle(Event::Warned(id(worker))),
            ["gone", host] => self.handle(Event::NodeGone(node(host).id)),
            ["blocked", worker] => self.pulse(id(worker), None, true),
            ["at", worker, progress] => self.pulse(id(worker), Some(progress.parse().unwrap()), false),
            ["cannot-fetch", worker, map] => self.handle(Event::FetchFailed(id(worker), attempt(map))),
            [verb @ ("kill-task" | "fail-task"), short] => {
                let (attempt, is_failure) = (attempt(short), verb == "fail-task");
                self.handle(Event::Stop { attempt, is_failure, reason: "by hand".into() })
            }
            ["headroom", mb] => self.handle(Event::Answered { headroom_mb: mb.parse().unwrap(), nodes: 0 }),
            ["pass", ms] => self.pass(ms.parse().unwrap()),
            ["restart"] => self.restart(),
            _ => panic!("{words:?} is not a command"),
        }
    }

    fn answer(&mut self, words: &[&str]) -> Option<String> {
        let parts = match *words {
            ["asks"] => {
                let request = self.job.changed_asks();
                let asks = request.asks.iter().map(|ask| {
                    let (kind, end) = (
                        if ask.priority == 20 { 'm' } else { 'r' },
                        if ask.relax_locality { "" } else { "!" },
                    );
                    format!("{kind}:{}={}{end}", ask.place, ask.containers)
                });
                let avoided = request.blacklist_additions.iter().map(|host| format!("avoid:{host}"));
                let allowed = request.blacklist_removals.iter().map(|host| format!("allow:{host}"));
                asks.chain(avoided).chain(allowed).collect()
            }
            ["count", ref starts @ ..] => {
                let counters = self.job.record().counters();
                let all = Vec::from_iter(counters.groups().flat_map(|(_, members)| members));
                let sum = |start| {
                    all.iter().filter(|(name, _)| name.starts_with(start)).map(|it| it.1).sum::<i64>()
                };
                starts.iter().map(|start| sum(*start).to_string()).collect()
            }
            ["show", short] => {
                let attempt = self.job.record().attempt(attempt(short)).unwrap();
                vec![attempt.state.name().to_owned(), attempt.diagnostics.clone()]
            }
            ["outputs"] => self.job.map_outputs(0)?.1.iter().map(|event| event.attempt.to_string()).collect(),
            ["committed"] => self.output.values().map(ToString::to_string).collect(),
            ["probed"] => self.probed.drain(..).map(|container| container.id.to_string()).collect(),
            ["progress"] => {
                vec![self.job.progress().maps.to_string(), self.job.progress().reduces.to_string()]
            }
            _ => return None,
        };
        Some(parts.join(" ").trim().to_owned())
    }

    fn doings(&self) -> Vec<String> {
        let doing = |number| match self.job.worker(container(self.master, number)) {
            Some(worker) => worker.attempt.map_or_else(|| "idle".to_owned(), |attempt| attempt.to_string()),
            None => "gone".to_owned(),
        };
        (1..=self.granted).map(doing).collect()
    }
}
