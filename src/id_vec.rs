//! Vectors whose positions have a type of their own, so that one kind cannot be mixed up with another.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A position in an [`IdVec`].
pub(crate) trait TypedId: Copy {
    fn from_position(position: usize) -> Self;

    fn position(self) -> usize;
}

/// Defines a newtype of `usize` that is a [`TypedId`].
macro_rules! typed_id {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$attribute])*
        $visibility struct $name(usize);

        impl $crate::id_vec::TypedId for $name {
            fn from_position(position: usize) -> Self {
                Self(position)
            }

            fn position(self) -> usize {
                self.0
            }
        }
    };
}
pub(crate) use typed_id;

/// A vector that only ids of the type `I` can index.
#[derive(Clone)]
pub(crate) struct IdVec<I, T> {
    items: Vec<T>,
    id_type: PhantomData<I>,
}

impl<I: TypedId, T> IdVec<I, T> {
    pub(crate) fn new() -> Self {
        Self { items: Vec::new(), id_type: PhantomData }
    }

    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), id_type: PhantomData }
    }

    /// `len` copies of `item`.
    pub(crate) fn filled(item: T, len: usize) -> Self
    where
        T: Clone,
    {
        Self { items: vec![item; len], id_type: PhantomData }
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    #[cfg(feature = "backfill")]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn get(&self, id: I) -> Option<&T> {
        self.items.get(id.position())
    }

    /// The id that the next item will get.
    pub(crate) fn next_id(&self) -> I {
        I::from_position(self.items.len())
    }

    pub(crate) fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.items.push(item);
        id
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::from_position)
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, T> {
        self.items.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.items.iter_mut()
    }

    /// Each item with its id.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(position, item)| (I::from_position(position), item))
    }

    /// A vector with the same ids, and an item made from each of this one's.
    pub(crate) fn map<'a, U>(&'a self, convert: impl FnMut(&'a T) -> U) -> IdVec<I, U> {
        self.items.iter().map(convert).collect()
    }
}

impl<I, T: fmt::Debug> fmt::Debug for IdVec<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

impl<I, T> IntoIterator for IdVec<I, T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.into_iter()
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self { items: items.into_iter().collect(), id_type: PhantomData }
    }
}

impl<I: TypedId, T> Index<I> for IdVec<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.items[id.position()]
    }
}

impl<I: TypedId, T> IndexMut<I> for IdVec<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.position()]
    }
}
