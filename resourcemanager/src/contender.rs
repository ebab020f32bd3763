//! One of several ResourceManagers: it stands by, takes over and steps down.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::ha::election::{Candidate, Manner, Term};
use heddle_common::ha::zookeeper::{Ensemble, ZooKeeperError};
use heddle_common::{Config, ConfigError, blocking, describe, ha};
use heddle_yarn::ha::{config_of, manager_ids};
use heddle_yarn::settings::{HA_AUTOMATIC, RM_ADDRESS};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::seat::Seat;
use crate::service::{Plan, Service, WorkPorts, web_addresses};
use crate::store::{FileStore, Replica, ZooKeeperStore};
use crate::{ResourceManagerError, refresh, settings};

/// How often a standby reads the records that are new.
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

type Outcome<T = ()> = Result<T, ResourceManagerError>;

/// What an administrator asks for, and where the answer goes.
pub struct Order(pub Wish, pub oneshot::Sender<Outcome>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    CheckHealth,
    BecomeActive,
    BecomeStandby,
}

pub struct Contender {
    /// With this ResourceManager's own addresses.
    config: Config,
    candidate: Candidate,
    session_timeout: Duration,
    is_automatic: bool,
    replica: Arc<Mutex<Replica>>,
    /// After stepping down, it gives the others until then to take over.
    holds_back_until: Instant,
    orders: mpsc::Receiver<Order>,
    ports: WorkPorts,
    seat: Arc<Seat>,
}

/// Which of the ResourceManagers this is, if there are several.
pub fn own_id(config: &Config) -> Result<Option<String>, ConfigError> {
    let (ids, wanted) = (manager_ids(config)?, config.get(&settings::HA_ID)?);
    let mut own = Vec::new();
    for id in &ids {
        let address = config_of(config, id)?.get(&RM_ADDRESS)?;
        let is_here = || TcpListener::bind((address.host.as_str(), 0)).is_ok();
        own.extend(wanted.as_ref().map_or_else(is_here, |wanted| wanted == id).then(|| id.clone()));
    }
    if own.len() != 1 && !ids.is_empty() {
        return Err(config
            .refuse(settings::HA_ID.key, format!("this ResourceManager's id, one of {}", ids.join(", "))));
    }
    Ok(own.pop())
}

impl Contender {
    pub fn new(
        config: Config,
        id: String,
        orders: mpsc::Receiver<Order>,
        ports: WorkPorts,
        seat: Arc<Seat>,
    ) -> Result<Self, ConfigError> {
        let cluster = config.get(&settings::CLUSTER_ID)?;
        if cluster.is_empty()
            || cluster.starts_with('.')
            || cluster.contains(|it: char| it == '/' || it.is_control())
        {
            return Err(config.refuse(settings::CLUSTER_ID.key, "a name without a slash or a leading dot"));
        }
        let mut for_zookeeper = config.clone();
        for (own, shared) in [
            (&settings::ZOOKEEPER_ADDRESS, ha::settings::ADDRESS.key),
            (&settings::ZOOKEEPER_TIMEOUT, ha::settings::SESSION_TIMEOUT.key),
            (&settings::ZOOKEEPER_AUTH, ha::settings::AUTH.key),
        ] {
            config.get(own)?.map(|value| for_zookeeper.set(shared, value));
        }
        let ensemble = Ensemble::from_config(&for_zookeeper, format!("/heddle-yarn/{cluster}"))?;
        Ok(Self {
            session_timeout: ensemble.session_timeout(),
            candidate: Candidate::new(ensemble, id),
            is_automatic: config.get(&HA_AUTOMATIC)?,
            config,
            replica: Arc::default(),
            holds_back_until: Instant::now(),
            orders,
            ports,
            seat,
        })
    }

