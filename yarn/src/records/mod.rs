//! Plain, validated records. Each sits beside its conversions to and from the wire.

/// Declares an enum whose variants have a name in Hadoop's output and a twin in a protobuf enum.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident = $wire:ident { $($(#[$about:meta])* $variant:ident = $twin:ident, $text:literal;)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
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

mod allocation;
mod application;
mod container;
mod filter;
mod ids;
mod launch;
mod node;
mod resource;

pub use allocation::{AllocateRequest, Allocation, ClusterSize, Registration, ResourceRequest};
pub use application::{ApplicationReport, ApplicationState, ApplicationSubmission, FinalStatus, Usage};
pub use container::{Container, ContainerStatus, exit_status};
pub use filter::ApplicationFilter;
pub use launch::{LaunchContext, LocalResource, ResourceKind, Visibility};
pub use node::{NodeId, NodeReport, NodeState};
pub use resource::Resource;

use heddle_common::ipc::RemoteError;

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
