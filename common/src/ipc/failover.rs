//! A client of several servers, of which one is active.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use prost::Message;

use super::client::CALL_TIMEOUT;
use super::{CallError, Client, Identity, Method, RemoteError};
use crate::Backoff;
use crate::ha::protocol::AWAIT_ACTIVE;
use crate::net::{Address, Dialer};

const SCOUT_PAUSE: Duration = Duration::from_millis(100);

/// Tries each server in turn, and keeps to the one that answered. Every call may be sent more than once. With one
/// server it is a plain [`Client`].
///
/// A server that is frozen or cut off refuses nothing. So once a call has had to wait, scouts ask the other servers
/// to say when they become active, and the call is then abandoned for that one.
#[derive(Clone)]
pub struct FailoverClient(Arc<Shared>);

struct Shared {
    servers: Vec<Client>,
    current: AtomicUsize,
    patience: Duration,
    scouts: Once,
}

impl FailoverClient {
    /// A call fails once no server has been active for `patience`, or at once if none is even there.
    pub fn new(addresses: Vec<Address>, identity: Identity, dialer: Dialer, patience: Duration) -> Self {
        let client = |address| Client::new(address, identity.clone(), dialer.clone());
        let servers = addresses.into_iter().map(client).collect();
        Self(Arc::new(Shared { servers, current: 0.into(), patience, scouts: Once::new() }))
    }

    pub fn address(&self) -> &Address {
        self.0.servers[self.0.current.load(Relaxed)].address()
    }

    pub fn call<Q: Message, R: Message + Default>(
        &self,
        method: &Method<Q, R>,
        request: &Q,
    ) -> Result<R, CallError> {
        self.call_with_timeout(method, request, CALL_TIMEOUT)
    }

    pub fn call_with_timeout<Q: Message, R: Message + Default>(
        &self,
        method: &Method<Q, R>,
        request: &Q,
        timeout: Duration,
    ) -> Result<R, CallError> {
        let Shared { servers, current, patience, .. } = &*self.0;
        if let [only] = &servers[..] {
            return only.call_with_timeout(method, request, timeout);
        }
        let mut pauses = Backoff::new(Duration::from_millis(2), Duration::from_millis(40));
        let mut deadline = None;
        loop {
            let mut failures = Vec::new();
            for _ in servers {
                let index = current.load(Relaxed);
                let is_wanted = || {
                    self.send_scouts();
                    current.load(Relaxed) == index
                };
                match servers[index].call_while(method, request, timeout, Some(&is_wanted)) {
                    Err(error) if error.is_transient() && !error.is_class(RemoteError::RETRIABLE) => {
                        failures.push(error)
                    }
                    outcome => return outcome,
                }
                let _ = current.compare_exchange(index, (index + 1) % servers.len(), Relaxed, Relaxed);
            }
            // The most telling comes last.
            failures.sort_by_key(|error| !matches!(error, CallError::Connect { .. }));
            let failure = failures.pop().expect("there are servers");
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + timeout.min(*patience));
            if matches!(failure, CallError::Connect { .. }) || Instant::now() > deadline {
                return Err(failure);
            }
            std::thread::sleep(pauses.next_delay());
        }
    }

    fn send_scouts(&self) {
        self.0.scouts.call_once(|| {
            for (index, server) in self.0.servers.iter().cloned().enumerate() {
                let shared = Arc::downgrade(&self.0);
                std::thread::spawn(move || scout(&shared, index, &server));
            }
        });
    }
}

/// Runs for as long as the client exists.
fn scout(shared: &Weak<Shared>, index: usize, server: &Client) {
    while let Some(current) = shared.upgrade().map(|shared| shared.current.load(Relaxed)) {
        match (current != index).then(|| server.call(&AWAIT_ACTIVE, &())) {
            Some(Ok(())) => {
                shared.upgrade().into_iter().for_each(|shared| shared.current.store(index, Relaxed))
            }
            // A stock server leaves its clients to their time-outs.
            Some(Err(error)) if !error.is_transient() => return,
            // A standby closes its connections as it becomes active.
            Some(Err(CallError::Io { .. })) => std::thread::sleep(SCOUT_PAUSE / 20),
            _ => std::thread::sleep(SCOUT_PAUSE),
        }
    }
}
