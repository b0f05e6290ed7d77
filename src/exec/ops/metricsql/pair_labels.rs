//! The keys by which an operator pairs series, and the labels of each result.

use std::borrow::Cow;

use windrow_kernels::Dialect;

use crate::error::Error;
use crate::exec::ops::matching::{Keys, ResultLabels, mismatch};
use crate::labels::{Grouping, Labels, METRIC_NAME};
use crate::plan::{Binary, Side};
use crate::series::Matrix;

/// The labels of one result, sorted.
pub(super) type PairLabels<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// The position of the *many* side in the arrays of [`MatchedSides`]. It is the left side, except under
/// `group_right`.
pub(super) const MANY: usize = 0;

/// The position of the *one* side.
pub(super) const ONE: usize = 1;

/// The two sides of an operator with their rows by key, in the order [`MANY`], [`ONE`].
pub(super) struct MatchedSides<'a> {
    pub(super) binary: &'a Binary,
    pub(super) matrices: [&'a Matrix; 2],
    pub(super) keys: Keys,
}

impl<'a> MatchedSides<'a> {
    pub(super) fn new(binary: &'a Binary, operands: [&'a Matrix; 2]) -> Self {
        let matching = &binary.matching;
        let matrices = swap_if_group_right(binary, operands);
        let name_is_key = binary.keep_name && !matches!(matching.key, Some(Grouping::By(_)));
        let keys = Keys::new(matrices, |name| matching.is_key(name) || (name == METRIC_NAME && name_is_key));
        Self { binary, matrices, keys }
    }

    /// Whether each side has a fill, and so an empty series for a key that only the other side has.
    pub(super) fn have_fills(&self) -> [bool; 2] {
        let matching = &self.binary.matching;
        swap_if_group_right(self.binary, [matching.fill_left.is_some(), matching.fill_right.is_some()])
    }

    /// The labels of the result of two `rows` with this `key`. A series that is filled in has just the key's
    /// labels.
    pub(super) fn labels(&self, key: usize, rows: [Option<u32>; 2]) -> PairLabels<'_> {
        let [many, one] = [MANY, ONE].map(|side| match rows[side] {
            Some(row) => self.matrices[side].labels.row(row as usize),
            None => self.keys.labels.table().row(key),
        });
        let rules = ResultLabels { dialect: Dialect::MetricsQl, binary: self.binary };
        let mut labels: PairLabels<'_> = many
            .iter()
            .filter(|(name, _)| rules.starts_with(name))
            .map(|(name, value)| (name.into(), value))
            .collect();
        self.include(&mut labels, one);
        labels
    }

    /// Copies what `group_left` or `group_right` names from the `one` side.
    fn include<'s>(&'s self, labels: &mut PairLabels<'s>, one: Labels<'s>) {
        let matching = &self.binary.matching;
        let is_on = |name: &str| matches!(&matching.key, Some(key @ Grouping::By(_)) if key.keeps(name));
        let all = one.iter().filter(|&(name, _)| matching.include_all && name != METRIC_NAME);
        let listed = matching.include.iter().map(|name| (name.as_str(), one.get(name)));
        for (name, value) in all.chain(listed).filter(|&(name, _)| !is_on(name)) {
            // A label that the one side lacks is removed under its own name.
            let is_prefixed = !matching.prefix.is_empty() && name != METRIC_NAME && !value.is_empty();
            let name: Cow<'_, str> =
                if is_prefixed { format!("{}{name}", matching.prefix).into() } else { name.into() };
            match labels.binary_search_by(|(known, _)| known.cmp(&name)) {
                Ok(position) if value.is_empty() => {
                    labels.remove(position);
                }
                Ok(position) => labels[position] = (name, value),
                Err(_) if value.is_empty() => {}
                Err(position) => labels.insert(position, (name, value)),
            }
        }
    }

    /// The refusal of a `row` of a `side` that shares its key with another.
    pub(super) fn duplicate_match(&self, side: usize, row: u32) -> Error {
        mismatch(
            "a side that must have one series per match has several",
            self.matrices[side].labels.row(row as usize),
        )
    }
}

/// Turns left and right into the many side and the one side, and back.
pub(super) fn swap_if_group_right<T>(binary: &Binary, [first, second]: [T; 2]) -> [T; 2] {
    if binary.matching.many == Some(Side::Right) { [second, first] } else { [first, second] }
}
