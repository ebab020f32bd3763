//! Random queues and random histories, from a seed. `invariants` says what must hold after each step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use fastrand::Rng;
use heddle_scheduler::Configuration;
use heddle_yarn::{AllocateRequest, Resource, ResourceRequest};

use crate::invariants::{Job, Limits, Model};
use crate::world::{Setup, World, application, attempt, node, owner, user};

const STEPS: usize = 150;
const LEAVES: [&str; 5] = ["root.a.x", "root.a.y", "root.b.x", "root.b.y", "root.c"];
const FAMILIES: [(&str, &[&str]); 3] =
    [("root", &["a", "b", "c"]), ("root.a", &["x", "y"]), ("root.b", &["x", "y"])];
/// Longer than both locality delays together.
const PAST_DELAY_MS: u64 = 250;
const SMALLEST: Resource = Resource::new(1024, 1);

#[test]
fn capacity_holds_the_invariants() {
    simulate("capacity");
}

#[test]
fn fair_holds_the_invariants() {
    simulate("fair");
}

#[test]
fn fifo_holds_the_invariants() {
    simulate("fifo");
}

/// `SEEDS=10000` searches further.
fn simulate(kind: &'static str) {
    for seed in 0..std::env::var("SEEDS").map_or(40, |count| count.parse().unwrap()) {
        println!("{kind}, seed {seed}");
        let mut simulation = Simulation::new(kind, seed);
        for _ in 0..STEPS {
            simulation.step();
            let duration_ms = [0, 0, 50, 1000][simulation.random.usize(..4)];
            simulation.run_for(duration_ms);
            simulation.check_no_idle_room();
        }
        simulation.compete();
        simulation.wind_down();
    }
}

#[test]
fn a_seed_decides_everything() {
    let history = |kind| {
        let mut simulation = Simulation::new(kind, 7);
        for _ in 0..STEPS {
            simulation.step();
            simulation.run_for(700);
        }
        simulation.world.containers
    };
    for kind in ["capacity", "fair"] {
        assert!(!history(kind).is_empty());
        assert_eq!(history(kind), history(kind));
    }
}

struct Simulation {
    kind: &'static str,
    random: Rng,
    world: World,
    model: Model,
}

/// With `is_plain`, nothing but guarantees and maximums decides what a queue gets.
fn random_setup(
    kind: &str,
    random: &mut Rng,
    counts_vcores: bool,
    is_plain: bool,
) -> (Setup, BTreeMap<String, Limits>) {
    let mut setup = Setup::new(kind);
    let preempts = is_plain || random.bool();
    for key in ["yarn.resourcemanager.scheduler.monitor.enable", "yarn.scheduler.fair.preemption"] {
        setup.set(key, preempts);
    }
    for (key, value) in
        [("monitoring_interval", 500), ("max_wait_before_kill", 1000), ("max_ignored_over_capacity", 0)]
    {
        setup.set(&format!("yarn.resourcemanager.monitor.capacity.preemption.{key}"), value);
    }
    setup.set("yarn.scheduler.fair.waitTimeBeforeKill", 1000);
    setup.set("yarn.scheduler.fair.preemption.cluster-utilization-threshold", 0);
    setup.set("yarn.cluster.max-application-priority", 2);
    setup.set(
        "resource-calculator",
        if counts_vcores { "DominantResourceCalculator" } else { "DefaultResourceCalculator" },
    );
    let mut xml = String::from(
        "<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>\
         <defaultMinSharePreemptionTimeout>1</defaultMinSharePreemptionTimeout>\
         <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>",
    );
    let mut limits = BTreeMap::from([("root".to_owned(), Limits { guarantee: 1.0, maximum: 1.0 })]);
    for (parent, names) in FAMILIES {
        setup.set(&format!("{parent}.queues"), names.join(","));
        let weights = Vec::from_iter(names.iter().map(|_| f64::from(random.u8(1..5))));
        for (name, weight) in names.iter().zip(&weights) {
            let (path, above) = (format!("{parent}.{name}"), limits[parent]);
            let percent = [100, 100, 75, 50][random.usize(..4)];
            let maximum = f64::from(percent) / 100.0 * if kind == "fair" { 1.0 } else { above.maximum };
            let guarantee = (above.guarantee * weight / weights.iter().sum::<f64>()).min(maximum);
            limits.insert(path.clone(), Limits { guarantee, maximum });
            setup.set(&format!("{path}.capacity"), format!("{weight}w"));
            setup.set(&format!("{path}.maximum-capacity"), percent);
            setup.set(&format!("{path}.user-limit-factor"), -1);
            let mut fields = format!("<weight>{weight}</weight><maxResources>{percent}%</maxResources>");
            if !is_plain {
                fields += &vary_queue(&mut setup, &path, random);
            }
            match parent.strip_prefix("root.") {
                Some(parent) => {
                    write!(xml, "<queue name='{parent}'><queue name='{name}'>{fields}</queue></queue>")
                        .unwrap()
                }
                None => write!(xml, "<queue name='{name}'>{fields}</queue>").unwrap(),
            }
        }
    }
    setup.write_allocations(&xml);
    limits.retain(|path, _| kind != "fifo" || path == "root");
    (setup, limits)
}

