//! The built-in pane states. A state is `N` numbers, and each lane holds one state.
//!
//! So `[V; N]` is one state per lane, with a vector for each of its numbers. The types here hold no state
//! themselves: they implement [`StateRules`], the rules for one, and their comments list its numbers.

mod extreme;
mod moments;
mod pairs;
mod product;
mod rules;
mod sum;
mod top;

pub(crate) use extreme::{Extreme, Greatest, Least, Side, Spread, TimedExtreme};
pub(crate) use moments::{Line, Variance};
pub(crate) use pairs::{
    ChangeCount, ChangeCountWithoutNan, Fall, GapUpTo, Integral, PairTerm, Pairs, ResetCount, Rise,
    ValueBeforeReset,
};
pub(crate) use product::Product;
pub(crate) use rules::StateRules;
pub(crate) use sum::{Comparison, Count, Matching, Mean, Square, Sum, SumAndSpread, Term, Value, two_sum};
pub(crate) use top::Top;
