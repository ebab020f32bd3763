//! `heddle status`.

use std::io::{self, Write};

use anyhow::Result;
use heddle_common::Config;
use heddle_common::ha::settings as zookeeper;
use heddle_mrappmaster::client_service::settings as history;
use serde::Serialize;

use super::shape::Daemon;
use super::{Folder, process};
use crate::daemon::Role;
use crate::haadmin;

#[derive(Serialize)]
struct Status {
    daemons: Vec<DaemonStatus>,
}

#[derive(Serialize)]
struct DaemonStatus {
    role: &'static str,
    id: String,
    pid: Option<i32>,
    state: &'static str,
    rpc: String,
    http: Option<String>,
}

pub fn status(folder: &Folder, as_json: bool) -> Result<()> {
    let shape = folder.existing_shape()?;
    let config = Config::from_dir(&folder.conf())?;
    let daemons = shape.daemons().into_iter().map(|daemon| describe(folder, &daemon, config.clone()));
    let status = Status { daemons: daemons.collect::<Result<_>>()? };

    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&status)?)?);
    }
    writeln!(out, "{:<16} {:<6} {:<8} {:<8} {:<18} HTTP", "ROLE", "ID", "PID", "STATE", "RPC")?;
    for DaemonStatus { role, id, pid, state, rpc, http } in status.daemons {
        let pid = pid.map_or_else(|| "-".to_owned(), |pid| pid.to_string());
        writeln!(out, "{role:<16} {id:<6} {pid:<8} {state:<8} {rpc:<18} {}", http.as_deref().unwrap_or("-"))?;
    }
    Ok(())
}

fn describe(folder: &Folder, daemon: &Daemon, mut config: Config) -> Result<DaemonStatus> {
    for (key, value) in daemon.own_settings(folder) {
        config.set(key, value);
    }
    let managers = haadmin::Service::of_resource_managers(&config)?;
    let rival = managers.members.iter().find(|member| member.id == daemon.id());
    if let Some(rival) = rival {
        config = heddle_yarn::ha::config_of(&config, &rival.id)?;
    }
    let (rpc, http) = match daemon.role {
        Role::NameNode => (heddle_hdfs_client::settings::namenode_address(&config)?, None),
        Role::DataNode => (config.get(&heddle_datanode::settings::ADDRESS)?, None),
        Role::NodeManager => (
            config.get(&heddle_nodemanager::settings::ADDRESS)?,
            Some(config.get(&heddle_nodemanager::settings::WEB_ADDRESS)?),
        ),
        Role::ResourceManager => (
            config.get(&heddle_yarn::settings::RM_ADDRESS)?,
            Some(config.get(&heddle_yarn::settings::RM_WEB_ADDRESS)?),
        ),
        Role::ZooKeeper => (config.get(&zookeeper::ADDRESS)?.unwrap_or_default().parse()?, None),
        Role::HistoryServer => (config.get(&history::ADDRESS)?, Some(config.get(&history::WEB_ADDRESS)?)),
    };
    let pid = process::find(folder, daemon)?;
    let state = match (pid, daemon.role) {
        (None, _) => "down",
        (Some(_), _) if rival.is_some_and(|rival| !rival.is_active()) => "standby",
        (Some(_), Role::NameNode | Role::ResourceManager) => "active",
        (Some(_), Role::DataNode | Role::NodeManager | Role::HistoryServer | Role::ZooKeeper) => "running",
    };
    Ok(DaemonStatus {
        role: daemon.role.name(),
        id: daemon.id(),
        pid: pid.map(|pid| pid.as_raw()),
        state,
        rpc: rpc.to_string(),
        http: http.map(|address| address.to_string()),
    })
}
