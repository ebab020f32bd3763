//! What must hold whatever happens, checked against plain books of the test's own.

use std::collections::{BTreeMap, BTreeSet};

use heddle_scheduler::{Decisions, QueueReport, Usage};
use heddle_yarn::Resource;

use crate::world::{World, application, flatten, owner};

#[derive(Default)]
pub struct Model {
    /// Each host's capability, and whether it is open.
    pub nodes: BTreeMap<String, (Resource, bool)>,
    pub jobs: BTreeMap<i32, Job>,
    pub limits: BTreeMap<String, Limits>,
    pub counts_vcores: bool,
}

/// Fractions of the cluster.
#[derive(Clone, Copy)]
pub struct Limits {
    pub guarantee: f64,
    pub maximum: f64,
}

pub struct Job {
    pub queue: String,
    pub user: String,
    /// Until it is granted.
    pub master: Option<Resource>,
    pub asks: BTreeMap<Resource, u32>,
    pub blacklist: BTreeSet<String>,
}

impl Job {
    fn wanted(&self) -> impl Iterator<Item = Resource> {
        self.asks.iter().filter(|(_, count)| **count > 0).map(|(size, _)| *size).chain(self.master)
    }

    fn is_within(&self, path: &str) -> bool {
        format!("{}.", self.queue).starts_with(&format!("{path}."))
    }
}

impl Model {
    fn fits(&self, terms: &[Resource], room: Resource) -> bool {
        terms.iter().map(|term| term.memory_mb).sum::<u64>() <= room.memory_mb
            && (!self.counts_vcores || terms.iter().map(|term| term.vcores).sum::<u64>() <= room.vcores)
    }

    fn held_in(&self, world: &World, path: &str) -> Resource {
        world.held(|grant| self.jobs[&owner(grant.id)].is_within(path))
    }

    /// Only what was asked for is granted, no node is overcommitted and no queue passes its maximum.
    pub fn check_decisions(&mut self, world: &World, decisions: &Decisions) {
        let total = world.scheduler.size().total;
        for grant in &decisions.grants {
            let job = self.jobs.get_mut(&owner(grant.id)).unwrap();
            assert!(job.wanted().any(|size| size == grant.shape.resource), "nobody asked for {grant:?}");
            assert_eq!(job.master.take().is_some(), grant.is_master);
            job.asks.entry(grant.shape.resource).and_modify(|count| *count -= 1);
            assert!(!job.blacklist.contains(&grant.node.host), "{grant:?} is on a blacklisted node");
            assert_eq!(world.containers.iter().filter(|other| other.id == grant.id).count(), 1);

            let (capability, is_open) = self.nodes[&grant.node.host];
            let used = world.held(|other| other.node == grant.node);
            assert!(is_open && self.fits(&[used], capability), "{grant:?} makes {used} of {capability}");
            for (path, limits) in
                self.limits.iter().filter(|(path, _)| self.jobs[&owner(grant.id)].is_within(path))
            {
                let part = |whole: u64| (whole as f64 * limits.maximum + 1e-6) as u64;
                let (held, maximum) =
                    (self.held_in(world, path), Resource::new(part(total.memory_mb), part(total.vcores)));
                assert!(
                    limits.maximum == 1.0 || self.fits(&[held], maximum),
                    "{path} holds {held} of {maximum}"
                );
            }
        }
        for container in &decisions.kills {
            assert!(world.scheduler.warned_containers(container.attempt).contains(container));
            assert!(!decisions.warnings.contains(container), "{container} is killed without notice");
        }
    }

    pub fn check_sums(&self, world: &World) {
        for queue in flatten(&world.root()) {
            assert_eq!(queue.usage.allocated, self.held_in(world, &queue.path), "{}", queue.path);
        }
        for (&number, job) in self.jobs.iter().filter(|(_, job)| job.wanted().next().is_some()) {
            assert!(world.scheduler.why_waiting(application(number)).is_some(), "#{number} in {}", job.queue);
        }
    }

    /// The eligible asks that fit more nodes than are reserved: application, size and how many are wanted.
    pub fn asks_beside_idle_room(&self, world: &World) -> BTreeSet<(i32, Resource, Option<u32>)> {
        let (root, mut asks) = (world.root(), BTreeSet::new());
        for (&number, job) in &self.jobs {
            let queues =
                Vec::from_iter(flatten(&root).into_iter().filter(|queue| job.is_within(&queue.path)));
            for size in job.wanted().filter(|&size| self.is_eligible(world, number, &queues, size)) {
                let has_room = |(host, (capability, is_open)): &(&String, &(Resource, bool))| {
                    let used = world.held(|grant| grant.node.host == **host);
                    *is_open && !job.blacklist.contains(*host) && self.fits(&[used, size], *capability)
                };
                if self.nodes.iter().filter(has_room).count() as u64 > root.usage.reserved_containers {
                    asks.insert((number, size, job.asks.get(&size).copied()));
                }
            }
        }
        asks
    }

    /// Whether no limit holds an ask back. A queue may save its last room for the largest ask in it.
    fn is_eligible(&self, world: &World, number: i32, queues: &[&QueueReport], size: Resource) -> bool {
        let (leaf, total) = (queues[queues.len() - 1], world.scheduler.size().total);
        let has_room = |queue: &&QueueReport| {
            let rivals = self.jobs.values().filter(|job| job.is_within(&queue.path)).flat_map(Job::wanted);
            let fits = |size| self.fits(&[queue.usage.allocated, queue.usage.reserved, size], queue.maximum);
            queue.maximum == total || rivals.chain([size]).all(fits)
        };
        let user = leaf.users.iter().find(|user| user.name == self.jobs[&number].user).unwrap();
        let why = world.scheduler.why_waiting(application(number)).unwrap();
        let is_gated = (why.starts_with("Waiting to start") || why.starts_with("Waiting for another"))
            && leaf.pending_applications > 0;
        !is_gated && self.fits(&[user.used], user.limit) && queues.iter().all(has_room)
    }

    pub fn check_guarantees(&self, world: &World, leaves: &[&str], tolerance_mb: u64) {
        for &leaf in leaves {
            let guarantee = self.limits[leaf].guarantee * world.scheduler.size().total.memory_mb as f64;
            let held = self.held_in(world, leaf).memory_mb as f64;
            assert!(
                held + tolerance_mb as f64 > guarantee,
                "{leaf} holds {held} of its guarantee of {guarantee}"
            );
        }
    }

    pub fn check_idle(&self, world: &World) {
        for queue in flatten(&world.root()) {
            assert_eq!(
                (queue.usage, queue.masters_used),
                (Usage::default(), Resource::default()),
                "{}",
                queue.path
            );
            assert_eq!(queue.active_applications + queue.pending_applications + queue.users.len(), 0);
        }
        assert_eq!(world.scheduler.next_deadline_ms(), None);
    }
}
