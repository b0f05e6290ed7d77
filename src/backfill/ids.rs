//! The positions of rules, producers and stages, as types that cannot be mixed up.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A position in an [`IdVec`].
pub(super) trait TypedId: Copy {
    fn from_position(position: usize) -> Self;

    fn position(self) -> usize;
}

macro_rules! typed_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) struct $name(usize);

        impl TypedId for $name {
            fn from_position(position: usize) -> Self {
                Self(position)
            }

            fn position(self) -> usize {
                self.0
            }
        }
    };
}

typed_id! {
    /// A rule, in the order of the files. Its expression is the query at this position in the rules' plan.
    RuleId
}

typed_id! {
    /// A producer of a [program](super::program).
    ProducerId
}

typed_id! {
    /// A stage of a [program](super::program), in the order of evaluation.
    StageId
}

impl From<RuleId> for ProducerId {
    /// The first producers are the rules, in the same order.
    fn from(rule: RuleId) -> Self {
        Self::from_position(rule.position())
    }
}

/// A vector that only ids of the type `I` can index.
#[derive(Clone)]
pub(super) struct IdVec<I, T> {
    items: Vec<T>,
    id_type: PhantomData<I>,
}

impl<I: TypedId, T> IdVec<I, T> {
    pub(super) fn new() -> Self {
        Self { items: Vec::new(), id_type: PhantomData }
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::from_position(self.items.len() - 1)
    }

    pub(super) fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::from_position)
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, T> {
        self.items.iter()
    }

    pub(super) fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.items.iter_mut()
    }

    /// Each item with its id.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(position, item)| (I::from_position(position), item))
    }

    /// A vector with the same ids, and an item made from each of this one's.
    pub(super) fn map<'a, U>(&'a self, convert: impl FnMut(&'a T) -> U) -> IdVec<I, U> {
        self.items.iter().map(convert).collect()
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
