//! What one attempt still wants.

use std::collections::{BTreeMap, BTreeSet};

use heddle_yarn::{AllocateRequest, Resource, ResourceRequest};

use super::locality::{Choice, Preferences, Round, Search};
use super::pool::{Node, Pool};
use crate::amount::Arithmetic;
use crate::{Refusal, Shape, Usage};

const MAX_ASKS: usize = 100_000;
const MAX_PLACES: usize = 1_000_000;
const MAX_BLACKLIST: usize = 100_000;

/// The outstanding containers of one shape.
#[derive(Default)]
pub struct Ask {
    pub total: u32,
    /// How many of them have a reservation.
    pub reserved: u32,
    pub preferences: Option<Box<Preferences>>,
}

impl Ask {
    /// Whether some of its containers have yet to win their turn.
    pub fn is_open(&self) -> bool {
        self.total > self.reserved
    }

    pub fn choose(&mut self, search: &Search, round: &mut Round) -> Choice {
        match &mut self.preferences {
            Some(preferences) => preferences.choose(self.total, search, round),
            None => search.at(None).map_or(Choice::NoRoom, Choice::Node),
        }
    }

    pub fn permits(&self, node: &Node, pool: &Pool) -> bool {
        self.preferences.as_ref().is_none_or(|preferences| preferences.permits(node, pool))
    }

    fn place_count(&self) -> usize {
        self.preferences.as_ref().map_or(0, |preferences| preferences.place_count())
    }
}

#[derive(Default)]
pub struct Demand {
    /// Only asks that want or reserve a container. Their counts are changed through `change`.
    pub asks: BTreeMap<Shape, Ask>,
    pub blacklist: BTreeSet<String>,
    /// The pending and reserved parts.
    pub usage: Usage,
    /// How many open asks there are of each size.
    open_sizes: Vec<(Resource, u32)>,
    smallest: Option<Resource>,
    places: usize,
}

impl Demand {
    /// No open ask needs less memory, and none fewer vcores.
    pub fn smallest(&self) -> Option<Resource> {
        self.smallest
    }

    pub fn change(&mut self, shape: Shape, change: impl FnOnce(&mut Ask)) {
        let ask = self.asks.entry(shape).or_default();
        let (was_open, before) = (ask.is_open(), usage_of(ask, shape.resource));
        self.places -= ask.place_count();
        change(ask);
        self.usage.replace(&before, &usage_of(ask, shape.resource));
        let is_open = ask.is_open();
        if ask.total == 0 && ask.reserved == 0 {
            self.asks.remove(&shape);
        } else {
            self.places += ask.place_count();
        }
        if is_open != was_open {
            match (self.open_sizes.iter().position(|(size, _)| *size == shape.resource), is_open) {
                (None, _) => self.open_sizes.push((shape.resource, 1)),
                (Some(at), true) => self.open_sizes[at].1 += 1,
                (Some(at), false) if self.open_sizes[at].1 > 1 => self.open_sizes[at].1 -= 1,
                (Some(at), false) => drop(self.open_sizes.swap_remove(at)),
            }
            self.smallest = self.open_sizes.iter().map(|(size, _)| *size).reduce(Resource::at_most);
        }
    }

    /// Refuses a request that might take the attempt past a limit on the scheduler's memory.
    pub fn check_growth(&self, request: &AllocateRequest) -> Result<(), Refusal> {
        let wanted = || request.asks.iter().filter(|entry| entry.containers > 0);
        let totals = wanted().filter(|entry| is_total(entry)).count();
        let counts = [
            ("different asks", self.asks.len(), totals, MAX_ASKS),
            ("preferred hosts and racks", self.places, wanted().count() - totals, MAX_PLACES),
            (
                "blacklisted hosts and racks",
                self.blacklist.len(),
                request.blacklist_additions.len(),
                MAX_BLACKLIST,
            ),
        ];
        match counts.into_iter().find(|&(_, present, added, limit)| added > 0 && present.max(added) > limit) {
            Some((what, .., limit)) => Err(Refusal::TooManyAsks { what, limit }),
            None => Ok(()),
        }
    }

    pub fn update_blacklist(&mut self, request: &AllocateRequest) {
        self.blacklist.extend(request.blacklist_additions.iter().cloned());
        for place in &request.blacklist_removals {
            self.blacklist.remove(place);
        }
    }

    pub fn update_asks(
        &mut self,
        entries: &[ResourceRequest],
        round_up: impl Fn(Resource) -> Resource,
        pool: &Pool,
    ) {
        let shape_of = |entry: &ResourceRequest| Shape {
            priority: entry.priority,
            request_id: entry.request_id,
            resource: round_up(entry.capability),
        };
        for entry in entries.iter().filter(|entry| is_total(entry)) {
            self.change(shape_of(entry), |ask| {
                ask.total = entry.containers;
                if !entry.relax_locality || ask.preferences.is_some() {
                    ask.preferences.get_or_insert_default().is_strict = !entry.relax_locality;
                }
            });
        }
        for entry in entries.iter().filter(|entry| !is_total(entry)) {
            self.change(shape_of(entry), |ask| {
                ask.preferences.get_or_insert_default().set_place(entry, pool)
            });
        }
    }

    pub fn count_grant(&mut self, shape: Shape, node: &Node, pool: &Pool) {
        self.change(shape, |ask| {
            ask.total -= 1;
            if let Some(preferences) = &mut ask.preferences {
                preferences.count_grant(node, pool);
            }
        });
    }
}

fn is_total(entry: &ResourceRequest) -> bool {
    entry.place == ResourceRequest::ANYWHERE
}

fn usage_of(ask: &Ask, size: Resource) -> Usage {
    let times = |count: u32| Resource::new(size.memory_mb * u64::from(count), size.vcores * u64::from(count));
    Usage {
        pending: times(ask.total),
        pending_containers: ask.total.into(),
        reserved: times(ask.reserved),
        reserved_containers: ask.reserved.into(),
        ..Usage::default()
    }
}

impl Usage {
    /// Swaps one term of a sum for another. Masters may ask for any amount, so the sum wraps; it is right
    /// again once their asks are gone.
    pub(crate) fn replace(&mut self, old: &Self, new: &Self) {
        let count = |sum: &mut u64, old: u64, new: u64| *sum = sum.wrapping_sub(old).wrapping_add(new);
        let amount = |sum: &mut Resource, old: Resource, new: Resource| {
            count(&mut sum.memory_mb, old.memory_mb, new.memory_mb);
            count(&mut sum.vcores, old.vcores, new.vcores);
        };
        amount(&mut self.allocated, old.allocated, new.allocated);
        amount(&mut self.pending, old.pending, new.pending);
        amount(&mut self.reserved, old.reserved, new.reserved);
        count(&mut self.allocated_containers, old.allocated_containers, new.allocated_containers);
        count(&mut self.pending_containers, old.pending_containers, new.pending_containers);
        count(&mut self.reserved_containers, old.reserved_containers, new.reserved_containers);
    }

    /// What counts towards shares and limits. A reservation is a turn already taken.
    pub(crate) fn held(&self) -> Resource {
        self.allocated.plus(self.reserved)
    }

    /// What it would hold if it had all it wants.
    pub(crate) fn demand(&self) -> Resource {
        self.allocated.plus(self.pending)
    }
}
