//! What a local cluster consists of, and the settings that follow from that.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use heddle_common::Config;
use serde::{Deserialize, Serialize};

use super::queues::QueueFiles;
use super::{Folder, ports};
use crate::arguments::UpOptions;
use crate::daemon::Role;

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
    /// From 1. The masters run on node 1.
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
        };
        format!("{prefix}{}", self.node)
    }

    /// The settings in which it differs from the other daemons.
    pub fn own_settings(&self, folder: &Folder) -> [(&'static str, String); 2] {
        [
            ("heddle.node.address", node_address(self.node).to_string()),
            ("hadoop.tmp.dir", folder.data(self).display().to_string()),
        ]
    }
}

pub fn node_address(node: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, node)
}

impl Shape {
    /// The shape of the last run, if there was one, changed as `options` ask. `given` is what `--conf` holds.
    pub fn new(last: Option<Self>, options: &UpOptions, given: &Config) -> Result<Self> {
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
        overlay.extend(&options.overrides);
        overlay.check_protections()?;
        shape.overrides.extend(overlay.iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
        shape.overrides.retain(|key, value| !value.is_empty() && !QueueFiles::absorbs(key, value));

        if options.any_ports {
            shape.ports.clear();
        }
        ports::choose_missing(&mut shape.ports, nodes, options.any_ports)?;
        Ok(shape)
    }

    /// Each comes after those that it needs.
    pub fn daemons(&self) -> Vec<Daemon> {
        let masters = [Role::NameNode, Role::ResourceManager].map(|role| Daemon { role, node: 1 });
        let on_each_node = |role| (1..=self.nodes).map(move |node| Daemon { role, node });
        masters
            .into_iter()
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

        for (key, value) in &self.overrides {
            config.set(key, value);
        }
        Ok(config)
    }
}
