//! The order in which the series of an input come. It decides the last bits of a sum.

use crate::error::Result;
use crate::labels::{LabelTable, METRIC_NAME};
use crate::series::SeriesSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    /// As the input has them.
    Given,
    /// By their labels, as a block has them.
    Labels,
    /// By their metric names and then their labels. That differs only where a label starts with a capital.
    Names,
}

impl Order {
    /// Sorts `rows` of `labels`, which are in the given order.
    pub(crate) fn sort(self, labels: &LabelTable, rows: &mut [u32]) {
        let labels_of = |&row: &u32| labels.row(row as usize);
        if self != Self::Given {
            rows.sort_by(|a, b| labels_of(a).iter().cmp(labels_of(b).iter()));
        }
        if self == Self::Names {
            rows.sort_by_key(|row| labels_of(row).get(METRIC_NAME));
        }
    }

    /// `set` in this order. Its samples are not copied.
    pub(crate) fn arrange(self, set: SeriesSet) -> Result<SeriesSet> {
        let mut rows = set.label_table().all_rows();
        self.sort(set.label_table(), &mut rows);
        if rows.is_sorted() {
            return Ok(set);
        }
        let mut builder = SeriesSet::builder(set.unit());
        for row in rows {
            builder.sorted_series(set.label_table().row(row as usize).iter());
        }
        builder.append(&set)?;
        builder.build()
    }
}
