//! `yarn rmadmin`.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use heddle_common::security::hadoop_user;
use heddle_common::{Backoff, Config};
use heddle_yarn::{AdminClient, Decommission, NodeResize, Resource};

use super::FAILURE;
use super::options::{Misuse, Options, parsed};
use super::output::joined;
use crate::haadmin;

pub const USAGE: &str = "\
usage: yarn rmadmin -refreshQueues
       yarn rmadmin -refreshNodes [-g|-graceful [SECONDS] -client|-server]
       yarn rmadmin -updateNodeResource HOST:PORT MB VCORES [OVERCOMMIT_SECONDS]
       yarn rmadmin -updateNodeResource HOST:PORT memory-mb=MB,vcores=VCORES [OVERCOMMIT_SECONDS]
       yarn rmadmin -getGroups [USER...]
       yarn rmadmin -getServiceState ID | -getAllServiceState | -checkHealth ID
       yarn rmadmin -failover FROM TO
       yarn rmadmin -transitionToActive [--forceactive] [--forcemanual] ID
       yarn rmadmin -transitionToStandby [--forcemanual] ID";

pub fn run(config: &Config, options: &Options, out: &mut dyn Write) -> Result<i32> {
    let own: [&[&str]; 4] = [
        &["refreshQueues"],
        &["refreshNodes", "g", "graceful", "client", "server"],
        &["updateNodeResource"],
        &["getGroups"],
    ];
    let action = options.action(&[&own[..], &haadmin::ACTIONS].concat())?;
    let outcome = if own.iter().any(|choice| choice[0] == action) {
        perform(&AdminClient::new(config)?, action, options.values(action).unwrap_or_default(), options, out)
    } else {
        steer(config, action, options, out)
    };
    // Unlike the other commands, this one reports the ResourceManager's refusals as it does misuse.
    match outcome {
        Err(error) if !error.is::<Misuse>() => {
            eprintln!("{action}: {error:#}");
            Ok(FAILURE)
        }
        outcome => outcome.map(|()| 0),
    }
}

fn steer(config: &Config, action: &str, options: &Options, out: &mut dyn Write) -> Result<()> {
    let managers = haadmin::Service::of_resource_managers(config)?;
    ensure!(
        !managers.members.is_empty(),
        "Cannot run -{action} when ResourceManager HA is not enabled; start the cluster with `heddle up --ha`"
    );
    managers.perform(action, options, out)
}

fn perform(
    client: &AdminClient,
    action: &str,
    values: &[String],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    match action {
        "refreshQueues" => {
            options.bare(action)?;
            client.refresh_queues()?;
        }
        "refreshNodes" => refresh_nodes(client, options, out)?,
        "updateNodeResource" => client.resize_node(resize(values)?)?,
        _ => {
            for user in if values.is_empty() { vec![hadoop_user()] } else { values.to_vec() } {
                let groups = String::from_iter(client.groups(&user)?.iter().map(|group| format!(" {group}")));
                writeln!(out, "{user} :{groups}")?;
            }
        }
    }
    Ok(())
}

fn refresh_nodes(client: &AdminClient, options: &Options, out: &mut dyn Write) -> Result<()> {
    ["refreshNodes", "client", "server"].into_iter().try_for_each(|flag| options.bare(flag))?;
    let grace = options.values("g").or(options.values("graceful"));
    let timeout_s = match (grace, options.has("client"), options.has("server")) {
        (None, false, false) => return Ok(client.refresh_nodes(Decommission::Normal)?),
        (Some(values @ ([] | [_])), waits, leaves) if waits != leaves => {
            values.first().map(|it| parsed(it)).transpose()?
        }
        _ => {
            return Err(Misuse(
                "give -graceful with at most one time-out, and one of -client and -server".into(),
            )
            .into());
        }
    };
    client.refresh_nodes(Decommission::Graceful { timeout_s })?;
    if options.has("client") {
        await_decommission(client, timeout_s.and_then(|seconds| u64::try_from(seconds).ok()), out)?;
    }
    Ok(())
}

fn await_decommission(client: &AdminClient, timeout_s: Option<u64>, out: &mut dyn Write) -> Result<()> {
    let started = Instant::now();
    let mut pauses = Backoff::new(Duration::from_millis(10), Duration::from_millis(500));
    let mut told = Vec::new();
    loop {
        let (nodes, elapsed_s) = (client.decommissioning_nodes()?, started.elapsed().as_secs());
        if nodes.is_empty() {
            return Ok(writeln!(out, "Graceful decommissioning completed in {elapsed_s} seconds.")?);
        }
        if let Some(timeout_s) = timeout_s.filter(|&timeout_s| elapsed_s >= timeout_s) {
            let next = "issuing forceful decommissioning command";
            writeln!(out, "Graceful decommissioning not completed in {timeout_s} seconds, {next}.")?;
            return Ok(client.refresh_nodes(Decommission::Forceful)?);
        }
        if nodes != told {
            writeln!(out, "Nodes '[{}]' are still decommissioning.", joined(&nodes))?;
            out.flush()?;
            told = nodes;
        }
        std::thread::sleep(pauses.next_delay());
    }
}

fn resize(values: &[String]) -> Result<NodeResize, Misuse> {
    let (node, capability, timeout) = match values {
        [node, pairs, timeout @ ..] if pairs.contains('=') && timeout.len() < 2 => {
            (node, named_size(pairs)?, timeout)
        }
        [node, memory, vcores, timeout @ ..] if timeout.len() < 2 => {
            (node, Resource::new(parsed(memory)?, parsed(vcores)?), timeout)
        }
        _ => return Err(Misuse("give a node, its new size and at most one time-out".to_owned())),
    };
    let timeout_s: Option<i32> = timeout.first().map(|text| parsed(text)).transpose()?;
    let overcommit_timeout_s = timeout_s.and_then(|seconds| seconds.try_into().ok());
    Ok(NodeResize { node: parsed(node)?, capability, overcommit_timeout_s })
}

/// Reads `memory-mb=4Gi,vcores=2`.
fn named_size(pairs: &str) -> Result<Resource, Misuse> {
    let wrong = || {
        Misuse(format!("cannot use {pairs:?}: give memory-mb, in Mi, Gi or Ti, and vcores, and nothing else"))
    };
    let (mut memory_mb, mut vcores) = (None, None);
    for pair in pairs.split(',') {
        let (name, value) = pair.split_once('=').ok_or_else(wrong)?;
        let digits = value.trim().trim_end_matches(char::is_alphabetic);
        let (slot, scale) = match (name.trim(), &value.trim()[digits.len()..]) {
            ("vcores", "") => (&mut vcores, 1),
            ("memory-mb", "" | "Mi") => (&mut memory_mb, 1),
            ("memory-mb", "Gi") => (&mut memory_mb, 1 << 10),
            ("memory-mb", "Ti") => (&mut memory_mb, 1 << 20),
            _ => return Err(wrong()),
        };
        *slot = Some(parsed::<u64>(digits)?.saturating_mul(scale));
    }
    Ok(Resource::new(memory_mb.ok_or_else(wrong)?, vcores.ok_or_else(wrong)?))
}
