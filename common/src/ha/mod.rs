//! High availability: of several daemons one is active, and it acts only while it holds a lease.

#[cfg(feature = "election")]
pub mod election;
mod lease;
#[cfg(feature = "election")]
pub mod zookeeper;

pub use lease::Lease;

/// Administrator to daemon.
pub mod protocol {
    use crate::proto::*;

    crate::rpc_methods! { "org.apache.hadoop.ha.HAServiceProtocol";
        pub STATUS = "getServiceStatus": GetServiceStatusRequest => GetServiceStatusResponse;
        pub HEALTH = "monitorHealth": MonitorHealthRequest => MonitorHealthResponse;
        pub TO_ACTIVE = "transitionToActive": TransitionToActiveRequest => TransitionToActiveResponse;
        pub TO_STANDBY = "transitionToStandby": TransitionToStandbyRequest => TransitionToStandbyResponse;
        /// Heddle's own long poll, on every port of a daemon that may be a standby.
        pub AWAIT_ACTIVE = "awaitActive": () => ();
    }

    pub const UNHEALTHY: &str = "org.apache.hadoop.ha.HealthCheckFailedException";
    pub const TRANSITION_FAILED: &str = "org.apache.hadoop.ha.ServiceFailedException";
}

pub mod settings {
    use crate::config::Millis;

    crate::settings! {
        /// The ZooKeeper servers, as `HOST:PORT` between commas.
        pub ADDRESS: Option<String> = "hadoop.zk.address", "";
        /// How long an active daemon may be silent before another takes over. `heddle up --ha` sets 1.2 s.
        pub SESSION_TIMEOUT: Millis = "hadoop.zk.timeout-ms", "6000";
        /// `digest:USER:PASSWORD`, or `@` and a file that holds that. A missing file is made, with a random
        /// password. Only this identity can read or change what Heddle keeps in ZooKeeper.
        pub AUTH: String = "hadoop.zk.auth", "@${user.home}/.heddle/zookeeper-auth";
    }
}
