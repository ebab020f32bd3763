//! The node's books: which containers run, which have ended, and which applications have files here.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::security::SecretKey;
use heddle_common::{Config, clock, describe};
use heddle_yarn::tokens::ContainerClaim;
use heddle_yarn::{ContainerStatus, InvalidRecord, LaunchContext, LogStatus, NodeId, Resource};
use heddle_yarn::{SHUFFLE_SERVICE, exit_status};
use parking_lot::{Condvar, Mutex, RwLock};

use crate::account::{Account, AccountError};
use crate::container::{Container, Launcher};
use crate::error::FileError;
use crate::health::Health;
use crate::layout::{ApplicationDirs, Layout};
use crate::logs::aggregator::Order;
use crate::process::{Control, StopReason};
use crate::script;
use crate::shuffle::{ShuffleError, ShuffleService};
use crate::tracker::Signal;

/// How long to wait for stopped containers beyond their kill delay. One stuck in a read may never end.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// The ResourceManager's keys for the tokens that this node checks.
#[derive(Clone)]
pub struct Keys {
    pub node: SecretKey,
    pub container: SecretKey,
}

/// Why a container was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Context(#[from] InvalidRecord),
    #[error(transparent)]
    Account(#[from] AccountError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the container has been started before")]
    Repeated,
    #[error("its application has ended")]
    ApplicationEnded,
    #[error("the NodeManager is stopping or has lost its ResourceManager")]
    Closed,
    #[error("there is no auxiliary service named {0}")]
    UnknownService(String),
    #[error(transparent)]
    Shuffle(#[from] ShuffleError),
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
}

pub struct Node {
    pub id: NodeId,
    pub http_port: u16,
    pub capability: Resource,
    pub started_ms: u64,
    pub health: Mutex<Health>,
    pub keys: RwLock<Option<Keys>>,
    pub layout: Arc<Layout>,
    pub launcher: Launcher,
    pub shuffle: ShuffleService,
    pub to_tracker: mpsc::Sender<Signal>,
    pub to_aggregator: mpsc::Sender<Order>,
    /// The settings that lead to aggregated logs, if logs are aggregated.
    pub aggregation: Option<Config>,
    pub kill_delay: Duration,
    /// How long a container token is good for.
    pub token_life: Duration,
    pub books: Mutex<Books>,
    pub container_ended: Condvar,
}

#[derive(Default)]
pub struct Books {
    is_open: bool,
    applications: BTreeMap<ApplicationId, Application>,
    news: News,
    last_exit: Option<Instant>,
    /// Applications that have ended, remembered until their container tokens have expired.
    cleared: HashSet<ApplicationId>,
    cleared_at: VecDeque<(Instant, ApplicationId)>,
}

/// What the ResourceManager has yet to acknowledge, oldest first.
#[derive(Clone, Default)]
pub struct News {
    pub ended: Vec<(ContainerView, ContainerStatus)>,
    /// How the aggregation of applications' logs stands, and why.
    pub logs: Vec<(ApplicationId, LogStatus, String)>,
}

#[derive(Clone)]
pub struct ContainerView {
    pub id: ContainerId,
    pub resource: Resource,
    pub start_ms: u64,
    pub control: Arc<Control>,
}

pub struct ApplicationView {
    pub id: ApplicationId,
    pub user: String,
    pub is_ending: bool,
    /// Those that run, in order.
    pub containers: Vec<ContainerView>,
}

struct Application {
    account: Arc<Account>,
    dirs: Arc<ApplicationDirs>,
    running: BTreeMap<ContainerId, ContainerView>,
    /// A token starts its container once.
    started: HashSet<ContainerId>,
    /// Its files go when the last container has ended.
    is_ending: bool,
}

impl Node {
    /// Accepts a container whose token has been checked, and runs it on a thread of its own. It blocks.
    pub fn start(self: &Arc<Self>, claim: &ContainerClaim, context: LaunchContext) -> Result<(), StartError> {
        script::check(&context)?;
        if let Some(name) = context.service_data.keys().find(|name| *name != SHUFFLE_SERVICE) {
            return Err(StartError::UnknownService(name.clone()));
        }
        let account = Account::for_submitter(&claim.user, claim.submitted_by_owner)?;
        let id = claim.container;
        let mut books = self.books.lock();
        let application = self.open_application(&mut books, id.attempt.application, account)?;
        if application.started.contains(&id) {
            return Err(StartError::Repeated);
        }
        if let Some(data) = context.service_data.get(SHUFFLE_SERVICE) {
            self.shuffle.add_application(id.attempt.application, application.dirs.local.clone(), data)?;
        }
        let control = Control::new(self.kill_delay);
        let (account, dirs) = (application.account.clone(), application.dirs.clone());
        let (work_dir, log_dir) = (self.layout.place(&dirs.local, id), self.layout.place(&dirs.logs, id));
        let resource = claim.resource;
        let container =
            Container { id, resource, context, account, dirs, work_dir, log_dir, control: control.clone() };
        let node = self.clone();
        let run = move || node.record_end(container.run(&node.launcher), container.work_dir);
        std::thread::Builder::new().name("container".to_owned()).spawn(run).map_err(StartError::Thread)?;
        application.started.insert(id);
        application.running.insert(id, ContainerView { id, resource, start_ms: clock::now_ms(), control });
        Ok(())
    }

    fn open_application<'a>(
        &self,
        books: &'a mut Books,
        id: ApplicationId,
        account: Account,
    ) -> Result<&'a mut Application, StartError> {
        if !books.is_open {
            return Err(StartError::Closed);
        }
        if books.cleared.contains(&id) {
            return Err(StartError::ApplicationEnded);
        }
        Ok(match books.applications.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Application {
                dirs: Arc::new(self.layout.create_application(id, &account)?),
                account: Arc::new(account),
                running: BTreeMap::new(),
                started: HashSet::new(),
                is_ending: false,
            }),
        })
    }

    fn record_end(&self, status: ContainerStatus, work_dir: PathBuf) {
        let (container, id) = (status.id, status.id.attempt.application);
        let mut books = self.books.lock();
        let application = books.applications.get_mut(&id).expect("an application outlasts its containers");
        let view = application.running.remove(&container).expect("a container ends once");
        self.layout.remove(work_dir);
        books.news.ended.push((view, status));
        books.last_exit = Some(Instant::now());
        self.tell_tracker();
        self.discard_if_done(&mut books, id);
        self.container_ended.notify_all();
    }

    /// Does nothing if the container is not running.
    pub fn stop(&self, id: ContainerId, reason: StopReason) {
        let books = self.books.lock();
        let application = books.applications.get(&id.attempt.application);
        if let Some(container) = application.and_then(|application| application.running.get(&id)) {
            container.control.stop(reason);
        }
    }

    /// Stops an ended application's containers, then removes its files.
    pub fn clear(&self, id: ApplicationId) {
        let mut books = self.books.lock();
        while let Some((_, old)) = books.cleared_at.pop_front_if(|(at, _)| at.elapsed() > self.token_life) {
            books.cleared.remove(&old);
        }
        if books.cleared.insert(id) {
            books.cleared_at.push_back((Instant::now(), id));
        }
        let diagnostics = "Container killed on application-finish event";
        self.end_application(
            &mut books,
            id,
            StopReason::new(exit_status::KILLED_AFTER_APPLICATION, diagnostics),
        );
    }

    /// Begins to accept containers, under a ResourceManager's keys.
    pub fn open(&self, keys: Keys) {
        *self.keys.write() = Some(keys);
        self.books.lock().is_open = true;
    }

    /// Refuses new containers and begins to stop all that run.
    pub fn close(&self, diagnostics: &'static str) {
        let mut books = self.books.lock();
        books.is_open = false;
        for id in Vec::from_iter(books.applications.keys().copied()) {
            self.end_application(&mut books, id, StopReason::new(exit_status::ABORTED, diagnostics));
        }
    }

    /// Blocks until the containers that [`Node::close`] stopped have ended.
    pub fn await_empty(&self) {
        let is_busy = |books: &mut Books| !books.applications.is_empty();
        if self
            .container_ended
            .wait_while_for(&mut self.books.lock(), is_busy, self.kill_delay + STOP_PATIENCE)
            .timed_out()
        {
            tracing::warn!("some containers have not ended, though they were killed");
        }
    }

    /// Both as of one moment, so that a container is in one or the other.
    pub fn news_and_applications(&self) -> (News, Vec<ApplicationView>) {
        let books = self.books.lock();
        (books.news.clone(), books.views())
    }

    pub fn applications(&self) -> Vec<ApplicationView> {
        self.books.lock().views()
    }

    pub fn running_containers(&self, id: ApplicationId) -> HashSet<ContainerId> {
        let books = self.books.lock();
        books
            .applications
            .get(&id)
            .iter()
            .flat_map(|application| application.running.keys().copied())
            .collect()
    }

    /// The ResourceManager has received this much of the news.
    pub fn acknowledge(&self, sent: &News) {
        let News { ended, logs } = &mut self.books.lock().news;
        ended.drain(..sent.ended.len());
        logs.drain(..sent.logs.len());
    }

    pub fn report_logs(&self, id: ApplicationId, status: LogStatus, diagnostics: String) {
        self.books.lock().news.logs.push((id, status, diagnostics));
        self.tell_tracker();
    }

    pub fn tell_tracker(&self) {
        // After the tracker has stopped, nobody is left to tell.
        let _ = self.to_tracker.send(Signal::News);
    }

    /// Now if a container runs, and otherwise when the last one ended. `None` if none has run.
    pub fn last_busy(&self) -> Option<Instant> {
        let books = self.books.lock();
        let is_busy = books.applications.values().any(|application| !application.running.is_empty());
        if is_busy { Some(Instant::now()) } else { books.last_exit }
    }

    /// Does something quick, during which the application cannot come to this node.
    pub fn unless_active(&self, id: ApplicationId, action: impl FnOnce()) {
        let books = self.books.lock();
        if !books.applications.contains_key(&id) {
            action();
        }
    }

    pub fn has_application(&self, id: ApplicationId) -> bool {
        self.books.lock().applications.contains_key(&id)
    }

    fn end_application(&self, books: &mut Books, id: ApplicationId, reason: StopReason) {
        let Some(application) = books.applications.get_mut(&id) else { return };
        application.is_ending = true;
        application.running.values().for_each(|container| container.control.stop(reason.clone()));
        self.discard_if_done(books, id);
    }

    fn discard_if_done(&self, books: &mut Books, id: ApplicationId) {
        let Entry::Occupied(entry) = books.applications.entry(id) else { return };
        if entry.get().is_ending && entry.get().running.is_empty() {
            self.shuffle.remove_application(id);
            self.launcher.cache.forget(id);
            if let Err(error) = self.layout.discard_application(&entry.remove().dirs) {
                tracing::warn!(%id, error = describe(&error), "cannot clear an application");
            }
            if self.aggregation.is_some() && self.to_aggregator.send(Order::Upload(id)).is_ok() {
                books.news.logs.push((id, LogStatus::Running, String::new()));
            }
        }
    }
}

impl Books {
    fn views(&self) -> Vec<ApplicationView> {
        let view = |(&id, application): (_, &Application)| ApplicationView {
            id,
            user: application.account.user.clone(),
            is_ending: application.is_ending,
            containers: application.running.values().cloned().collect(),
        };
        self.applications.iter().map(view).collect()
    }
}
