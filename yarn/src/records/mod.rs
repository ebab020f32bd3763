//! Plain, validated records. Each sits beside its conversions to and from the wire.

/// Declares an enum whose variants have a name in Hadoop's output and a twin in a protobuf enum.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident = $wire:ident { $($(#[$about:meta])* $variant:ident = $twin:ident, $text:literal;)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$about])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that Hadoop's tools print.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }

            /// The variant with this name, ignoring letter case and surrounding spaces.
            pub fn named(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name().eq_ignore_ascii_case(text.trim()))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl From<$name> for i32 {
            fn from(value: $name) -> i32 {
                match value { $($name::$variant => crate::proto::$wire::$twin as i32),+ }
            }
        }

        impl TryFrom<i32> for $name {
            type Error = crate::InvalidRecord;

            fn try_from(number: i32) -> Result<Self, Self::Error> {
                let known = Self::ALL.iter().copied().find(|&variant| i32::from(variant) == number);
                known.ok_or_else(|| crate::InvalidRecord(format!("{number} is no {}", stringify!($wire))))
            }
        }
    };
}

mod admin;
mod allocation;
mod application;
mod attempt;
mod container;
mod filter;
mod ids;
mod launch;
mod lifetime;
mod node;
mod queue;
mod resource;
mod submission;

pub use admin::{Decommission, NodeResize};
pub use allocation::{AllocateRequest, Allocation, ClusterSize, Registration, ResourceRequest};
pub use application::{ApplicationReport, ApplicationState, FinalStatus, LogStatus, Usage};
pub use attempt::{AttemptReport, AttemptState};
pub use container::{Container, ContainerReport, ContainerStatus, exit_status};
pub use filter::ApplicationFilter;
pub use launch::{ApplicationAcls, LaunchContext, LocalResource, ResourceKind, Visibility};
pub use lifetime::{Expiry, Lifetime};
pub use node::{NodeCounts, NodeId, NodeReport, NodeState, Utilization};
pub use queue::{QueueInfo, QueueState};
pub use resource::Resource;
pub use submission::ApplicationSubmission;

use heddle_common::ipc::RemoteError;
use heddle_common::net::Address;

/// What Hadoop writes where a text has no value.
pub const NOT_AVAILABLE: &str = "N/A";

/// A message lacks a field or holds a value that makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRecord(pub String);

impl From<InvalidRecord> for RemoteError {
    fn from(error: InvalidRecord) -> Self {
        RemoteError::new(crate::protocol::exception::YARN, error.0)
    }
}

/// Validates a field that must be present. `name` is for the error.
pub fn required<W, T>(field: Option<W>, name: &str) -> Result<T, InvalidRecord>
where
    T: TryFrom<W, Error = InvalidRecord>,
{
    present(field, name)?.try_into()
}

/// Validates a field that may be absent.
pub fn optional<W, T>(field: Option<W>) -> Result<Option<T>, InvalidRecord>
where
    T: TryFrom<W, Error = InvalidRecord>,
{
    field.map(T::try_from).transpose()
}

/// Validates each item of a repeated field.
pub fn each<W, T>(items: Vec<W>) -> Result<Vec<T>, InvalidRecord>
where
    T: TryFrom<W, Error = InvalidRecord>,
{
    items.into_iter().map(T::try_from).collect()
}

/// Turns records into a repeated field.
pub fn repeated<T: Into<W>, W>(items: impl IntoIterator<Item = T>) -> Vec<W> {
    items.into_iter().map(Into::into).collect()
}

/// A field that must be present and needs no other check.
pub fn present<T>(field: Option<T>, name: &str) -> Result<T, InvalidRecord> {
    field.ok_or_else(|| InvalidRecord(format!("the {name} is missing")))
}

/// Narrows one of Java's signed numbers.
fn in_range<T: TryFrom<i64>>(number: impl Into<i64>, name: &str) -> Result<T, InvalidRecord> {
    let number = number.into();
    T::try_from(number).map_err(|_| InvalidRecord(format!("{number} is out of range for the {name}")))
}

/// Reads a count or a time, for which Hadoop sends a negative number to mean "none".
fn or_zero(number: impl Into<i64>) -> u64 {
    number.into().max(0) as u64
}

fn available(text: &str) -> Option<String> {
    (!text.is_empty() && text != NOT_AVAILABLE).then(|| text.to_owned())
}

fn or_not_available(text: Option<String>) -> String {
    text.unwrap_or_else(|| NOT_AVAILABLE.to_owned())
}

/// A master's address. One that takes no calls gives an empty host or a negative port.
pub fn endpoint(host: &str, port: i32) -> Option<Address> {
    Some(Address { host: available(host)?, port: port.try_into().ok()? })
}

/// The reverse of [`endpoint`].
pub fn host_and_port(address: Option<Address>) -> (String, i32) {
    address.map_or((NOT_AVAILABLE.to_owned(), -1), |address| (address.host, address.port.into()))
}