    /// Ends early only for a fault that waiting cannot mend.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Outcome {
        let mut shutdown = std::pin::pin!(shutdown);
        loop {
            let (mut term, mut service) = tokio::select! {
                () = &mut shutdown => return Ok(()),
                active = self.stand_by() => active?,
            };
            let (reason, answer) = tokio::select! {
                () = &mut shutdown => {
                    drop(service);
                    term.surrender().await;
                    return Ok(());
                }
                end = self.lead(&mut term, &mut service) => end,
            };
            tracing::warn!(reason, "ResourceManager no longer active");
            drop(service);
            term.surrender().await;
            answer.map(|answer| answer.send(Ok(())));
        }
    }

    /// Returns why it must stop, and who is waiting to hear that it has.
    async fn lead(
        &mut self,
        term: &mut Term,
        service: &mut Service,
    ) -> (String, Option<oneshot::Sender<Outcome>>) {
        loop {
            tokio::select! {
                error = term.lost() => return (describe(&error), None),
                error = service.failure() => return (describe(&error), None),
                Some(Order(wish, answer)) = self.orders.recv() => {
                    if wish == Wish::BecomeStandby {
                        self.hold_back();
                        return ("an administrator asked".to_owned(), Some(answer));
                    }
                    let _ = answer.send(if self.seat.is_active() { Ok(()) } else { Err(ResourceManagerError::OutOfTouch) });
                }
            }
        }
    }

    async fn stand_by(&mut self) -> Outcome<(Term, Service)> {
        let _refusing = self.ports.refuse_all()?;
        let mut last_problem = String::new();
        loop {
            let (wish, answer) = tokio::select! {
                Some(Order(wish, answer)) = self.orders.recv() => (Ok(wish), Some(answer)),
                vacancy = follow(&mut self.candidate, &self.replica, &self.config, &self.seat, self.is_automatic.then_some(self.holds_back_until)) => {
                    (vacancy.map(|()| Wish::BecomeActive), None)
                }
            };
            let outcome = match wish {
                Ok(Wish::BecomeActive) => {
                    self.take_over(if answer.is_some() { Manner::Depose } else { Manner::IfVacant }).await
                }
                Ok(Wish::CheckHealth) => self.check_health().await.map(|_| None),
                Ok(Wish::BecomeStandby) => Ok(None),
                Err(error) => Err(error.into()),
            };
            match (outcome, answer) {
                (Ok(active), answer) => {
                    answer.map(|answer| answer.send(Ok(())));
                    if let Some(active) = active {
                        return Ok(active);
                    }
                }
                (Err(error), Some(answer)) => drop(answer.send(Err(error))),
                (Err(error), None) if error.is_lasting() => return Err(error),
                (Err(error), None) => {
                    let problem = describe(&error);
                    if problem != std::mem::replace(&mut last_problem, problem.clone()) {
                        tracing::warn!(problem, "cannot stand for election");
                    }
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    /// A standby is healthy if it could take over now.
    async fn check_health(&mut self) -> Outcome<Plan> {
        let reach = async { Ok::<_, ZooKeeperError>(self.candidate.session().await?.sync("/").await?) };
        timeout(2 * self.session_timeout, reach).await.map_err(|_| ResourceManagerError::OutOfTouch)??;
        let config = self.config.clone();
        blocking(move || Plan::read(refresh::reread(&config)?)).await
    }

    async fn take_over(&mut self, manner: Manner) -> Outcome<Option<(Term, Service)>> {
        let plan = self.check_health().await?;
        let term = loop {
            match self.candidate.take_over(manner).await? {
                Some(term) => break term,
                None if manner == Manner::IfVacant => return Ok(None),
                None => {}
            }
        };
        match self.serve(plan, &term).await {
            Ok(service) => Ok(Some((term, service))),
            Err(error) => {
                term.surrender().await;
                self.hold_back();
                Err(error)
            }
        }
    }

    async fn serve(&self, plan: Plan, term: &Term) -> Outcome<Service> {
        let dir = self.config.get(&settings::STATE_DIR)?;
        // A cluster that had one ResourceManager keeps its applications.
        let first = async || blocking(move || FileStore::left_in(&dir)).await;
        let (store, stored) =
            ZooKeeperStore::take_over(term.fence().clone(), &mut *self.replica.lock().await, first).await?;
        Ok(Service::start(
            plan,
            (Box::new(store), stored),
            term.fence().lease.clone(),
            &self.ports,
            self.seat.clone(),
        )?)
    }

    fn hold_back(&mut self) {
        self.holds_back_until = Instant::now() + self.session_timeout;
    }
}

/// Keeps up with the leader. It returns once there is none, if it may stand for election, and not before `stands_from`.
async fn follow(
    candidate: &mut Candidate,
    replica: &Mutex<Replica>,
    config: &Config,
    seat: &Seat,
    stands_from: Option<Instant>,
) -> Result<(), ZooKeeperError> {
    let client = candidate.session().await?;
    let catch_up = async {
        loop {
            replica.lock().await.catch_up(&client).await?;
            sleep(CATCH_UP_INTERVAL).await;
        }
    };
    let on_leader =
        |id: String| seat.follow(config_of(config, &id).and_then(|leader| web_addresses(&leader)).ok());
    let watch = async {
        loop {
            let vacancy = candidate.await_vacancy(on_leader).await;
            seat.follow(None);
            let soon = Instant::now() + RETRY_PAUSE;
            match stands_from.filter(|_| vacancy.is_ok()) {
                Some(from) if from <= Instant::now() => return Ok(()),
                from => vacancy.map(|()| sleep_until(from.map_or(soon, |from| from.min(soon))))?.await,
            }
        }
    };
    tokio::select! {
        failure = catch_up => failure,
        vacancy = watch => vacancy,
    }
}
