//! Making a set: from nothing, from other sets, or from a stretch of one.

use windrow_kernels::TimeUnit;

use super::{SeriesSet, SeriesSetBuilder};
use crate::error::Result;

impl SeriesSet {
    /// Starts a set whose timestamps count in `unit`.
    pub fn builder(unit: TimeUnit) -> SeriesSetBuilder {
        SeriesSetBuilder::new(unit)
    }

    /// The union of `sets`, in the finest of their units. Series with equal labels become one.
    pub fn merge(sets: &[Self]) -> Result<Self> {
        if let [only] = sets {
            return Ok(only.clone());
        }
        let mut builder = Self::builder(sets.iter().map(Self::unit).max().unwrap_or_default());
        sets.iter().try_for_each(|set| builder.append(set))?;
        builder.build()
    }

    /// A copy of the samples with `after < t ≤ until`.
    pub(crate) fn between(&self, after: i64, until: i64) -> Result<Self> {
        let mut builder = Self::builder(self.unit());
        for series in
            self.select(0..self.len(), &[], &(after..=until)).into_iter().map(|series| series as usize)
        {
            let id = builder.sorted_series(self.0.labels.row(series).iter());
            self.runs(series)
                .map(|run| run.between(after, until))
                .try_for_each(|run| builder.extend(id, run.timestamps(), run.values()))?;
        }
        builder.build()
    }
}
