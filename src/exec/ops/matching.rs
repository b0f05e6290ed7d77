//! What the operators between two vectors share: keys, and the labels of a result.

use windrow_kernels::Dialect;

use crate::labels::{Groups, LabelIndex, Labels, METRIC_NAME, Members, goes_with_name};
use crate::plan::{Binary, Matching};
use crate::series::Matrix;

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
        let of = sides.map(|side| {
            // Codes find the distinct keys; only those are compared as strings with the other side.
            let groups = Groups::of(&side.labels, &side.labels.all_rows(), is_key);
            let keys = side.labels.take(&groups.first_rows, is_key);
            let numbers: Vec<u32> = (0..keys.len()).map(|key| labels.intern(keys.row(key).iter())).collect();
            groups.group_of.iter().map(|&group| numbers[group as usize]).collect::<Vec<_>>()
        });
        let members = [0, 1].map(|side| Members::new(&of[side], labels.len()));
        Self { labels, of, members }
    }

    /// The rows of the second side that have the key of `row` of the first.
    pub(super) fn partners(&self, row: usize) -> &[u32] {
        self.members[1].of(self.of[0][row] as usize)
    }
}

/// The sorted labels of a result, from those of the `many` side's series and its partner.
pub(super) fn result_labels<'a>(
    dialect: Dialect,
    binary: &'a Binary,
    many: Labels<'a>,
    one: Labels<'a>,
) -> Vec<(&'a str, &'a str)> {
    let Matching { key, many: grouped, include, .. } = &binary.matching;
    let is_kept = |name: &str| match (name, key) {
        _ if include.iter().any(|included| included == name) => false,
        _ if goes_with_name(dialect, name) && !binary.filters() && !binary.keep_name => false,
        (METRIC_NAME, Some(crate::Grouping::By(_))) if binary.keep_name => true,
        (METRIC_NAME, Some(crate::Grouping::Without(ignored))) => {
            grouped.is_some() || ignored.iter().all(|ignored| ignored != name)
        }
        (_, Some(key)) => grouped.is_some() || key.keeps(name),
        (_, None) => true,
    };
    let included = include
        .iter()
        .filter(|&name| !goes_with_name(dialect, name) || !binary.returns_bool || dialect != Dialect::PromQl);
    let included = included.map(|name| (name.as_str(), one.get(name))).filter(|(_, value)| !value.is_empty());
    let mut labels: Vec<_> = many.iter().filter(|(name, _)| is_kept(name)).chain(included).collect();
    labels.sort_unstable();
    labels.dedup();
    labels
}
