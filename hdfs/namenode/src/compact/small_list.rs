use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A list that holds up to `N` items in place. With a one-byte length and a thin pointer it is a
/// word smaller than the general-purpose kind.
#[derive(Debug)]
pub enum SmallList<T, const N: usize> {
    Inline(u8, [T; N]),
    #[allow(clippy::box_collection, reason = "a thin pointer is the point")]
    Spilled(Box<Vec<T>>),
}

impl<T: Copy + Default, const N: usize> SmallList<T, N> {
    pub fn push(&mut self, item: T) {
        match self {
            Self::Inline(len, items) if usize::from(*len) < N => {
                items[usize::from(*len)] = item;
                *len += 1;
            }
            Self::Inline(_, items) => *self = Self::Spilled(Box::new([&items[..], &[item]].concat())),
            Self::Spilled(items) => items.push(item),
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        match self {
            Self::Inline(len, items) => {
                *len = len.checked_sub(1)?;
                Some(items[usize::from(*len)])
            }
            Self::Spilled(items) => items.pop(),
        }
    }
}

impl<T: Copy + Default, const N: usize> Default for SmallList<T, N> {
    fn default() -> Self {
        Self::Inline(0, [T::default(); N])
    }
}

impl<T: Copy + Default, const N: usize> FromIterator<T> for SmallList<T, N> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T, const N: usize> Deref for SmallList<T, N> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Inline(len, items) => &items[..usize::from(*len)],
            Self::Spilled(items) => items,
        }
    }
}

impl<T: Serialize, const N: usize> Serialize for SmallList<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.deref().serialize(serializer)
    }
}

impl<'de, T: Copy + Default + Deserialize<'de>, const N: usize> Deserialize<'de> for SmallList<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}
