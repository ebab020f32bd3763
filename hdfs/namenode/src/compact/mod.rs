//! Containers that keep a file at about a hundred bytes of memory, with no allocation of its own.

mod slab;
mod small_list;

pub use slab::{Slab, Slot};
pub use small_list::SmallList;
