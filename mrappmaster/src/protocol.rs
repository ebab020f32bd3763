//! The calls that a job's workers and its submitter make to its master.
//!
//! All three are one executable, so a call carries a serde value as its protobuf message's only field.
//! Each caller holds a token signed with the job's secret.

use std::marker::PhantomData;
use std::time::Duration;

use heddle_common::Config;
use heddle_common::ipc::{self, CallError, Identity, Method};
use heddle_common::net::{Address, Dialer};
use heddle_common::security::{SecretKey, Token};
use heddle_fs::FsPath;
use heddle_mapreduce::{Counters, JobSpec, MapOutputEvent, Phase, Split, TaskAttemptId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::history::{JobRecord, JobSummary, State};

/// A long poll with no news returns after this long.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(5);
pub(crate) const TOKEN_KIND: &str = "mapreduce.job";

pub(crate) struct Exchange<Request, Reply> {
    pub method: Method<Vec<u8>, Vec<u8>>,
    types: PhantomData<fn(Request) -> Reply>,
}

const fn exchange<Request, Reply>(name: &'static str) -> Exchange<Request, Reply> {
    Exchange { method: Method::new("heddle.MapReduceMaster", name), types: PhantomData }
}

pub(crate) const BRIEF: Exchange<(), Option<Briefing>> = exchange("brief");
/// Reports the end of the worker's attempt, if it had one, and waits for its next order.
pub(crate) const NEXT: Exchange<Option<(Word, Ending)>, Order> = exchange("next");
/// The reply says whether the worker is still wanted.
pub(crate) const HEARTBEAT: Exchange<Pulse, bool> = exchange("heartbeat");
/// Waits for finished maps beyond a cursor. `None` tells the attempt to give up.
pub(crate) const MAP_OUTPUTS: Exchange<(TaskAttemptId, usize), Option<MapOutputs>> = exchange("mapOutputs");
pub(crate) const FETCH_FAILED: Exchange<TaskAttemptId, ()> = exchange("fetchFailed");
/// Waits for progress other than the given, or for failures beyond the given number.
pub(crate) const WATCH: Exchange<(Progress, usize), Update> = exchange("watch");
pub(crate) const DISMISS: Exchange<(), ()> = exchange("dismiss");

/// The next cursor, and the outputs before it.
pub(crate) type MapOutputs = (usize, Vec<MapOutputEvent>);

/// What a worker needs for every task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub config: Config,
    pub spec: JobSpec,
    pub maps: u32,
    pub memory_mb: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// A map has a split, and a reducer none.
    Run {
        attempt: TaskAttemptId,
        split: Option<Box<Split>>,
        output_dir: Option<FsPath>,
    },
    Wait,
    Exit,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// There is no port in uber mode.
    Succeeded {
        shuffle_port: Option<u16>,
    },
    Failed(String),
}

/// What an attempt has to say of itself so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Word {
    pub attempt: TaskAttemptId,
    pub progress: f32,
    /// The phases after its first, each with how many milliseconds after its start it began.
    pub phases: Vec<(Phase, u64)>,
    pub status: String,
    pub counters: Counters,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pulse {
    /// Present if it has changed since the last pulse.
    pub word: Option<Word>,
    /// The attempt has handled a record since the last pulse.
    pub has_advanced: bool,
    /// The worker has had little use for its processor since the last pulse.
    pub is_blocked: bool,
}

/// In whole percent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub maps: u8,
    pub reduces: u8,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub attempt: TaskAttemptId,
    pub reason: String,
}

/// How a job ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    pub counters: Counters,
    /// Why it failed or was killed.
    pub failure: Option<String>,
    pub was_killed: bool,
}

impl JobReport {
    pub(crate) fn of(record: &JobRecord) -> Self {
        let JobSummary { state, diagnostics, .. } = &record.summary;
        let failure = matches!(state, State::Failed | State::Killed).then(|| diagnostics.clone());
        Self { counters: record.counters(), failure, was_killed: *state == State::Killed }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Update {
    pub progress: Progress,
    pub new_failures: Vec<FailedAttempt>,
    /// Comes once the output is in place, or the draft is gone, and the ResourceManager knows.
    pub report: Option<JobReport>,
}

pub(crate) fn token(secret: &SecretKey, holder: &str) -> Token {
    let (identifier, password) = (holder.into(), secret.sign(holder.as_bytes()));
    Token { identifier, password, kind: TOKEN_KIND.to_owned(), service: String::new() }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("messages serialize to memory")
}

/// A line to a job's master.
#[derive(Clone)]
pub struct MasterLink(ipc::Client);

impl MasterLink {
    pub fn for_submitter(master: Address, secret: &SecretKey, dialer: Dialer) -> Self {
        Self::new(master, token(secret, "submitter"), dialer)
    }

    /// Waits until there is more to tell than `progress` and the first `failures_seen` failed attempts.
    pub fn watch(&self, progress: Progress, failures_seen: usize) -> Result<Update, CallError> {
        self.call(&WATCH, &(progress, failures_seen))
    }

    /// Lets the master exit, now that its report has arrived.
    pub fn dismiss(&self) -> Result<(), CallError> {
        self.call(&DISMISS, &())
    }

    pub(crate) fn new(master: Address, token: Token, dialer: Dialer) -> Self {
        Self(ipc::Client::new(master, Identity::Token(token), dialer))
    }

    pub(crate) fn call<Q: Serialize, R: DeserializeOwned>(
        &self,
        exchange: &Exchange<Q, R>,
        request: &Q,
    ) -> Result<R, CallError> {
        let reply = self.0.call(&exchange.method, &encode(request))?;
        postcard::from_bytes(&reply).map_err(|error| CallError::Protocol {
            address: self.0.address().clone(),
            problem: error.to_string(),
        })
    }
}
