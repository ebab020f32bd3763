//! The ports of a local cluster.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::ops::Range;

use anyhow::{Context, Result};
use heddle_common::Config;

use super::shape::node_address;

/// Below the range from which Linux gives ports to outgoing connections, so that they stay free.
const SPARE_PORTS: Range<u16> = 20_000..32_000;

/// Not a setting: only `up` reads it.
pub const ZOOKEEPER: &str = "zookeeper";

/// The key, Hadoop's usual port, and what precedes the port in the key's value.
const PORTS: [(&str, u16, &str); 14] = [
    (ZOOKEEPER, 2181, ""),
    ("fs.defaultFS", 8020, "hdfs://127.0.0.1:"),
    ("dfs.datanode.address", 9866, "${heddle.node.address}:"),
    ("yarn.resourcemanager.address", 8032, "127.0.0.1:"),
    ("yarn.resourcemanager.scheduler.address", 8030, "127.0.0.1:"),
    ("yarn.resourcemanager.resource-tracker.address", 8031, "127.0.0.1:"),
    ("yarn.resourcemanager.admin.address", 8033, "127.0.0.1:"),
    ("yarn.resourcemanager.webapp.address", 8088, "127.0.0.1:"),
    ("yarn.web-proxy.address", 9099, "127.0.0.1:"),
    ("yarn.nodemanager.webapp.address", 8042, "${heddle.node.address}:"),
    ("yarn.nodemanager.address", 8041, "${heddle.node.address}:"),
    ("mapreduce.shuffle.port", 13562, ""),
    ("mapreduce.jobhistory.address", 10020, "127.0.0.1:"),
    ("mapreduce.jobhistory.webapp.address", 19888, "127.0.0.1:"),
];

/// Gives each key that has no port one that is free on every node.
pub fn choose_missing(ports: &mut BTreeMap<String, u16>, nodes: u8, avoid_usual: bool) -> Result<()> {
    for (key, usual, _) in PORTS {
        if ports.contains_key(key) {
            continue;
        }
        let spares = std::iter::repeat_with(|| fastrand::u16(SPARE_PORTS)).take(1000);
        let port = (!avoid_usual).then_some(usual).into_iter().chain(spares).find(|port| {
            !ports.values().any(|chosen| chosen == port)
                && (1..=nodes).all(|node| TcpListener::bind((node_address(node), *port)).is_ok())
        });
        ports.insert(key.to_owned(), port.with_context(|| format!("found no free loopback port for {key}"))?);
    }
    Ok(())
}

pub fn configure(ports: &BTreeMap<String, u16>, config: &mut Config) {
    for (key, usual, prefix) in PORTS.into_iter().filter(|(key, ..)| *key != ZOOKEEPER) {
        config.set(key, format!("{prefix}{}", ports.get(key).unwrap_or(&usual)));
    }
}
