//! The values of one group, streamed from the merge.

use std::marker::PhantomData;

use super::datum::decoded;
use super::job::group_of;
use crate::Job;
use crate::sort::merge::Merge;

/// An iterator over the values of one group. They are streamed, so a group may be of any size.
pub struct Values<'a, J> {
    merge: Merge<'a>,
    group: &'a [u8],
    key: &'a [u8],
    /// The group's first value has not been taken, so there is no need to compare its key.
    at_first: bool,
    taken: u64,
    job: PhantomData<fn() -> J>,
}

impl<'a, J: Job> Values<'a, J> {
    pub(crate) fn new(merge: Merge<'a>) -> Self {
        Self { merge, group: &[], key: &[], at_first: false, taken: 0, job: PhantomData }
    }

    /// The whole key of the value last taken. It varies within a group under [`Job::GROUP_FIELDS`].
    #[inline]
    pub fn key(&self) -> J::Key<'a> {
        decoded(self.key)
    }

    /// Starts the next group, once the current one is used up.
    #[inline]
    pub(crate) fn start_group(&mut self) -> bool {
        let Some(key) = self.merge.peek_key() else { return false };
        (self.key, self.group, self.at_first) = (key, group_of::<J>(key), true);
        true
    }

    /// Skips the values that the reducer left.
    #[inline]
    pub(crate) fn finish_group(&mut self) {
        while self.next_encoded().is_some() {}
    }

    pub(crate) fn taken(&self) -> u64 {
        self.taken
    }

    pub(crate) fn progress(&self) -> f32 {
        self.merge.progress()
    }

    #[inline]
    fn next_encoded(&mut self) -> Option<&'a [u8]> {
        let key = self.merge.peek_key()?;
        if !std::mem::take(&mut self.at_first) && group_of::<J>(key) != self.group {
            return None;
        }
        self.key = key;
        self.taken += 1;
        self.merge.next().map(|pair| pair.value)
    }
}

impl<'a, J: Job> Iterator for Values<'a, J> {
    type Item = J::Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<J::Value<'a>> {
        self.next_encoded().map(decoded)
    }
}
