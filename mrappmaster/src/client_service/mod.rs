//! What clients may ask about a job: Hadoop's job client protocol, its REST API and a page.
//!
//! Each answer is made from a [`JobRecord`], so a master and the history server give the same ones. They
//! differ in their [`Source`].

mod calls;
pub mod counters;
mod live;
mod page;
pub mod protocol;
mod reports;
pub mod rest;
mod secrets;
pub mod settings;
#[cfg(test)]
mod tests;
pub mod views;

use std::ops::Deref;
use std::sync::Arc;

use heddle_common::config::Setting;
use heddle_common::http::RestError;
use heddle_common::ipc::RemoteError;
use heddle_common::net::Address;
use heddle_common::security::{Acl, Caller, User, groups_of};
use heddle_common::{Config, ConfigError};
use heddle_mapreduce::JobId;

pub use self::live::{add_calls, serve_web};
pub use self::page::job_table;
pub use self::secrets::redacted;
use crate::history::{JobRecord, LiveJob};

/// The messages on the wire.
#[allow(clippy::enum_variant_names, reason = "the names are Hadoop's")]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hadoop.mapreduce.rs"));
}

/// A record, borrowed from wherever it is kept.
pub type Loan<'a> = Box<dyn Deref<Target = JobRecord> + 'a>;

/// Where a server finds jobs. Its methods may block.
pub trait Source: Send + Sync + 'static {
    /// `asker` is a hint: most callers ask about their own jobs.
    fn record(&self, job: JobId, asker: Option<&str>) -> Result<Loan<'_>, Refusal>;

    /// The URL under which the REST API has `jobs`.
    fn api_url(&self, record: &JobRecord) -> String;

    /// The job's page, unless that is its application's tracking URL.
    fn page_url(&self, _: JobId) -> Option<String> {
        None
    }

    /// The job that can be controlled from here.
    fn live(&self) -> Option<&dyn LiveJob> {
        None
    }
}

pub struct Service {
    pub source: Arc<dyn Source>,
    /// Besides the server's owner and root.
    pub administrators: Acl,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("job, {0}, is not found")]
    UnknownJob(JobId),
    /// A task or an attempt.
    #[error("{0}")]
    NotFound(String),
    #[error("User {user} cannot perform operation {operation} on {job}")]
    Denied { user: String, operation: &'static str, job: JobId },
    #[error(
        "other applications' pages could read this through the web proxy, so it is not shown to a browser \
         there; use another client, or the master's own address"
    )]
    Anonymous,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unreadable(String),
}

/// What a job keeps from those who are neither its owner nor an administrator.
#[derive(Clone, Copy)]
enum Operation {
    /// See its settings, counters and diagnostics, and what its tasks say.
    View,
    Modify,
}

impl Operation {
    fn name_and_list(self) -> (&'static str, Setting<String>) {
        match self {
            Self::View => ("VIEW_JOB", settings::VIEWERS),
            Self::Modify => ("MODIFY_JOB", settings::MODIFIERS),
        }
    }
}

/// Unexpanded, since variables would be read from the server's environment.
fn raw_setting<'a>(config: &'a Config, key: &str) -> &'a str {
    config.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
}

impl Service {
    fn record(&self, job: JobId, caller: Option<&Caller>) -> Result<Loan<'_>, Refusal> {
        self.source.record(job, caller.map(|caller| caller.user.as_str()))
    }

    fn check(
        &self,
        record: &JobRecord,
        caller: Option<&Caller>,
        operation: Operation,
    ) -> Result<(), Refusal> {
        let caller = caller.ok_or(Refusal::Anonymous)?;
        if caller.is_admin || caller.user == record.summary.user {
            return Ok(());
        }
        let user = User { name: caller.user.clone(), groups: groups_of(&caller.user) };
        let (operation, list) = operation.name_and_list();
        if self.administrators.allows(&user)
            || Acl::parse(raw_setting(&record.config, list.key)).allows(&user)
        {
            return Ok(());
        }
        Err(Refusal::Denied { user: user.name, operation, job: record.summary.id })
    }

    fn view<'a>(&self, record: &'a JobRecord, caller: Option<&Caller>) -> views::View<'a> {
        let is_open = self.check(record, caller, Operation::View).is_ok();
        views::View { record, is_open, is_live: self.source.live().is_some() }
    }

    /// The running job, for a caller who may change it. Its record is not held, since a change needs it.
    fn control(&self, job: JobId, caller: Option<&Caller>) -> Result<&dyn LiveJob, Refusal> {
        self.check(&**self.record(job, caller)?, caller, Operation::Modify)?;
        self.source.live().ok_or_else(|| Refusal::Invalid("Invalid operation on completed job".to_owned()))
    }
}

/// A finished job's page on the history server at `web_address`.
pub fn page_url(web_address: &Address, job: JobId) -> String {
    format!("http://{web_address}/jobhistory/job/{job}")
}

/// Where a job's tracking URL leads once it has finished, if the cluster has a history server.
pub fn history_url(config: &Config, job: JobId) -> Result<Option<String>, ConfigError> {
    if config.lookup(settings::WEB_ADDRESS.key)?.is_none() {
        return Ok(None);
    }
    Ok(Some(page_url(&config.get(&settings::WEB_ADDRESS)?, job)))
}

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied { .. } | Refusal::Anonymous => Self::access_denied(refusal.to_string()),
            Refusal::UnknownJob(job) => Self::new(protocol::IO_EXCEPTION, format!("Unknown Job {job}")),
            _ => Self::new(protocol::IO_EXCEPTION, refusal.to_string()),
        }
    }
}

impl From<Refusal> for RestError {
    fn from(refusal: Refusal) -> Self {
        let message = refusal.to_string();
        match refusal {
            Refusal::UnknownJob(_) | Refusal::NotFound(_) => Self::NotFound(message),
            Refusal::Denied { .. } | Refusal::Anonymous => Self::Forbidden(message),
            Refusal::Invalid(_) => Self::BadRequest(message),
            Refusal::Unreadable(_) => Self::Unavailable(message),
        }
    }
}