/// Returns the like for the allocation file.
fn vary_queue(setup: &mut Setup, path: &str, random: &mut Rng) -> String {
    let running = [2, 100, 100][random.usize(..3)];
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let is_leaf = LEAVES.contains(&path);
    let orders: &[&str] = if is_leaf { &["fifo", "fair"] } else { &["utilization", "priority-utilization"] };
    setup.set(&format!("{path}.ordering-policy"), pick(orders));
    setup.set(&format!("{path}.priority"), pick(&["0", "1"]));
    setup.set(&format!("{path}.user-limit-factor"), pick(&["1", "2", "-1"]));
    setup.set(&format!("{path}.minimum-user-limit-percent"), pick(&["25", "100"]));
    setup.set(&format!("{path}.user-settings.ann.weight"), pick(&["0.5", "1", "2"]));
    setup.set(&format!("{path}.max-parallel-apps"), running);
    let order = pick(if is_leaf { &["fair", "drf", "fifo"] } else { &["fair", "drf"] });
    let minimum = pick(&["0%", "10%"]);
    format!(
        "<schedulingPolicy>{order}</schedulingPolicy><maxRunningApps>{running}</maxRunningApps><minResources>{minimum}</minResources>"
    )
}

impl Simulation {
    fn new(kind: &'static str, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let counts_vcores = kind == "fair" || (kind == "capacity" && random.bool());
        let (setup, limits) = random_setup(kind, &mut random, counts_vcores, false);
        let world = World::new(heddle_scheduler::load(&setup.config).unwrap());
        let mut simulation =
            Self { kind, random, world, model: Model { limits, counts_vcores, ..Model::default() } };
        (0..5).for_each(|number| simulation.add_node(&format!("n{number}")));
        simulation
    }

    fn refresh(&mut self, is_plain: bool) {
        let (setup, limits) = random_setup(self.kind, &mut self.random, self.model.counts_vcores, is_plain);
        self.world.scheduler.refresh(Configuration::read(&setup.config).unwrap()).unwrap();
        self.model.limits = limits;
    }

    fn run_for(&mut self, duration_ms: u64) {
        self.world.run_for(duration_ms, |world, decisions| self.model.check_decisions(world, decisions));
        self.model.check_sums(&self.world);
    }

    /// Only a locality delay may keep an eligible ask from room that is free.
    fn check_no_idle_room(&mut self) {
        let before = self.model.asks_beside_idle_room(&self.world);
        if !before.is_empty() && self.random.bool() {
            self.run_for(PAST_DELAY_MS);
            if let Some((number, size, _)) =
                self.model.asks_beside_idle_room(&self.world).intersection(&before).next()
            {
                let why = self.world.scheduler.why_waiting(application(*number));
                panic!("there is idle room for {size} of #{number}: {why:?}");
            }
        }
    }

    fn size(&mut self) -> Resource {
        Resource::new(1024 * [1, 1, 2, 3, 6][self.random.usize(..5)], [1, 1, 1, 3][self.random.usize(..4)])
    }

    fn host(&mut self) -> String {
        format!("n{}", self.random.u8(..8))
    }

    fn add_node(&mut self, host: &str) {
        let capability = Resource::new(1024 * self.random.u64(6..17), self.random.u64(4..17));
        self.world.containers.retain(|grant| grant.node.host != host);
        self.world.scheduler.add_node(node(host), &format!("/rack{}", self.random.u8(..2)), capability);
        self.model.nodes.insert(host.to_owned(), (capability, true));
    }

    fn submit(&mut self, queue: &str, master: Option<Resource>) -> Option<i32> {
        let who = ["ann", "bob", "cy"][self.random.usize(..3)];
        let submission = self.world.submission(who, queue, master);
        let queue = self.world.submit(&submission).ok()?.queue;
        let job =
            Job { queue, user: who.to_owned(), master, asks: BTreeMap::new(), blacklist: BTreeSet::new() };
        self.model.jobs.insert(submission.id.id, job);
        Some(submission.id.id)
    }

    fn finish(&mut self, number: i32) {
        self.world.finish(number);
        self.model.jobs.remove(&number);
    }

