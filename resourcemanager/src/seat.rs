//! What the administrators' port and the web ports serve from, whether this ResourceManager is active or not.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use heddle_common::ipc::RemoteError;
use heddle_common::net::Address;
use parking_lot::RwLock;
use tower_service::Service;

use crate::shell::Shell;
use crate::{proxy, rest};

#[derive(Default)]
pub struct Seat {
    occupant: RwLock<Option<Occupant>>,
    /// The web and proxy addresses of the active ResourceManager, as a standby last learned.
    leader: RwLock<Option<[Address; 2]>>,
}

struct Occupant {
    shell: Arc<Shell>,
    routers: [Router; 2],
}

#[derive(Clone, Copy)]
pub enum WebPort {
    Rest,
    Proxy,
}

impl Seat {
    pub fn occupy(&self, shell: Arc<Shell>) {
        let routers = [rest::router(shell.clone()), proxy::router(shell.clone())];
        *self.occupant.write() = Some(Occupant { shell, routers });
        self.follow(None);
    }

    pub fn vacate(&self) {
        *self.occupant.write() = None;
    }

    pub fn follow(&self, leader: Option<[Address; 2]>) {
        *self.leader.write() = leader;
    }

    pub fn is_active(&self) -> bool {
        self.shell().is_ok()
    }

    pub fn shell(&self) -> Result<Arc<Shell>, RemoteError> {
        let shell = self.occupant.read().as_ref().map(|occupant| occupant.shell.clone());
        shell.filter(|shell| shell.fixed.lease.is_held()).ok_or_else(RemoteError::standby)
    }

    /// A browser's connection outlasts a change of role, so the role is looked at for each request.
    pub fn router(self: &Arc<Self>, port: WebPort) -> Router {
        Router::new().fallback(answer).with_state((self.clone(), port))
    }
}

async fn answer(State((seat, port)): State<(Arc<Seat>, WebPort)>, request: Request) -> Response {
    let uri = request.uri().clone();
    let occupant = seat
        .occupant
        .read()
        .as_ref()
        .map(|it| (it.shell.fixed.lease.clone(), it.routers[port as usize].clone()));
    if let Some((lease, mut router)) = occupant.filter(|(lease, _)| lease.is_held()) {
        let Ok(response) = router.call(request).await;
        if lease.is_held() {
            return response;
        }
    }
    if let (WebPort::Rest, "/ws/v1/cluster/info") = (port, uri.path().trim_end_matches('/')) {
        return rest::standby_info().into_response();
    }
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    match seat.leader.read().as_ref().map(|addresses| format!("http://{}{target}", addresses[port as usize]))
    {
        Some(location) => {
            let text = format!("This is standby RM. The redirect url is: {location}\n");
            (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)], text).into_response()
        }
        None => {
            let text = "This is standby RM. No ResourceManager is active; ask again in a second.\n";
            (StatusCode::TEMPORARY_REDIRECT, [(header::REFRESH, "1")], text).into_response()
        }
    }
}
