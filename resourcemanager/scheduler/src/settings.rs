//! The schedulers' settings.

use heddle_common::config::Millis;

heddle_common::settings! {
    /// `capacity`, `fair` or `fifo`, or the name of Hadoop's class for one of them.
    pub CLASS: String = "yarn.resourcemanager.scheduler.class", "capacity";
    /// The least memory that a container has. Except in the fair scheduler, memory is rounded up to a
    /// multiple of this. Hadoop's default is 1024.
    pub MINIMUM_ALLOCATION_MB: u32 = "yarn.scheduler.minimum-allocation-mb", "128";
    /// The fewest vcores that a container has, where vcores are counted.
    pub MINIMUM_ALLOCATION_VCORES: u32 = "yarn.scheduler.minimum-allocation-vcores", "1";
    /// The most memory that a container may have. It is never more than the largest node's.
    pub MAXIMUM_ALLOCATION_MB: Option<u32> = "yarn.scheduler.maximum-allocation-mb", "";
    /// The most vcores that a container may have. It is never more than the largest node's.
    pub MAXIMUM_ALLOCATION_VCORES: Option<u32> = "yarn.scheduler.maximum-allocation-vcores", "";
    /// How long a request waits for a full preferred node before it takes that node's rack, and again
    /// before it takes any node.
    pub LOCALITY_DELAY: Millis = "heddle.scheduler.locality-delay", "100ms";
    /// The highest priority that an application can have. Higher ones are lowered to it.
    pub MAX_PRIORITY: i32 = "yarn.cluster.max-application-priority", "0";

    /// How many applications may wait or run at once. A capacity queue gets its guaranteed part of this.
    pub MAX_APPLICATIONS: usize = "yarn.scheduler.capacity.maximum-applications", "10000";
    /// How many applications any one queue takes, in place of its part of the cluster's limit.
    pub MAX_APPLICATIONS_PER_QUEUE: Option<i64> = "yarn.scheduler.capacity.global-queue-max-application", "";
    /// The fraction of a queue that masters may hold. One master always may. Hadoop's default is 0.1.
    pub MASTER_SHARE: f64 = "yarn.scheduler.capacity.maximum-am-resource-percent", "0.5";
    /// `DefaultResourceCalculator` counts memory alone; `DominantResourceCalculator` counts vcores too.
    pub CALCULATOR: String = "yarn.scheduler.capacity.resource-calculator", "DefaultResourceCalculator";
    /// Whether siblings must write their capacities alike, with percentages that add up to 100.
    pub LEGACY_QUEUE_MODE: bool = "yarn.scheduler.capacity.legacy-queue-mode.enabled", "true";
    /// How many applications run at once in a queue that sets no limit. Others wait.
    pub MAX_RUNNING: Option<usize> = "yarn.scheduler.capacity.max-parallel-apps", "";
    /// How many applications one user runs at once. Others wait.
    pub MAX_RUNNING_PER_USER: Option<usize> = "yarn.scheduler.capacity.user.max-parallel-apps", "";
    /// How many applications this user runs at once.
    pub USER_MAX_RUNNING: Option<usize> = "yarn.scheduler.capacity.user.<user>.max-parallel-apps", "";
    /// The `minimum-user-limit-percent` of queues that set none.
    pub USER_PERCENT: f64 = "yarn.scheduler.capacity.minimum-user-limit-percent", "100";
    /// The `user-limit-factor` of queues that set none.
    pub USER_FACTOR: f64 = "yarn.scheduler.capacity.user-limit-factor", "1";
    /// The `auto-queue-creation-v2.maximum-queue-depth` of queues that set none.
    pub MADE_DEPTH: usize = "yarn.scheduler.capacity.auto-queue-creation-v2.maximum-queue-depth", "2";
    /// Rules that choose a queue, such as `u:alice:etl,g:analysts:adhoc,u:%user:users.%user`.
    pub MAPPINGS: Vec<String> = "yarn.scheduler.capacity.queue-mappings", "";
    /// Rules that choose a queue by the application's name, such as `nightly:etl`.
    pub NAME_MAPPINGS: Vec<String> = "yarn.scheduler.queue-placement-rules.app-name", "";
    /// Whether mappings also apply when the submitter has named a queue.
    pub MAPPINGS_OVERRIDE: bool = "yarn.scheduler.capacity.queue-mappings-override.enable", "false";
    /// `legacy` reads `queue-mappings`; `json` reads `mapping-rule-json` or `mapping-rule-json-file`.
    pub MAPPING_FORMAT: String = "yarn.scheduler.capacity.mapping-rule-format", "legacy";
    /// Placement rules in Hadoop's JSON form.
    pub MAPPING_JSON: String = "yarn.scheduler.capacity.mapping-rule-json", "";
    /// A file of placement rules in Hadoop's JSON form.
    pub MAPPING_JSON_FILE: Option<std::path::PathBuf> = "yarn.scheduler.capacity.mapping-rule-json-file", "";

    /// A queue's children. If `root` has none, it gets one named `default`.
    pub QUEUE_CHILDREN: Vec<String> = "yarn.scheduler.capacity.<queue-path>.queues", "";
    /// A queue's guarantee: a percentage of its parent's, a weight such as `2w`, or `[memory=8192,vcores=4]`.
    pub QUEUE_CAPACITY: String = "yarn.scheduler.capacity.<queue-path>.capacity", "";
    /// What a queue may borrow up to: a percentage of its parent's maximum (-1 means 100), or
    /// `[memory=8192,vcores=4]`.
    pub QUEUE_MAXIMUM_CAPACITY: String = "yarn.scheduler.capacity.<queue-path>.maximum-capacity", "100";
    /// Whether this queue's children may all have a capacity of 0.
    pub QUEUE_ALLOWS_ZERO_SUM: bool = "yarn.scheduler.capacity.<queue-path>.allow-zero-capacity-sum", "false";
    /// The fraction of this queue that masters may hold, if it differs from the cluster's setting.
    pub QUEUE_MASTER_SHARE: Option<f64> = "yarn.scheduler.capacity.<queue-path>.maximum-am-resource-percent", "";
    /// `RUNNING`, or `STOPPED` to refuse new applications in this queue and those below it.
    pub QUEUE_STATE: String = "yarn.scheduler.capacity.<queue-path>.state", "";
    /// Users who compete in this queue share it evenly, but each may have at least this percentage.
    pub QUEUE_USER_PERCENT: Option<f64> = "yarn.scheduler.capacity.<queue-path>.minimum-user-limit-percent", "";
    /// The multiple of the queue's guarantee that one user may hold. -1 means no limit.
    pub QUEUE_USER_FACTOR: Option<f64> = "yarn.scheduler.capacity.<queue-path>.user-limit-factor", "";
    /// Multiplies one user's limit. The placeholder is `QUEUE-PATH.user-settings.USER`.
    pub QUEUE_USER_WEIGHT: f64 = "yarn.scheduler.capacity.<queue-path-and-user>.weight", "1";
    /// How many applications may wait or run in this queue. More are refused.
    pub QUEUE_MAX_APPLICATIONS: Option<i64> = "yarn.scheduler.capacity.<queue-path>.maximum-applications", "";
    /// How many applications run at once in this queue and those below it. Others wait.
    pub QUEUE_MAX_RUNNING: Option<usize> = "yarn.scheduler.capacity.<queue-path>.max-parallel-apps", "";
    /// The largest container in this queue and those below it, such as `memory-mb=4096,vcores=2`.
    pub QUEUE_MAXIMUM_ALLOCATION: String = "yarn.scheduler.capacity.<queue-path>.maximum-allocation", "";
    /// The most memory that a container may have in this queue and those below it.
    pub QUEUE_MAXIMUM_ALLOCATION_MB: Option<i64> = "yarn.scheduler.capacity.<queue-path>.maximum-allocation-mb", "";
    /// The most vcores that a container may have in this queue and those below it.
    pub QUEUE_MAXIMUM_ALLOCATION_VCORES: Option<i64> = "yarn.scheduler.capacity.<queue-path>.maximum-allocation-vcores", "";
    /// `fifo` or `fair` among a leaf's applications; `utilization` or `priority-utilization` among a
    /// parent's queues.
    pub QUEUE_ORDERING: String = "yarn.scheduler.capacity.<queue-path>.ordering-policy", "";
    /// Whether the `fair` order gives more to applications that want more.
    pub QUEUE_WEIGHS_BY_SIZE: bool = "yarn.scheduler.capacity.<queue-path>.ordering-policy.fair.enable-size-based-weight", "false";
    /// Under `priority-utilization`, higher goes first.
    pub QUEUE_PRIORITY: i32 = "yarn.scheduler.capacity.<queue-path>.priority", "0";
    /// The priority of an application that states none.
    pub QUEUE_DEFAULT_PRIORITY: i32 = "yarn.scheduler.capacity.<queue-path>.default-application-priority", "0";
    /// Who may use which priorities, such as `[user=alice group=ops max_priority=5 default_priority=2]`.
    pub QUEUE_PRIORITY_ACL: String = "yarn.scheduler.capacity.<queue-path>.acl_application_max_priority", "*";
    /// Who may submit here and below: `users groups`, `*`, or one space for nobody. `root` defaults to `*`.
    pub QUEUE_SUBMIT_ACL: String = "yarn.scheduler.capacity.<queue-path>.acl_submit_applications", "";
    /// Who may submit, and kill or move the applications of others, here and below. Hadoop's default for
    /// `root` is `*`.
    pub QUEUE_ADMINISTER_ACL: String = "yarn.scheduler.capacity.<queue-path>.acl_administer_queue", "";
    /// The seconds after which any application here or below is killed. -1 takes the parent's, 0 is no limit.
    pub QUEUE_MAXIMUM_LIFETIME: i64 = "yarn.scheduler.capacity.<queue-path>.maximum-application-lifetime", "-1";
    /// The lifetime in seconds of an application that states none.
    pub QUEUE_DEFAULT_LIFETIME: i64 = "yarn.scheduler.capacity.<queue-path>.default-application-lifetime", "-1";
    /// Whether this queue and those below it are safe from preemption.
    pub QUEUE_DISABLE_PREEMPTION: Option<bool> = "yarn.scheduler.capacity.<queue-path>.disable_preemption", "";
    /// Whether leaves are made on demand below this queue, with the settings under its `leaf-queue-template`.
    pub QUEUE_MAKES_LEAVES: bool = "yarn.scheduler.capacity.<queue-path>.auto-create-child-queue.enabled", "false";
    /// How many leaves `auto-create-child-queue` keeps at once.
    pub QUEUE_MAX_MADE_LEAVES: usize = "yarn.scheduler.capacity.<queue-path>.auto-create-child-queue.max-queues", "1000";
    /// Whether queues are made on demand below this one, with the settings under its
    /// `auto-queue-creation-v2.template`, `.leaf-template` and `.parent-template`.
    pub QUEUE_MAKES_QUEUES: bool = "yarn.scheduler.capacity.<queue-path>.auto-queue-creation-v2.enabled", "false";
    /// How many levels of queues `auto-queue-creation-v2` makes.
    pub QUEUE_MADE_DEPTH: Option<usize> = "yarn.scheduler.capacity.<queue-path>.auto-queue-creation-v2.maximum-queue-depth", "";
    /// How many children `auto-queue-creation-v2` keeps at once.
    pub QUEUE_MAX_MADE_QUEUES: usize = "yarn.scheduler.capacity.<queue-path>.auto-queue-creation-v2.max-queues", "1000";

    /// Whether the capacity scheduler preempts to restore guarantees.
    pub CAPACITY_PREEMPTION: bool = "yarn.resourcemanager.scheduler.monitor.enable", "false";
    /// Whether it only pretends to, so that no container is warned or killed.
    pub CAPACITY_PREEMPTION_OBSERVES: bool = "yarn.resourcemanager.monitor.capacity.preemption.observe_only", "false";
    /// How often it looks for starved queues while applications wait.
    pub CAPACITY_PREEMPTION_INTERVAL: Millis = "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "3000";
    /// The time from a container's warning to its kill.
    pub CAPACITY_KILL_WAIT: Millis = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "15000";
    /// The most excess that counts in one look, as a fraction of the cluster.
    pub CAPACITY_PREEMPTION_PER_ROUND: f64 = "yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round", "0.1";
    /// A queue that exceeds its guarantee by no more than this fraction is left alone.
    pub CAPACITY_IGNORED_EXCESS: f64 = "yarn.resourcemanager.monitor.capacity.preemption.max_ignored_over_capacity", "0.1";
    /// The fraction of a queue's excess that is taken at once. The rest may end by itself meanwhile.
    pub CAPACITY_PREEMPTION_PACE: f64 = "yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor", "0.2";

    /// The fair scheduler's queues. A relative path is in the configuration folder.
    pub ALLOCATION_FILE: std::path::PathBuf = "yarn.scheduler.fair.allocation.file", "fair-scheduler.xml";
    /// Without placement rules: whether an application that names no queue goes to one named after its user.
    pub USER_AS_DEFAULT_QUEUE: bool = "yarn.scheduler.fair.user-as-default-queue", "true";
    /// Without placement rules: whether queues that the file does not list are made on demand.
    pub ALLOW_UNDECLARED_QUEUES: bool = "yarn.scheduler.fair.allow-undeclared-pools", "true";
    /// Whether applications that want more get a larger share of their queue.
    pub FAIR_WEIGHS_BY_SIZE: bool = "yarn.scheduler.fair.sizebasedweight", "false";
    /// The fair scheduler rounds memory up to a multiple of this. The default is the minimum allocation;
    /// Hadoop's is 1024.
    pub INCREMENT_MB: Option<u32> = "yarn.scheduler.increment-allocation-mb", "";
    /// The fair scheduler rounds vcores up to a multiple of this.
    pub INCREMENT_VCORES: u32 = "yarn.scheduler.increment-allocation-vcores", "1";
    /// The fraction of the nodes, rounded up, that one application may reserve in the fair scheduler.
    pub RESERVABLE_NODES: f64 = "yarn.scheduler.fair.reservable-nodes", "0.05";
    /// Whether the fair scheduler preempts, after the time-outs in the allocation file.
    pub FAIR_PREEMPTION: bool = "yarn.scheduler.fair.preemption", "false";
    /// It preempts only while more than this fraction of the memory or the vcores is in use.
    pub FAIR_PREEMPTION_UTILIZATION: f64 = "yarn.scheduler.fair.preemption.cluster-utilization-threshold", "0.8";
    /// How often it looks for starved applications while some wait.
    pub FAIR_PREEMPTION_INTERVAL: Millis = "yarn.scheduler.fair.update-interval-ms", "500";
    /// The time from a container's warning to its kill.
    pub FAIR_KILL_WAIT: Millis = "yarn.scheduler.fair.waitTimeBeforeKill", "15000";
}
