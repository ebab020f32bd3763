//! The node's books: which containers run, which have ended, and which applications have files here.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use heddle_common::describe;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::security::SecretKey;
use heddle_yarn::tokens::ContainerClaim;
use heddle_yarn::{ContainerStatus, InvalidRecord, LaunchContext, NodeId, SHUFFLE_SERVICE, exit_status};
use parking_lot::{Condvar, Mutex, RwLock};

use crate::account::{Account, AccountError};
use crate::container::{Container, Launcher};
use crate::error::FileError;
use crate::layout::{ApplicationDirs, Layout};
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
    pub keys: RwLock<Option<Keys>>,
    pub layout: Arc<Layout>,
    pub launcher: Launcher,
    pub shuffle: ShuffleService,
    pub to_tracker: mpsc::Sender<Signal>,
    pub kill_delay: Duration,
    /// How long a container token is good for.
    pub token_life: Duration,
    pub books: Mutex<Books>,
    pub container_ended: Condvar,
}

#[derive(Default)]
pub struct Books {
    is_open: bool,
    applications: HashMap<ApplicationId, Application>,
    /// Statuses that the ResourceManager has yet to acknowledge, oldest first.
    ended: Vec<ContainerStatus>,
    /// Applications that have ended, remembered until their container tokens have expired.
    cleared: HashSet<ApplicationId>,
    cleared_at: VecDeque<(Instant, ApplicationId)>,
}

struct Application {
    account: Arc<Account>,
    dirs: Arc<ApplicationDirs>,
    running: HashMap<ContainerId, Arc<Control>>,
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
        let container = Container { id, context, account, dirs, control: control.clone() };
        let node = self.clone();
        let run = move || node.record_end(container.run(&node.launcher));
        std::thread::Builder::new().name("container".to_owned()).spawn(run).map_err(StartError::Thread)?;
        application.started.insert(id);
        application.running.insert(id, control);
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
                running: HashMap::new(),
                started: HashSet::new(),
                is_ending: false,
            }),
        })
    }

    fn record_end(&self, status: ContainerStatus) {
        let (container, id) = (status.id, status.id.attempt.application);
        let mut books = self.books.lock();
        let application = books.applications.get_mut(&id).expect("an application outlasts its containers");
        application.running.remove(&container);
        self.layout.remove(application.dirs.work_dir(container));
        books.ended.push(status);
        // After the tracker has stopped, nobody is left to tell.
        let _ = self.to_tracker.send(Signal::News);
        self.discard_if_done(&mut books, id);
        self.container_ended.notify_all();
    }

    /// Does nothing if the container is not running.
    pub fn stop(&self, id: ContainerId, reason: StopReason) {
        let books = self.books.lock();
        let application = books.applications.get(&id.attempt.application);
        if let Some(control) = application.and_then(|application| application.running.get(&id)) {
            control.stop(reason);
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
            StopReason { exit_status: exit_status::KILLED_AFTER_APPLICATION, diagnostics },
        );
    }

    /// Begins to accept containers, under the keys of a ResourceManager that knows of no earlier ones.
    pub fn open(&self, keys: Keys) {
        *self.keys.write() = Some(keys);
        let mut books = self.books.lock();
        books.ended.clear();
        books.is_open = true;
    }

    /// Refuses new containers and begins to stop all that run.
    pub fn close(&self, diagnostics: &'static str) {
        let mut books = self.books.lock();
        books.is_open = false;
        for id in Vec::from_iter(books.applications.keys().copied()) {
            self.end_application(
                &mut books,
                id,
                StopReason { exit_status: exit_status::ABORTED, diagnostics },
            );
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

    /// The containers that have ended, then those that run.
    pub fn statuses(&self) -> Vec<ContainerStatus> {
        let books = self.books.lock();
        let running = books.applications.values().flat_map(|application| application.running.keys().copied());
        books.ended.iter().cloned().chain(running.map(ContainerStatus::running)).collect()
    }

    /// The ResourceManager has received the first `count` ended containers of [`Node::statuses`].
    pub fn acknowledge(&self, count: usize) {
        self.books.lock().ended.drain(..count);
    }

    pub fn has_application(&self, id: ApplicationId) -> bool {
        self.books.lock().applications.contains_key(&id)
    }

    fn end_application(&self, books: &mut Books, id: ApplicationId, reason: StopReason) {
        let Some(application) = books.applications.get_mut(&id) else { return };
        application.is_ending = true;
        application.running.values().for_each(|control| control.stop(reason));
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
        }
    }
}
