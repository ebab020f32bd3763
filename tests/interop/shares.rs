//! Gives stock's ResourceManager and Heddle's the same queues, nodes and masters, and compares what each
//! application holds once nothing changes any more.
//!
//! In a scenario, `KEY = VALUE` is a setting (under `yarn.scheduler.capacity.` unless it starts with `yarn.`),
//! a line of XML goes into the allocation file, and `USER in QUEUE wants N` is an application. After that may
//! come `of MB/CORES` and `at PRIORITY`. Masters keep handing back half of what they hold, as tasks end.
//! With `hoard` they hand back nothing and come one after another, so only preemption moves containers.

use std::time::Duration;

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_harness::simulation::{Master, Nodes};
use heddle_harness::{Make, Manager};
use heddle_yarn::Resource;

use crate::{CAPACITY, FAIR, HEDDLE, QUICK_JVM};

const NODES: usize = 8;
const NODE: Resource = Resource::new(12 * 1024, 12);

/// The defaults in which Heddle differs on purpose, and what makes stock quick and repeatable.
const COMMON: [(&str, &str); 7] = [
    ("yarn.scheduler.capacity.schedule-asynchronously.enable", "false"),
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.scheduler.maximum-allocation-mb", "8192"),
    ("yarn.scheduler.maximum-allocation-vcores", "4"),
    ("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5"),
    ("yarn.scheduler.fair.update-interval-ms", "10"),
    ("yarn.scheduler.fair.user-as-default-queue", "true"),
];

#[test]
fn the_capacity_scheduler_shares_as_stocks_does() {
    compare(CAPACITY, include_str!("shares/capacity.txt"));
}

#[test]
fn the_fair_scheduler_shares_as_stocks_does() {
    compare(FAIR, include_str!("shares/fair.txt"));
}

fn compare(scheduler: &str, scenarios: &str) {
    let scenarios: Vec<_> =
        scenarios.split("== ").skip(1).map(|text| Scenario::parse(scheduler, text)).collect();
    assert!(scenarios.len() >= 12);
    let mut differing = Vec::new();
    for scenario in &scenarios {
        let ours = scenario.steady_shares(Make::Heddle { binary: HEDDLE });
        let theirs = scenario.steady_shares(Make::Stock { jvm_options: &QUICK_JVM });
        println!("{}\n  Heddle {ours:?}\n  stock  {theirs:?}", scenario.title);
        assert!(theirs.iter().flatten().any(|held| *held > 1), "{} grants nothing", scenario.title);
        if !are_close(&ours, &theirs) {
            differing.push(&scenario.title);
        }
    }
    assert!(differing.is_empty(), "the shares differ in {differing:#?}");
}

/// What each application holds besides its master, or `None` if its master still waits.
type Shares = Vec<Option<usize>>;

fn are_close(left: &Shares, right: &Shares) -> bool {
    left.iter().zip(right).all(|pair| match pair {
        (Some(left), Some(right)) => left.abs_diff(*right) <= 1,
        (left, right) => left == right,
    })
}

#[derive(Default)]
struct Scenario {
    title: String,
    settings: Config,
    allocations: String,
    wishes: Vec<Wish>,
    is_hoarding: bool,
}

struct Wish {
    user: String,
    queue: String,
    containers: usize,
    size: Resource,
    priority: Option<i32>,
}

impl Scenario {
    fn parse(scheduler: &str, text: &str) -> Self {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut scenario = Self { title: lines.next().unwrap().to_owned(), ..Self::default() };
        for (key, value) in COMMON.into_iter().chain([("yarn.resourcemanager.scheduler.class", scheduler)]) {
            scenario.settings.set(key, value);
        }
        for line in lines {
            if line.starts_with('<') {
                scenario.allocations += line;
            } else if let Some((key, value)) = line.split_once(" = ") {
                let prefix = if key.starts_with("yarn.") { "" } else { "yarn.scheduler.capacity." };
                scenario.settings.set(format!("{prefix}{key}"), value);
            } else if line == "hoard" {
                scenario.is_hoarding = true;
            } else {
                scenario.wishes.push(Wish::parse(line));
            }
        }
        scenario
    }

