//! The settings that YARN's clients and daemons share.

use heddle_common::config::{Millis, Setting};
use heddle_common::net::Address;

/// Every address of a ResourceManager.
pub const ADDRESSES: [&Setting<Address>; 6] = [
    &RM_ADDRESS,
    &RM_SCHEDULER_ADDRESS,
    &RM_TRACKER_ADDRESS,
    &RM_ADMIN_ADDRESS,
    &RM_WEB_ADDRESS,
    &PROXY_ADDRESS,
];

heddle_common::settings! {
    /// The host of the ResourceManager, and the default for each of its addresses.
    pub RM_HOSTNAME: String = "yarn.resourcemanager.hostname", "127.0.0.1";
    /// Where the ResourceManager listens for submitters.
    pub RM_ADDRESS: Address = "yarn.resourcemanager.address", "${yarn.resourcemanager.hostname}:8032";
    /// Where the ResourceManager listens for application masters.
    pub RM_SCHEDULER_ADDRESS: Address =
        "yarn.resourcemanager.scheduler.address", "${yarn.resourcemanager.hostname}:8030";
    /// Where the ResourceManager listens for NodeManagers.
    pub RM_TRACKER_ADDRESS: Address =
        "yarn.resourcemanager.resource-tracker.address", "${yarn.resourcemanager.hostname}:8031";
    /// Where the ResourceManager listens for `yarn rmadmin`.
    pub RM_ADMIN_ADDRESS: Address = "yarn.resourcemanager.admin.address", "${yarn.resourcemanager.hostname}:8033";
    /// Where the ResourceManager serves its REST API.
    pub RM_WEB_ADDRESS: Address =
        "yarn.resourcemanager.webapp.address", "${yarn.resourcemanager.hostname}:8088";
    /// Where the ResourceManager serves applications' own pages, under `/proxy/APPLICATION`.
    pub PROXY_ADDRESS: Address = "yarn.web-proxy.address", "${yarn.resourcemanager.hostname}:9099";
    /// Whether there are several ResourceManagers, of which one is active.
    pub HA_ENABLED: bool = "yarn.resourcemanager.ha.enabled", "false";
    /// Their ids.
    pub HA_IDS: Vec<String> = "yarn.resourcemanager.ha.rm-ids", "";
    /// Whether a standby takes over by itself.
    pub HA_AUTOMATIC: bool = "yarn.resourcemanager.ha.automatic-failover.enabled", "true";
    /// The host of one of them. Its addresses have the usual ports there, unless the six keys below say otherwise.
    pub HA_HOSTNAME: Option<String> = "yarn.resourcemanager.hostname.<id>", "";
    /// Where one of them listens for submitters.
    pub HA_ADDRESS: Option<Address> = "yarn.resourcemanager.address.<id>", "";
    /// Where one of them listens for application masters.
    pub HA_SCHEDULER_ADDRESS: Option<Address> = "yarn.resourcemanager.scheduler.address.<id>", "";
    /// Where one of them listens for NodeManagers.
    pub HA_TRACKER_ADDRESS: Option<Address> = "yarn.resourcemanager.resource-tracker.address.<id>", "";
    /// Where one of them listens for `yarn rmadmin`.
    pub HA_ADMIN_ADDRESS: Option<Address> = "yarn.resourcemanager.admin.address.<id>", "";
    /// Where one of them serves its REST API.
    pub HA_WEB_ADDRESS: Option<Address> = "yarn.resourcemanager.webapp.address.<id>", "";
    /// Where one of them serves applications' own pages.
    pub HA_PROXY_ADDRESS: Option<Address> = "yarn.web-proxy.address.<id>", "";
    /// How long a call waits for one of several ResourceManagers to become active.
    pub FAILOVER_PATIENCE: Millis = "yarn.resourcemanager.connect.max-wait.ms", "30s";
    /// Who administers the cluster besides its owner and root: `users groups`, or `*`. Hadoop's default is `*`.
    pub ADMINISTRATORS: String = "yarn.admin.acl", "";
    /// How long a granted container may stay unstarted before it is taken back.
    pub ALLOCATION_EXPIRY: Millis = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", "600000";
    /// Whether the logs of ended applications move to the shared file system. `heddle up` turns it on.
    pub AGGREGATES_LOGS: bool = "yarn.log-aggregation-enable", "false";
    /// How often submitters and masters ask a stock ResourceManager for news. Heddle's tells them at once.
    pub POLL_INTERVAL: Millis = "yarn.client.application-client-protocol.poll-interval-ms", "200";
}
