//! What the operators between two vectors share: keys, and the labels of a result.

use windrow_kernels::Dialect;

use crate::error::Error;
use crate::labels::{LabelIndex, LabelTable, Labels, METRIC_NAME, Members, goes_with_name};
use crate::plan::{Binary, Matching};
use crate::series::{Matrix, Presence, Span};

/// The rows of two sides, by their matching key.
pub(super) struct Keys {
    pub(super) labels: LabelIndex,
    /// The key of each row of either side.
    pub(super) of: [Vec<u32>; 2],
    pub(super) members: [Members; 2],
}

impl Keys {
    pub(super) fn new(sides: [&Matrix; 2], is_key: impl Fn(&str) -> bool + Copy) -> Self {
        let mut labels = LabelIndex::default();
        let of = sides.map(|side| labels.intern_rows(&side.labels, is_key));
        let members = [0, 1].map(|side| Members::new(&of[side], labels.len()));
        Self { labels, of, members }
    }

    /// The rows of the second side that have the key of `row` of the first.
    pub(super) fn partners(&self, row: usize) -> &[u32] {
        self.members[1].of(self.of[0][row] as usize)
    }
}

/// Where the labels of a result come from: its series on the *many* side, or that series' partner.
#[derive(Clone, Copy)]
pub(in crate::exec) struct ResultLabels<'a> {
    pub(in crate::exec) dialect: Dialect,
    pub(in crate::exec) binary: &'a Binary,
}

impl<'a> ResultLabels<'a> {
    /// Whether a result has this label of its series on the many side.
    pub(in crate::exec) fn keeps(self, name: &str) -> bool {
        self.starts_with(name) && self.binary.matching.include.iter().all(|included| included != name)
    }

    /// Whether a result has this label of its series on the many side, before any is taken from the partner.
    pub(super) fn starts_with(self, name: &str) -> bool {
        let Self { dialect, binary } = self;
        let Matching { key, many: grouped, .. } = &binary.matching;
        match (name, key) {
            _ if goes_with_name(dialect, name) && !binary.keeps_name() => false,
            (METRIC_NAME, Some(crate::Grouping::By(_))) if binary.keep_name => true,
            (METRIC_NAME, Some(crate::Grouping::Without(ignored))) => {
                grouped.is_some() || ignored.iter().all(|ignored| ignored != name)
            }
            (_, Some(key)) => grouped.is_some() || key.keeps(name),
            (_, None) => true,
        }
    }

    /// The labels that it takes from the partner.
    pub(in crate::exec) fn included(self) -> impl Iterator<Item = &'a str> {
        let Self { dialect, binary } = self;
        let drops_name = binary.returns_bool && dialect == Dialect::PromQl;
        let names = binary.matching.include.iter().map(String::as_str);
        names.filter(move |name| !(drops_name && goes_with_name(dialect, name)))
    }

    /// The labels of many results, each from a row of either table.
    pub(in crate::exec) fn of_pairs(
        self,
        [many, one]: [&LabelTable; 2],
        [many_rows, one_rows]: [&[u32]; 2],
    ) -> LabelTable {
        let mut labels = many.take(many_rows, |name| self.keeps(name));
        for name in self.included() {
            labels.copy_label(name, one, one_rows);
        }
        labels
    }
}

/// Whether two `sets` of points share a point that is `checked`. A set is its span, and its words by their
/// numbers.
pub(in crate::exec) fn overlap<W: Fn(usize) -> u64>(
    sets: impl ExactSizeIterator<Item = (Span, W)> + Clone,
    checked: impl Fn(usize) -> u64,
) -> bool {
    if sets.len() < 2 {
        return false;
    }
    let mut seen = Presence::from_fn(Span::around(sets.clone().map(|(span, _)| span)), |_| 0);
    sets.into_iter().any(|(span, words)| seen.add(span, words, &checked))
}

pub(in crate::exec) fn mismatch(reason: &'static str, labels: Labels<'_>) -> Error {
    Error::Matching { reason, labels: labels.to_string() }
}
