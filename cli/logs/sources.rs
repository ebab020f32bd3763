//! Finds an application's logs: first on the nodes, then among the aggregated ones. A node deletes a
//! log only once it is aggregated, so in this order none is missed.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use heddle_common::Config;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::security::hadoop_user;
use heddle_nodemanager::logs::{LISTING_PATH, LogFile, RemoteLogs, link, skip_to};
use heddle_yarn::{NodeId, NodeReport};
use ureq::http::StatusCode;

const NODES_AT_ONCE: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// What is done with the logs.
pub trait Sink {
    /// The part of a log that [`Sink::take`] should get, or `None` to pass it over.
    fn wants(&mut self, log: &LogFile) -> Option<Range<u64>>;

    fn take(&mut self, log: &LogFile, part: &mut dyn Read) -> Result<()>;
}

pub struct Sources<'a> {
    config: &'a Config,
    id: ApplicationId,
    owner: Option<String>,
    agent: ureq::Agent,
    /// So that each is complained of once.
    silent_nodes: HashSet<NodeId>,
    /// The logs met since [`Sources::visit_nodes`] last began.
    seen: HashSet<(ContainerId, String)>,
}

impl<'a> Sources<'a> {
    pub fn new(config: &'a Config, id: ApplicationId, owner: Option<String>) -> Self {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_recv_response(Some(REPLY_TIMEOUT));
        Self {
            config,
            id,
            owner,
            agent: agent.build().into(),
            silent_nodes: HashSet::new(),
            seen: HashSet::new(),
        }
    }

    pub fn has_seen_any(&self) -> bool {
        !self.seen.is_empty()
    }

    /// Returns the nodes that hold logs. One that does not answer is passed over with a warning.
    pub fn visit_nodes(&mut self, nodes: &[&NodeReport], sink: &mut dyn Sink) -> Result<Vec<NodeId>> {
        self.seen.clear();
        let mut holders = Vec::new();
        for (node, listing) in nodes.iter().zip(self.listings(nodes)) {
            let logs = match listing {
                Ok(logs) => logs,
                Err(error) if error.is::<Forbidden>() => return Err(error),
                Err(error) => {
                    if self.silent_nodes.insert(node.id.clone()) {
                        eprintln!("Any logs on {} are left out: {error:#}", node.id);
                    }
                    continue;
                }
            };
            holders.extend((!logs.is_empty()).then(|| node.id.clone()));
            for log in logs {
                if let Some(span) = self.offer(&log, sink) {
                    let part = self.fetch(node, &log, span);
                    sink.take(
                        &log,
                        &mut part
                            .with_context(|| format!("cannot read {} of {}", log.name, log.container))?,
                    )?;
                }
            }
        }
        Ok(holders)
    }

    /// A damaged file fails the command, but only after the other nodes' have been read.
    pub fn visit_aggregated(&mut self, only: Option<&NodeId>, sink: &mut dyn Sink) -> Result<()> {
        let remote = RemoteLogs::as_user(self.config, &hadoop_user())?;
        let Some(owner) =
            self.owner.clone().map_or_else(|| remote.find_owner(self.id), |known| Ok(Some(known)))?
        else {
            return Ok(());
        };
        let mut logs = remote.open(&owner, self.id)?;
        if let Some(node) = only {
            logs = logs.of_node(node);
        }
        let mut outcome = Ok(());
        while let Some(log) = logs.next_log().transpose() {
            match log {
                Ok(log) => {
                    if let Some(span) = self.offer(&log, sink) {
                        sink.take(&log, &mut skip_to(&mut logs, span)?)?;
                    }
                }
                Err(error) => outcome = outcome.and(Err(error.into())),
            }
        }
        outcome
    }

    fn offer(&mut self, log: &LogFile, sink: &mut dyn Sink) -> Option<Range<u64>> {
        self.seen.insert((log.container, log.name.clone())).then(|| sink.wants(log))?
    }

    fn listings(&self, nodes: &[&NodeReport]) -> Vec<Result<Vec<LogFile>>> {
        let list = |node| {
            Ok(serde_json::from_reader(io::BufReader::new(
                self.get(node, &format!("{LISTING_PATH}/{}", self.id))?,
            ))?)
        };
        let at_once = |nodes: &[_]| {
            std::thread::scope(|scope| {
                let calls = Vec::from_iter(nodes.iter().map(|&node| scope.spawn(move || list(node))));
                Vec::from_iter(calls.into_iter().map(|call| call.join().expect("a call does not panic")))
            })
        };
        nodes.chunks(NODES_AT_ONCE).flat_map(at_once).collect()
    }

    fn fetch(&self, node: &NodeReport, log: &LogFile, span: Range<u64>) -> Result<Box<dyn Read>> {
        if span.is_empty() {
            return Ok(Box::new(io::empty()));
        }
        let path = link(log.container, &self.owner.clone().unwrap_or_else(hadoop_user), Some(&log.name));
        Ok(Box::new(self.get(node, &format!("{path}?start={}&end={}", span.start, span.end))?))
    }

    fn get(&self, node: &NodeReport, path: &str) -> Result<impl Read + use<>> {
        let request = self.agent.get(format!("http://{}{path}", node.id.http_address(node.http_port)));
        let response = request.query("user.name", hadoop_user()).call()?;
        let (status, mut body) = (response.status(), response.into_body());
        if status.is_success() {
            return Ok(body.into_reader());
        }
        let text = body.read_to_string()?;
        let error: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let message = error["RemoteException"]["message"].as_str().unwrap_or(text.trim()).to_owned();
        if status == StatusCode::FORBIDDEN { bail!(Forbidden(message)) } else { bail!("{status}: {message}") }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Forbidden(String);