    fn steady_shares(&self, make: Make) -> Shares {
        let manager = Manager::start(make, &self.settings, &self.allocations);
        let mut run = Run { nodes: Nodes::register(manager.config(), NODES, NODE), applications: Vec::new() };
        for wish in &self.wishes {
            let id = run.nodes.submit(&wish.user, &wish.queue, wish.priority);
            run.applications.push(Application { id, size: wish.size, wanted: 0, master: None });
        }
        run.settle(LONG_QUIET / 4);
        for (index, wish) in self.wishes.iter().enumerate() {
            run.applications[index].wanted = wish.containers;
            if self.is_hoarding {
                run.settle(LONG_QUIET);
            }
        }
        if self.is_hoarding {
            return run.shares();
        }
        let mut rounds = Vec::new();
        while rounds.last_chunk::<3>().is_none_or(|last| last.iter().any(|round| !are_close(round, &last[0])))
        {
            assert!(rounds.len() < 30, "{} never comes to rest: {rounds:?}", self.title);
            rounds.push(run.churn());
        }
        run.settle(LONG_QUIET / 4);
        run.shares()
    }
}

impl Wish {
    fn parse(line: &str) -> Self {
        let words: Vec<&str> = line.split(' ').collect();
        let after = |word| words.windows(2).find(|pair| pair[0] == word).map(|pair| pair[1]);
        let (memory_mb, vcores) = after("of").unwrap_or("1024/1").split_once('/').unwrap();
        Self {
            user: words[0].to_owned(),
            queue: after("in").unwrap().to_owned(),
            containers: after("wants").unwrap().parse().unwrap(),
            size: Resource::new(memory_mb.parse().unwrap(), vcores.parse().unwrap()),
            priority: after("at").map(|priority| priority.parse().unwrap()),
        }
    }
}

/// Stock tells nobody that it has finished scheduling, so rest is this many heartbeats without a change.
const SHORT_QUIET: u32 = 8;
const LONG_QUIET: u32 = 160;
const HEARTBEAT: Duration = Duration::from_millis(5);

struct Run {
    nodes: Nodes,
    applications: Vec<Application>,
}

struct Application {
    id: ApplicationId,
    size: Resource,
    wanted: usize,
    master: Option<Master>,
}

impl Run {
    fn shares(&self) -> Shares {
        self.applications.iter().map(|application| application.master.as_ref().map(Master::held)).collect()
    }

    fn settle(&mut self, quiet_beats: u32) {
        let mut quiet = 0;
        for _ in 0..100 * LONG_QUIET {
            let before = self.shares();
            self.nodes.heartbeat_all();
            std::thread::sleep(HEARTBEAT);
            for Application { id, size, wanted, master } in &mut self.applications {
                *master = master.take().or_else(|| self.nodes.take_master(*id, *size));
                master.iter_mut().for_each(|master| _ = master.allocate(*wanted, 0));
            }
            let with_masters: usize = before.iter().flatten().map(|held| held + 1).sum();
            let is_all_delivered = self.nodes.granted_containers() == with_masters;
            quiet = if is_all_delivered && self.shares() == before { quiet + 1 } else { 0 };
            if quiet == quiet_beats {
                return;
            }
        }
        panic!("the shares never stop changing: {:?}", self.shares());
    }

    fn churn(&mut self) -> Shares {
        for index in 0..self.applications.len() {
            let Application { wanted, master: Some(master), .. } = &mut self.applications[index] else {
                continue;
            };
            master.allocate(*wanted, master.held().div_ceil(2));
            self.settle(SHORT_QUIET);
        }
        self.shares()
    }
}
