use std::fmt;
use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

use super::{InvalidRecord, in_range};
use crate::proto;

/// An amount of memory and processors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub memory_mb: u64,
    pub vcores: u64,
}

impl Resource {
    /// The most that one node or container can have: stock clients hold both numbers in 32 bits.
    pub const MAX: Self = Self::new(i32::MAX as u64, i32::MAX as u64);

    pub const fn new(memory_mb: u64, vcores: u64) -> Self {
        Self { memory_mb, vcores }
    }

    pub fn fits_in(self, room: Self) -> bool {
        self.memory_mb <= room.memory_mb && self.vcores <= room.vcores
    }
}

impl AddAssign for Resource {
    fn add_assign(&mut self, other: Self) {
        self.memory_mb += other.memory_mb;
        self.vcores += other.vcores;
    }
}

impl SubAssign for Resource {
    fn sub_assign(&mut self, other: Self) {
        self.memory_mb -= other.memory_mb;
        self.vcores -= other.vcores;
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<memory:{}, vCores:{}>", self.memory_mb, self.vcores)
    }
}

impl From<Resource> for proto::Resource {
    fn from(resource: Resource) -> Self {
        Self {
            memory: Some(resource.memory_mb.try_into().unwrap_or(i64::MAX)),
            virtual_cores: Some(resource.vcores.try_into().unwrap_or(i32::MAX)),
            resource_value_map: Vec::new(),
        }
    }
}

impl TryFrom<proto::Resource> for Resource {
    type Error = InvalidRecord;

    fn try_from(wire: proto::Resource) -> Result<Self, InvalidRecord> {
        Ok(Self::new(in_range(wire.memory(), "memory in MB")?, in_range(wire.virtual_cores(), "vcores")?))
    }
}

/// Reads a figure that only informs, which stock servers may omit or make negative.
pub(super) fn reported(wire: Option<proto::Resource>) -> Resource {
    let wire = wire.unwrap_or_default();
    Resource::new(super::or_zero(wire.memory()), super::or_zero(wire.virtual_cores()))
}

/// Reads the size of a container that is asked for. Granting it without its label or its other
/// resources would run it where it cannot work.
pub(super) fn asked(
    wire: Option<proto::Resource>,
    label: &str,
    name: &str,
) -> Result<Resource, InvalidRecord> {
    if !label.trim().is_empty() {
        return Err(InvalidRecord(format!(
            "the node label {label:?} is asked for, but Heddle has no node labels; ask without it"
        )));
    }
    let wire = super::present(wire, name)?;
    let is_extra = |entry: &&proto::ResourceInformation| {
        entry.value() > 0 && !matches!(entry.key.as_str(), "memory-mb" | "vcores")
    };
    if let Some(extra) = wire.resource_value_map.iter().find(is_extra) {
        return Err(InvalidRecord(format!(
            "the resource {:?} is asked for, but Heddle schedules only memory and vcores; ask without it",
            extra.key
        )));
    }
    wire.try_into()
}
