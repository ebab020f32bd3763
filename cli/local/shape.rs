//! What a local cluster consists of, and the settings that follow from that.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use heddle_common::Config;
use heddle_common::checksum::crc32c;
use heddle_common::ha::settings as zookeeper;
use heddle_common::net::Address;
use heddle_yarn::settings::{ADDRESSES, HA_ENABLED, HA_IDS};
use serde::{Deserialize, Serialize};

use super::queues::QueueFiles;
use super::{Folder, ports};
use crate::arguments::UpOptions;
use crate::daemon::Role;

const MANAGERS_UNDER_HA: u8 = 2;

/// The choices that a cluster keeps across restarts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub nodes: u8,
    pub racks: u8,
    /// By the key of the setting that holds each.
    pub ports: BTreeMap<String, u16>,
    /// From `--conf` and `-D`.
    pub overrides: BTreeMap<String, String>,
}

#[derive(Clone, Copy)]
pub struct Daemon {
    pub role: Role,
    /// From 1. The masters run on node 1, and their standbys at node 2's address.
    pub node: u8,
}

impl Daemon {
    pub fn id(&self) -> String {
        let prefix = match self.role {
            Role::NameNode => "nn",
            Role::DataNode => "dn",
            Role::ResourceManager => "rm",
            Role::NodeManager => "nm",
            Role::HistoryServer => "hs",
            Role::ZooKeeper => "zk",
        };
        format!("{prefix}{}", self.node)
    }

    /// The settings in which it differs from the other daemons.
    pub fn own_settings(&self, folder: &Folder) -> Vec<(&'static str, String)> {
        // Both ResourceManagers see the store that a lone one left.
        let keeper = if self.role == Role::ResourceManager { Self { node: 1, ..*self } } else { *self };
        let mut settings = vec![
            ("heddle.node.address", node_address(self.node).to_string()),
            ("hadoop.tmp.dir", folder.data(&keeper).display().to_string()),
        ];
        settings
            .extend((self.role == Role::ResourceManager).then(|| ("yarn.resourcemanager.ha.id", self.id())));
        settings
    }
}

pub fn node_address(node: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, node)
}

impl Shape {
    /// The shape of the last run, if there was one, changed as `options` ask. `given` is what `--conf` holds.
    pub fn new(last: Option<Self>, options: &UpOptions, given: &Config) -> Result<Self> {
        let was_ha = last.as_ref().is_some_and(Self::is_ha);
        let mut shape =
            last.unwrap_or(Self { nodes: 1, racks: 1, ports: BTreeMap::new(), overrides: BTreeMap::new() });
        let nodes = options.nodes.unwrap_or(shape.nodes);
        ensure!(
            nodes >= shape.nodes,
            "this cluster has {} nodes, and dropping one would lose its blocks",
            shape.nodes
        );
        (shape.nodes, shape.racks) = (nodes, options.racks.unwrap_or(shape.racks));
        ensure!(shape.racks <= nodes, "--racks {} needs at least as many --nodes", shape.racks);

        let mut overlay = given.clone();
        if let Some(scheduler) = options.scheduler {
            overlay.set("yarn.resourcemanager.scheduler.class", scheduler.class());
        }
        if options.ha {
            overlay.set(HA_ENABLED.key, true);
        }
        overlay.extend(&options.overrides);
        overlay.check_protections()?;
        shape.overrides.extend(overlay.iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
        shape.overrides.retain(|key, value| !value.is_empty() && !QueueFiles::absorbs(key, value));

        ensure!(
            shape.is_ha() || !was_ha,
            "this cluster's applications are in ZooKeeper, so --ha cannot be undone"
        );

        if options.any_ports {
            shape.ports.clear();
        }
        ports::choose_missing(&mut shape.ports, nodes.max(MANAGERS_UNDER_HA), options.any_ports)?;
        Ok(shape)
    }

    pub fn is_ha(&self) -> bool {
        self.overrides.get(HA_ENABLED.key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// The cluster's own ZooKeeper, unless it needs none or has been given one.
    pub fn zookeeper(&self) -> Option<Daemon> {
        let keys = [zookeeper::ADDRESS.key, heddle_resourcemanager::settings::ZOOKEEPER_ADDRESS.key];
        let is_given = keys.iter().any(|key| self.overrides.contains_key(*key));
        (self.is_ha() && !is_given).then_some(Daemon { role: Role::ZooKeeper, node: 1 })
    }

    fn managers(&self) -> impl Iterator<Item = Daemon> {
        (1..=if self.is_ha() { MANAGERS_UNDER_HA } else { 1 })
            .map(|node| Daemon { role: Role::ResourceManager, node })
    }

    /// Each comes after those that it needs.
    pub fn daemons(&self) -> Vec<Daemon> {
        let on_each_node = |role| (1..=self.nodes).map(move |node| Daemon { role, node });
        self.zookeeper()
            .into_iter()
            .chain([Daemon { role: Role::NameNode, node: 1 }])
            .chain(self.managers())
            .chain(on_each_node(Role::DataNode))
            .chain(on_each_node(Role::NodeManager))
            .chain([Daemon { role: Role::HistoryServer, node: 1 }])
            .collect()
    }

    pub fn rack_table(&self) -> String {
        (0..self.nodes)
            .map(|index| format!("{} /rack{}\n", node_address(index + 1), index % self.racks + 1))
            .collect()
    }

    /// What the daemons and their clients share.
    pub fn config(&self, folder: &Folder) -> Result<Config> {
        let mut config = Config::new();
        ports::configure(&self.ports, &mut config);
        config.set("dfs.replication", self.nodes.min(3));
        config.set("mapreduce.framework.name", "yarn");
        config.set("yarn.log-aggregation-enable", true);
        config.set("yarn.log-aggregation.retain-seconds", 7 * 24 * 3600);
        config.set("net.topology.table.file.name", folder.rack_table().display());

        let (host, nodes) = (heddle_nodemanager::host_resource()?, u64::from(self.nodes));
        config.set("yarn.nodemanager.resource.memory-mb", host.memory_mb / nodes);
        config.set("yarn.nodemanager.resource.cpu-vcores", host.vcores.div_ceil(nodes));

        if self.is_ha() {
            self.configure_ha(folder, &mut config);
        }
        for (key, value) in &self.overrides {
            config.set(key, value);
        }
        Ok(config)
    }

    fn configure_ha(&self, folder: &Folder, config: &mut Config) {
        config.set(HA_IDS.key, Vec::from_iter(self.managers().map(|manager| manager.id())).join(","));
        for (manager, setting) in
            self.managers().flat_map(|manager| ADDRESSES.map(|setting| (manager, setting)))
        {
            let address = Address::new(node_address(manager.node).to_string(), self.ports[setting.key]);
            config.set(format!("{}.{}", setting.key, manager.id()), address);
        }
        config.set(zookeeper::AUTH.key, format!("@{}", folder.root().join("zookeeper-auth").display()));
        let cluster_id = if self.zookeeper().is_some() {
            config.set(zookeeper::ADDRESS.key, format!("127.0.0.1:{}", self.ports[ports::ZOOKEEPER]));
            config.set(zookeeper::SESSION_TIMEOUT.key, 1200);
            "local".to_owned()
        } else {
            format!("local-{:08x}", crc32c(folder.to_string().as_bytes()))
        };
        config.set("yarn.resourcemanager.cluster-id", cluster_id);
        // Stock clients would sleep for half a minute between tries.
        config.set("yarn.client.failover-sleep-base-ms", 50).set("yarn.client.failover-sleep-max-ms", 250);
    }
}