    fn ask(
        &mut self,
        number: i32,
        size: Resource,
        count: u32,
        preferred: Option<String>,
        avoided: Option<String>,
    ) {
        let places = preferred.into_iter().chain([ResourceRequest::ANYWHERE.to_owned()]);
        let asks = places.map(|place| ResourceRequest::new(1, place, size, count)).collect();
        let request =
            AllocateRequest { asks, blacklist_additions: Vec::from_iter(avoided), ..Default::default() };
        let job = self.model.jobs.get_mut(&number).unwrap();
        if job.master.is_none() && self.world.scheduler.update_asks(attempt(number), &request).is_ok() {
            job.asks.insert(size, count);
            job.blacklist.extend(request.blacklist_additions);
        }
    }

    fn step(&mut self) {
        let (queue, size, host) = (LEAVES[self.random.usize(..LEAVES.len())], self.size(), self.host());
        let number = self.random.choice(self.model.jobs.keys().copied());
        match (self.random.u8(..100), number) {
            (0..3, _) => drop(self.submit(queue, None)),
            (3..15, _) | (_, None) => drop(self.submit(queue, Some(size))),
            (15..50, Some(number)) => {
                let (preferred, avoided) = ((self.random.u8(..3) == 0).then_some(host), self.host());
                let (count, avoids) = (self.random.u32(..12), self.random.u8(..10) == 0);
                self.ask(number, size, count, preferred, avoids.then_some(avoided));
            }
            (50..78, _) => {
                let tasks =
                    Vec::from_iter(self.world.containers.iter().filter(|it| !it.is_master).map(|it| it.id));
                self.random.choose_multiple(tasks, 3).into_iter().for_each(|task| self.world.release(task));
            }
            (78..85, Some(number)) => self.finish(number),
            (85..88, Some(number)) => {
                if let Ok(queue) = self.world.scheduler.move_application(application(number), queue, None) {
                    self.model.jobs.get_mut(&number).unwrap().queue = queue;
                }
            }
            (88..90, Some(number)) => {
                self.world
                    .scheduler
                    .set_priority(application(number), self.random.i32(0..3), &user("ann"))
                    .unwrap();
            }
            (90..92, _) => self.refresh(false),
            (92..95, _) => self.add_node(&host),
            _ => self.change_node(&host),
        }
    }

    fn change_node(&mut self, host: &str) {
        let Some((capability, is_open)) = self.model.nodes.get_mut(host) else { return };
        match self.random.u8(..3) {
            0 => {
                *is_open = !*is_open;
                self.world.scheduler.set_node_open(&node(host), *is_open);
            }
            1 => {
                capability.memory_mb = 1024 * self.random.u64(2..17);
                self.world.scheduler.resize_node(&node(host), *capability);
            }
            _ => {
                self.model.nodes.remove(host);
                self.world.containers.retain(|grant| grant.node.host != host);
                self.world.scheduler.remove_node(&node(host));
            }
        }
    }

    /// One leaf after another starts to want everything, and no container ends by itself. Each must get
    /// its guarantee. FIFO has none, but its oldest application must get all that comes free.
    fn compete(&mut self) {
        self.wind_down();
        self.refresh(true);
        for host in (0..8).map(|number| format!("n{number}")) {
            let memory_gib = self.random.u64(6..17);
            self.model.nodes.insert(host.clone(), (Resource::new(1024 * memory_gib, 2 * memory_gib), true));
            self.world.scheduler.add_node(node(&host), "/rack", self.model.nodes[&host].0);
        }
        let mut leaves = LEAVES;
        self.random.shuffle(&mut leaves);
        for leaf in leaves {
            let number = self.submit(leaf, None).unwrap();
            self.ask(number, SMALLEST, 1000, None, None);
            self.run_for(2000);
        }
        self.run_for(120_000);
        if self.kind != "fifo" {
            // Fair preemption takes nobody below their share, so each leaf may keep a part of a container too much.
            let containers = if self.kind == "fair" { LEAVES.len() as u64 } else { 1 };
            return self.model.check_guarantees(&self.world, &LEAVES, containers * SMALLEST.memory_mb);
        }
        let oldest = self.model.jobs.keys().next().copied();
        self.world.release(self.world.containers[0].id);
        self.run_for(0);
        assert!(self.world.containers.iter().all(|grant| Some(owner(grant.id)) == oldest));
        assert_eq!(self.world.held(|_| true).memory_mb, self.world.scheduler.size().total.memory_mb);
    }

    fn wind_down(&mut self) {
        while let Some(number) = self.random.choice(self.model.jobs.keys().copied()) {
            self.finish(number);
            self.run_for(0);
        }
        self.run_for(2000);
        self.model.check_idle(&self.world);
    }
}
