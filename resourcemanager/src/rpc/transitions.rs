//! The calls with which `yarn rmadmin` asks which ResourceManager is active, and changes that.

use std::sync::Arc;

use heddle_common::describe;
use heddle_common::ha::protocol::{HEALTH, STATUS, TO_ACTIVE, TO_STANDBY, TRANSITION_FAILED, UNHEALTHY};
use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::proto::{self, HaRequestSource, HaServiceState, HaStateChangeRequestInfo};
use heddle_yarn::settings::HA_ENABLED;
use tokio::sync::oneshot;

use super::Reply;
use super::admin::Desk;
use crate::contender::{Order, Wish};

pub fn add_routes(router: Router<Arc<Desk>>) -> Router<Arc<Desk>> {
    router
        .route(&STATUS, status)
        .route(&HEALTH, async |desk, _, _| {
            order(&desk, Wish::CheckHealth, UNHEALTHY).await.map(|()| Default::default())
        })
        .route(&TO_ACTIVE, async |desk, call, request: proto::TransitionToActiveRequest| {
            change(&desk, &call, request.req_info, Wish::BecomeActive).await.map(|()| Default::default())
        })
        .route(&TO_STANDBY, async |desk, call, request: proto::TransitionToStandbyRequest| {
            change(&desk, &call, request.req_info, Wish::BecomeStandby).await.map(|()| Default::default())
        })
}

async fn status(
    desk: Arc<Desk>,
    _: Call,
    _: proto::GetServiceStatusRequest,
) -> Reply<proto::GetServiceStatusResponse> {
    let state = if desk.seat.is_active() { HaServiceState::Active } else { HaServiceState::Standby };
    Ok(proto::GetServiceStatusResponse {
        state: state.into(),
        ready_to_become_active: Some(true),
        not_ready_reason: None,
    })
}

async fn change(desk: &Desk, call: &Call, request: HaStateChangeRequestInfo, wish: Wish) -> Reply<()> {
    desk.check_admin(call).await?;
    if desk.is_automatic && request.req_source() != HaRequestSource::RequestByUserForced {
        return Err(RemoteError::access_denied(
            "failover is automatic here; use -failover, or add --forcemanual",
        ));
    }
    order(desk, wish, TRANSITION_FAILED).await
}

async fn order(desk: &Desk, wish: Wish, class: &str) -> Reply<()> {
    let alone =
        || RemoteError::new(class, format!("this ResourceManager is the only one; see {}", HA_ENABLED.key));
    let (answer, answered) = oneshot::channel();
    // If it is stopping, the answer's sender is dropped with the order.
    let _ = desk.to_contender.as_ref().ok_or_else(alone)?.send(Order(wish, answer)).await;
    let outcome = answered.await.map_err(|_| RemoteError::new(class, "this ResourceManager is stopping"))?;
    outcome.map_err(|error| RemoteError::new(class, describe(&error)))
}
