//! The options that ask and steer the daemons of any highly available service.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use heddle_common::ha::protocol::{HEALTH, STATUS, TO_ACTIVE, TO_STANDBY};
use heddle_common::ipc::{self, CallError, Identity};
use heddle_common::net::Dialer;
use heddle_common::proto::{self, HaRequestSource, HaServiceState, HaStateChangeRequestInfo};
use heddle_common::{Config, describe};
use heddle_yarn::settings::{HA_AUTOMATIC, RM_ADMIN_ADDRESS};

use crate::yarn::options::{Misuse, Options};

/// Each action, followed by the flags that it takes.
pub const ACTIONS: [&[&str]; 6] = [
    &["getServiceState"],
    &["getAllServiceState"],
    &["checkHealth"],
    &["transitionToActive", "forceactive", "forcemanual"],
    &["transitionToStandby", "forcemanual"],
    &["failover", "forceactive", "forcemanual", "forcefence"],
];

/// A daemon that runs says at once what it is.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);
const TRANSITION_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Service {
    pub members: Vec<Member>,
    pub is_automatic: bool,
}

pub struct Member {
    pub id: String,
    rpc: ipc::Client,
}

impl Member {
    pub fn state(&self) -> Result<HaServiceState, CallError> {
        Ok(self.rpc.call_with_timeout(&STATUS, &Default::default(), STATUS_TIMEOUT)?.state())
    }

    pub fn is_active(&self) -> bool {
        self.state().is_ok_and(|state| state == HaServiceState::Active)
    }

    fn check_health(&self) -> Result<(), CallError> {
        self.state()?;
        self.rpc.call_with_timeout(&HEALTH, &Default::default(), TRANSITION_TIMEOUT).map(drop)
    }

    /// It deposes the active one, which stops at once if it can be told, and otherwise when its lease ends.
    pub fn activate(&self, source: HaRequestSource) -> Result<(), CallError> {
        let request = proto::TransitionToActiveRequest {
            req_info: HaStateChangeRequestInfo { req_source: source.into() },
        };
        self.rpc.call_with_timeout(&TO_ACTIVE, &request, TRANSITION_TIMEOUT).map(drop)
    }

    fn stand_down(&self, source: HaRequestSource) -> Result<(), CallError> {
        let request = proto::TransitionToStandbyRequest {
            req_info: HaStateChangeRequestInfo { req_source: source.into() },
        };
        self.rpc.call_with_timeout(&TO_STANDBY, &request, TRANSITION_TIMEOUT).map(drop)
    }
}

impl Service {
    /// It has no members unless high availability is on.
    pub fn of_resource_managers(config: &Config) -> Result<Self> {
        let (ids, dialer) = (heddle_yarn::ha::manager_ids(config)?, Dialer::from_config(config)?);
        let member = |(id, address)| Member {
            id,
            rpc: ipc::Client::new(address, Identity::current(), dialer.clone()),
        };
        let members =
            ids.into_iter().zip(heddle_yarn::ha::addresses(config, &RM_ADMIN_ADDRESS)?).map(member).collect();
        Ok(Self { members, is_automatic: config.get(&HA_AUTOMATIC)? })
    }

    /// `action` is one of [`ACTIONS`].
    pub fn perform(&self, action: &str, options: &Options, out: &mut dyn Write) -> Result<()> {
        // The flags may stand before the ids or after them.
        let words = [action, "forceactive", "forcemanual", "forcefence"]
            .map(|name| options.values(name).unwrap_or_default());
        let members = words.concat().iter().map(|id| self.member(id)).collect::<Result<Vec<_>>>()?;
        let is_forced = options.has("forcemanual");
        let source =
            if is_forced { HaRequestSource::RequestByUserForced } else { HaRequestSource::RequestByUser };
        match (action, &members[..]) {
            ("getServiceState", [member]) => writeln!(out, "{}", name(member.state()?))?,
            ("getAllServiceState", []) => {
                for member in &self.members {
                    let state = member
                        .state()
                        .map_or_else(|error| format!("Failed to connect: {}", describe(&error)), name);
                    writeln!(out, "{:<50} {state:<10}", member.rpc.address())?;
                }
            }
            ("checkHealth", [member]) => member.check_health().context("Health check failed")?,
            ("transitionToActive" | "transitionToStandby", [member]) if self.is_automatic && !is_forced => {
                bail!(
                    "Automatic failover is enabled for {}. Refusing to manually manage HA state; use -failover, or add --forcemanual",
                    member.id
                )
            }
            ("transitionToActive", [member]) => {
                if !options.has("forceactive") {
                    self.check_no_rival(member)?;
                }
                member.activate(source)?;
            }
            ("transitionToStandby", [member]) => member.stand_down(source)?,
            ("failover", [from, to]) => {
                ensure!(from.id != to.id, "Can't failover a service to itself");
                to.check_health().with_context(|| {
                    format!("Can't failover to an unhealthy service, so nothing has changed; {}", to.id)
                })?;
                to.activate(HaRequestSource::RequestByUserForced)?;
                writeln!(out, "Failover from {} to {} successful", from.id, to.id)?;
            }
            _ => return Err(Misuse(format!("-{action} has the wrong number of ids")).into()),
        }
        Ok(())
    }

    fn member(&self, id: &str) -> Result<&Member> {
        let ids = || Vec::from_iter(self.members.iter().map(|member| member.id.as_str())).join(", ");
        self.members
            .iter()
            .find(|member| member.id == id)
            .with_context(|| format!("there is no {id:?}; the ids are {}", ids()))
    }

    fn check_no_rival(&self, member: &Member) -> Result<()> {
        for other in self.members.iter().filter(|other| other.id != member.id) {
            let unknown = || format!("{} may be active; add --forceactive to take over anyway", other.id);
            let is_active = other.state().with_context(unknown)? == HaServiceState::Active;
            ensure!(!is_active, "Node {} is already active; use -failover", other.id);
        }
        Ok(())
    }
}

fn name(state: HaServiceState) -> String {
    state.as_str_name().to_lowercase()
}
