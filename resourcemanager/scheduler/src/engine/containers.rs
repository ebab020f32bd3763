//! The containers of one attempt, by number.
//!
//! There may be millions in all, far more than any cache holds. They are numbered in sequence and end
//! roughly in order, so most sit side by side in a window that slides along the numbers.

use std::collections::{BTreeMap, VecDeque};

use heddle_common::cache::prefetch_whole;
use heddle_yarn::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Container {
    pub node: u32,
    pub is_master: bool,
    size: [u32; 2],
}

impl Container {
    /// `size` is at most [`Resource::MAX`].
    pub fn new(node: usize, size: Resource, is_master: bool) -> Self {
        Self { node: node as u32, is_master, size: [size.memory_mb as u32, size.vcores as u32] }
    }

    pub fn size(&self) -> Resource {
        Resource::new(self.size[0].into(), self.size[1].into())
    }

    /// Nothing, unless it is a master.
    pub fn master_size(&self) -> Resource {
        if self.is_master { self.size() } else { Resource::default() }
    }
}

#[derive(Default)]
pub struct Containers {
    /// The number of the window's first slot.
    first: i64,
    window: VecDeque<Option<Container>>,
    /// Those that the window has left behind.
    stragglers: BTreeMap<i64, Container>,
    count: usize,
}

impl Containers {
    pub fn count(&self) -> usize {
        self.count
    }

    /// Asks for both ends of the window, where containers come and go.
    pub fn prefetch(&self) {
        self.window.front().into_iter().chain(self.window.back()).for_each(prefetch_whole);
    }

    pub fn contains(&self, id: i64) -> bool {
        self.slot(id).is_some_and(|at| self.window[at].is_some()) || self.stragglers.contains_key(&id)
    }

    /// `id` must not be here yet.
    pub fn insert(&mut self, id: i64, container: Container) {
        self.count += 1;
        if container.is_master {
            self.stragglers.insert(id, container);
            return;
        }
        if id != self.first.wrapping_add(self.window.len() as i64) {
            self.slide_while(|_| true);
            self.first = id;
        }
        self.window.push_back(Some(container));
    }

    pub fn remove(&mut self, id: i64) -> Option<Container> {
        let container =
            self.slot(id).and_then(|at| self.window[at].take()).or_else(|| self.stragglers.remove(&id))?;
        self.count -= 1;
        // The window stays at least a quarter full.
        self.slide_while(|all| {
            all.window[0].is_none() || all.window.len() > 4 * (all.count - all.stragglers.len())
        });
        Some(container)
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, Container)> {
        let numbered =
            |(at, slot): (usize, &Option<Container>)| Some((self.first.wrapping_add(at as i64), (*slot)?));
        let stragglers = self.stragglers.iter().map(|(&id, &container)| (id, container));
        stragglers.chain(self.window.iter().enumerate().filter_map(numbered))
    }

    fn slot(&self, id: i64) -> Option<usize> {
        usize::try_from(id.wrapping_sub(self.first)).ok().filter(|&at| at < self.window.len())
    }

    fn slide_while(&mut self, should_slide: impl Fn(&Self) -> bool) {
        while !self.window.is_empty() && should_slide(self) {
            if let Some(Some(container)) = self.window.pop_front() {
                self.stragglers.insert(self.first, container);
            }
            self.first = self.first.wrapping_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_match_a_plain_map() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut containers, mut plain, mut next) = (Containers::default(), BTreeMap::new(), 0);
            for step in 0..300 {
                let any = random.i64(-2..next + 2);
                assert_eq!(containers.contains(any), plain.contains_key(&any));
                let id = if random.u8(..20) == 0 { any } else { next };
                if random.u8(..3) > 0 {
                    assert_eq!(containers.remove(any), plain.remove(&any), "seed {seed}");
                } else if !containers.contains(id) {
                    let container = Container::new(step, Resource::new(1, 1), random.u8(..30) == 0);
                    containers.insert(id, container);
                    plain.insert(id, container);
                    next = next.max(id + 1);
                }
                assert_eq!(
                    (containers.count(), &BTreeMap::from_iter(containers.iter())),
                    (plain.len(), &plain)
                );
                assert!(containers.window.len() <= 4 * plain.len());
            }
        }
    }
}
