//! An application as the engine sees it.

use std::cmp::Reverse;

use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::Resource;

use super::containers::Containers;
use super::demand::Demand;
use super::tree::{Precedence, Queue};
use crate::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// A limit on running applications holds it back, until another ends.
    Held,
    /// It has no attempt, or its master does not fit in the masters' share yet.
    Running,
    /// Its asks are served.
    Active,
}

pub struct Application {
    pub id: ApplicationId,
    /// Counts admissions.
    pub arrival: u64,
    pub priority: i32,
    pub queue: usize,
    pub tenant: usize,
    pub seat: usize,
    pub stage: Stage,
    pub attempt: Option<Attempt>,
    /// What its tenant and queues have been told. The asks of an application that is not active are not in it.
    pub counted: Usage,
    /// It can be given nothing more in this run of the scheduler.
    pub is_passed_over: bool,
}

pub struct Attempt {
    pub id: AttemptId,
    pub last_container: ContainerId,
    /// What it takes of the masters' share while active.
    pub master: Resource,
    pub wants_master: bool,
    /// The size of its master's container, once it has one.
    pub master_holds: Resource,
    pub demand: Demand,
    pub allocated: Resource,
    pub containers: Containers,
    pub reservations: Vec<usize>,
}

impl Application {
    pub fn precedence(&self) -> Precedence {
        (Reverse(self.priority), self.id)
    }

    /// The attempt, if its asks are served.
    pub fn active(&self) -> Option<&Attempt> {
        self.attempt.as_ref().filter(|_| self.stage == Stage::Active)
    }

    /// For callers that hold one of its asks, reservations or containers.
    pub fn attempt_mut(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("only an attempt has asks and containers")
    }

    pub fn weight(&self, leaf: &Queue) -> f64 {
        if leaf.spec.weighs_by_size { (self.counted.demand().memory_mb as f64 + 1.0).log2() } else { 1.0 }
    }
}

impl Attempt {
    pub fn usage(&self) -> Usage {
        Usage {
            allocated: self.allocated,
            allocated_containers: self.containers.count() as u64,
            ..self.demand.usage
        }
    }
}
