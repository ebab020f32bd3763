use super::{ApplicationReport, InvalidRecord, Resource, each, or_zero, repeated};
use crate::proto;

wire_enum! {
    /// Only a running queue takes new applications.
    QueueState = QueueState {
        Stopped = QStopped, "STOPPED";
        Running = QRunning, "RUNNING";
        /// Stopped, with applications that still run.
        Draining = QDraining, "DRAINING";
    }
}

/// A queue as `yarn queue` shows it. Capacities are fractions from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueInfo {
    /// `CapacityScheduler`, `FairScheduler` or `FifoScheduler`.
    pub scheduler: String,
    pub name: String,
    pub path: String,
    pub state: QueueState,
    pub capacity: f32,
    pub maximum_capacity: f32,
    /// What it holds, as a fraction of its capacity.
    pub current_capacity: f32,
    /// -1 if its capacity is not given as a weight.
    pub weight: f32,
    pub max_running_applications: i32,
    pub is_preemption_disabled: Option<bool>,
    pub minimum: Resource,
    pub maximum: Resource,
    pub reserved: Resource,
    pub steady_fair_share: Resource,
    pub applications: Vec<ApplicationReport>,
    pub children: Vec<QueueInfo>,
}

impl From<QueueInfo> for proto::QueueInfo {
    fn from(queue: QueueInfo) -> Self {
        let [minimum, maximum, reserved, share] =
            [queue.minimum, queue.maximum, queue.reserved, queue.steady_fair_share]
                .map(proto::Resource::from);
        Self {
            queue_name: Some(queue.name),
            capacity: Some(queue.capacity),
            maximum_capacity: Some(queue.maximum_capacity),
            current_capacity: Some(queue.current_capacity),
            state: Some(queue.state.into()),
            child_queues: repeated(queue.children),
            applications: repeated(queue.applications),
            accessible_node_labels: vec!["*".to_owned()],
            preemption_disabled: queue.is_preemption_disabled,
            intra_queue_preemption_disabled: queue.is_preemption_disabled.map(|_| true),
            weight: Some(queue.weight),
            queue_path: Some(queue.path),
            max_parallel_apps: Some(queue.max_running_applications),
            scheduler_type: Some(queue.scheduler),
            min_resource_vcore: minimum.virtual_cores,
            min_resource_memory: minimum.memory,
            max_resource_vcore: maximum.virtual_cores,
            max_resource_memory: maximum.memory,
            reserved_resource_vcore: reserved.virtual_cores,
            reserved_resource_memory: reserved.memory,
            steady_fair_share_vcore: share.virtual_cores,
            steady_fair_share_memory: share.memory,
        }
    }
}

impl TryFrom<proto::QueueInfo> for QueueInfo {
    type Error = InvalidRecord;

    fn try_from(wire: proto::QueueInfo) -> Result<Self, InvalidRecord> {
        let resource = |memory: i64, vcores: i32| Resource::new(or_zero(memory), or_zero(vcores));
        Ok(Self {
            scheduler: wire.scheduler_type().to_owned(),
            name: wire.queue_name().to_owned(),
            path: wire.queue_path().to_owned(),
            state: wire.state.map_or(Ok(QueueState::Running), TryInto::try_into)?,
            capacity: wire.capacity(),
            maximum_capacity: wire.maximum_capacity(),
            current_capacity: wire.current_capacity(),
            weight: wire.weight(),
            max_running_applications: wire.max_parallel_apps(),
            is_preemption_disabled: wire.preemption_disabled,
            minimum: resource(wire.min_resource_memory(), wire.min_resource_vcore()),
            maximum: resource(wire.max_resource_memory(), wire.max_resource_vcore()),
            reserved: resource(wire.reserved_resource_memory(), wire.reserved_resource_vcore()),
            steady_fair_share: resource(wire.steady_fair_share_memory(), wire.steady_fair_share_vcore()),
            applications: each(wire.applications)?,
            children: each(wire.child_queues)?,
        })
    }
}
