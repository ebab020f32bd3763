//! `yarn node`.

use std::io::Write;

use anyhow::Result;
use heddle_common::Config;
use heddle_yarn::{NodeId, NodeReport, NodeState, Utilization, YarnClient};

use super::options::Options;
use super::output::{self, Columns, local_time};

pub const USAGE: &str = "\
usage: yarn node -list [-all | -states STATE,...] [-showDetails]
       yarn node -status HOST:PORT";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let action = options.action(&[&["list", "all", "states", "showDetails"], &["status"]])?;
    let client = YarnClient::new(config)?;
    match action {
        "list" => list(&client, options, out)?,
        _ => status(&client, &options.one(action)?, out)?,
    }
    Ok(0)
}

fn list(client: &YarnClient, options: &Options, out: &mut dyn Write) -> Result<()> {
    const COLUMNS: Columns<4> = Columns([
        ("Node-Id", 16),
        ("Node-State", 15),
        ("Node-Http-Address", 17),
        ("Number-of-Running-Containers", 28),
    ]);
    ["list", "all", "showDetails"].into_iter().try_for_each(|flag| options.bare(flag))?;
    let nodes = match options.states("states", NodeState::ALL)? {
        _ if options.has("all") => client.nodes_in(NodeState::ALL)?,
        states if states.is_empty() => client.nodes()?,
        states => client.nodes_in(&states)?,
    };
    writeln!(out, "Total Nodes:{}", nodes.len())?;
    COLUMNS.heading(out)?;
    for node in nodes {
        let address = node.id.http_address(node.http_port);
        COLUMNS
            .row([&node.id.to_string(), node.state.name(), &address, &node.containers.to_string()], out)?;
        if options.has("showDetails") {
            writeln!(out, "Detailed Node Information :")?;
            let sizes = [("Configured Resources", node.capability), ("Allocated Resources", node.used)];
            output::fields(sizes.map(|(name, size)| (name, size.to_string())), out)?;
            output::fields(utilization(&node).into_iter().chain([("Node-Labels", String::new())]), out)?;
        }
    }
    Ok(())
}

/// Stock Hadoop succeeds even for a node that does not exist.
fn status(client: &YarnClient, id: &NodeId, out: &mut dyn Write) -> Result<()> {
    let Some(node) = client.nodes_in(NodeState::ALL)?.into_iter().find(|node| node.id == *id) else {
        return Ok(writeln!(out, "Could not find the node report for node id : {id}")?);
    };
    let format = format!("%a %d/%b/%y %I:%M:%S:{:02}%Z", node.last_heartbeat_ms % 1000);
    let fields = [
        ("Node-Id", id.to_string()),
        ("Rack", node.rack.clone()),
        ("Node-State", node.state.to_string()),
        ("Node-Http-Address", id.http_address(node.http_port)),
        ("Last-Health-Update", local_time(node.last_heartbeat_ms, &format)),
        ("Health-Report", node.health_report.clone()),
        ("Containers", node.containers.to_string()),
        ("Memory-Used", format!("{}MB", node.used.memory_mb)),
        ("Memory-Capacity", format!("{}MB", node.capability.memory_mb)),
        ("CPU-Used", format!("{} vcores", node.used.vcores)),
        ("CPU-Capacity", format!("{} vcores", node.capability.vcores)),
        ("Node-Labels", String::new()),
        ("Node Attributes", String::new()),
    ];
    writeln!(out, "Node Report : ")?;
    output::fields(fields.into_iter().chain(utilization(&node)), out)?;
    Ok(writeln!(out)?)
}

fn utilization(node: &NodeReport) -> [(&'static str, String); 2] {
    let text = |used: Utilization| {
        format!("PMem:{} MB, VMem:{} MB, VCores:{:?}", used.physical_mb, used.virtual_mb, used.cores)
    };
    [
        ("Resource Utilization by Node", node.node_utilization.map(text).unwrap_or_default()),
        ("Resource Utilization by Containers", node.containers_utilization.map(text).unwrap_or_default()),
    ]
}
