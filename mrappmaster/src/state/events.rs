//! All that can happen to a job, and all that it can ask for.

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{TaskAttemptId, TaskId};
use heddle_yarn::NodeId;

use super::Checkpoint;
use crate::history::{NodeRecord, State};
use crate::protocol::{Ending, Pulse, Word};

#[derive(Debug)]
pub(crate) enum Event {
    Granted {
        container: ContainerId,
        node: NodeRecord,
        memory_mb: u64,
    },
    /// The container's node did not answer the call to start it, or a probe.
    Unreachable(ContainerId, String),
    /// The container has ended, or was refused.
    Lost {
        container: ContainerId,
        exit_status: i32,
        diagnostics: String,
    },
    /// The container is about to be preempted.
    Warned(ContainerId),
    /// The node is lost, unhealthy or shut down.
    NodeGone(NodeId),
    NodeBack(NodeId),
    /// The ResourceManager has heard the latest asks, and all its other news has been handled.
    Answered {
        headroom_mb: u64,
        nodes: u32,
    },
    Pulse(ContainerId, Pulse),
    Ended(ContainerId, Word, Ending),
    /// The reducer in this container cannot get that map's output.
    FetchFailed(ContainerId, TaskAttemptId),
    /// The answer to [`Effect::Gather`], with the paths that the task has in the output.
    Gathered(TaskId, Vec<String>),
    /// A user wants this attempt stopped.
    Stop {
        attempt: TaskAttemptId,
        is_failure: bool,
        reason: String,
    },
    /// Something outside the tasks ends the job.
    End(Verdict),
    Tick,
}

#[derive(Debug)]
pub(crate) enum Effect {
    Launch(ContainerId),
    /// Hand the container back, which ends all its processes.
    Release(ContainerId),
    /// The container is silent. If its node does not answer either, say so.
    Probe(ContainerId, NodeId),
    /// Move this attempt's files into the output.
    Gather(TaskAttemptId),
    /// Store this for a successor, after the earlier ones. Nothing waits for it.
    Save(Box<Checkpoint>),
    /// The last effect. Publish the output if the job has succeeded.
    Finish(Verdict),
}

/// How a job ends.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Verdict {
    pub state: State,
    pub reason: String,
}

impl Verdict {
    pub const SUCCESS: Self = Self { state: State::Succeeded, reason: String::new() };

    pub fn failed(reason: String) -> Self {
        Self { state: State::Failed, reason }
    }

    pub fn killed(reason: String) -> Self {
        Self { state: State::Killed, reason }
    }
}
