//! Making a set: from nothing, from other sets, or from a part of one.

use windrow_kernels::TimeUnit;

use super::{SeriesSet, SeriesSetBuilder};
use crate::error::Result;

impl SeriesSet {
    /// Starts a set whose timestamps count in `unit`.
    pub fn builder(unit: TimeUnit) -> SeriesSetBuilder {
        SeriesSetBuilder::new(unit)
    }

    /// The union of `sets`, in the finest of their units. Series with equal labels become one.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`](crate::Error::Kernel) if a timestamp overflows in the finest unit, or a series has
    /// too many samples.
    pub fn merge(sets: &[Self]) -> Result<Self> {
        if let [only] = sets {
            return Ok(only.clone());
        }
        let mut builder = Self::builder(sets.iter().map(Self::unit).max().unwrap_or_default());
        for set in sets {
            builder.append(set)?;
        }
        builder.build()
    }

    /// A copy of the samples with `after < t ≤ until`.
    #[cfg(feature = "backfill")]
    pub(crate) fn between(&self, after: i64, until: i64) -> Result<Self> {
        self.rows_between(&self.select(0..self.len(), &[], &(after..=until)), after, until)
    }

    /// The set with one sample per series and time.
    #[cfg(feature = "io")]
    pub(crate) fn deduplicated(&self, duplicates: super::Duplicates) -> Result<Self> {
        use windrow_kernels::mixed::MixedBuffer;

        if !(0..self.len()).flat_map(|series| self.mixed_runs(series)).any(|run| run.has_duplicates()) {
            return Ok(self.clone());
        }
        let mut builder = Self::builder(self.unit());
        let mut floats = super::SampleCopy::default();
        let mut mixed = MixedBuffer::new();
        for series in 0..self.len() {
            let labels = self.content().labels.row(series);
            let conflict = |time| super::conflict_error(labels, time, self.unit());
            let id = builder.sorted_series(labels.iter());
            if let Some(samples) = self.mixed(series) {
                builder
                    .extend_mixed(id, duplicates.deduplicate_mixed(samples, &mut mixed).map_err(conflict)?)?;
                continue;
            }
            floats.clear();
            for run in self.runs(series) {
                duplicates.append(&run, &mut floats).map_err(conflict)?;
            }
            builder.extend(id, &floats.timestamps, &floats.values)?;
        }
        builder.build()
    }

    /// A copy of the samples of `rows` with `after < t ≤ until`.
    pub(crate) fn rows_between(&self, rows: &[u32], after: i64, until: i64) -> Result<Self> {
        let mut builder = Self::builder(self.unit());
        for series in rows.iter().map(|&row| row as usize) {
            if self.last_timestamp(series) <= after {
                continue;
            }
            let id = builder.sorted_series(self.content().labels.row(series).iter());
            for run in self.mixed_runs(series) {
                builder.extend_mixed(id, run.between(after, until))?;
            }
        }
        builder.build()
    }
}
