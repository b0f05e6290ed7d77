//! The samples of one series, from its runs.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::common::Result;
use windrow::host::{sort_mixed_rows, sort_rows};
use windrow::kernels::Facts;
use windrow::kernels::histogram::{HistogramBuf, Value};
use windrow::kernels::mixed::MixedSample;
use windrow::{SeriesId, SeriesSetBuilder};

use super::columns::{Layout, SampleColumns};
use super::runs::Run;
use crate::error::{false_declaration, from_windrow};

/// All rows that have one key.
pub(crate) struct Series {
    pub(crate) key: Box<[u8]>,
    /// Those of one partition follow each other, in their order.
    pub(super) runs: Vec<Run>,
}

/// Room for the floats of a series that cannot be read in place.
#[derive(Default)]
pub(crate) struct Floats {
    timestamps: Vec<i64>,
    values: Vec<f64>,
}

impl Series {
    pub(crate) fn row_count(&self) -> usize {
        self.runs.iter().map(|run| run.rows.len()).sum()
    }

    /// Its floats at `times`, in place or else in `copy`. Unless their facts come with them, they may be out
    /// of order.
    pub(crate) fn floats<'a>(
        &'a mut self,
        layout: &Layout,
        times: &RangeInclusive<i64>,
        copy: &'a mut Floats,
    ) -> Result<(&'a [i64], &'a [f64], Option<Facts>)> {
        copy.timestamps.clear();
        copy.values.clear();
        let facts = self.arrange(layout, times)?;
        match (facts, &self.runs[..]) {
            (None, _) => self.copy_floats(times, copy),
            (Some(_), [run]) => return Ok((run.timestamps(), run.values(), facts)),
            (Some(_), runs) => {
                for run in runs {
                    copy.timestamps.extend_from_slice(run.timestamps());
                    copy.values.extend_from_slice(run.values());
                }
            }
        }
        Ok((&copy.timestamps, &copy.values, facts))
    }

    /// Adds its samples at `times` to the series `id`, without copying those that are in order.
    /// `describe` names the series in an error.
    pub(crate) fn add_to(
        mut self,
        builder: &mut SeriesSetBuilder,
        id: SeriesId,
        layout: &Layout,
        times: &RangeInclusive<i64>,
        describe: impl Fn() -> String,
    ) -> Result<()> {
        /// Sharing a run costs about as much as copying this many samples.
        const LEAST_SHARED: usize = 16;

        if let Some(facts) = self.arrange(layout, times)? {
            builder.vouch_for(id, self.row_count(), facts).map_err(from_windrow)?;
            for run in self.runs {
                if run.rows.len() < LEAST_SHARED {
                    builder.extend(id, run.timestamps(), run.values()).map_err(from_windrow)?;
                    continue;
                }
                let rows = run.rows();
                let timestamps = run.columns.timestamps.values().clone();
                let columns = builder.columns(timestamps, Values(run.columns)).map_err(from_windrow)?;
                builder.share(id, columns, rows).map_err(from_windrow)?;
            }
        } else if self.runs.iter().any(|run| run.columns.is_mixed()) {
            let samples = self.copy_mixed(times, describe)?;
            let sorted = sort_mixed_rows(samples.iter().map(OwnedSample::borrow).collect());
            for sample in sorted.iter() {
                builder.push_sample(id, sample).map_err(from_windrow)?;
            }
        } else {
            let mut copy = Floats::default();
            self.copy_floats(times, &mut copy);
            sort_rows(&mut copy.timestamps, &mut copy.values);
            builder.extend(id, &copy.timestamps, &copy.values).map_err(from_windrow)?;
        }
        Ok(())
    }

    /// Puts the runs in time order and cuts them to `times`. Gives their facts if they then are floats at
    /// increasing times.
    ///
    /// Fails if the rows are declared to be in time order, and are not.
    fn arrange(&mut self, layout: &Layout, times: &RangeInclusive<i64>) -> Result<Option<Facts>> {
        let follow_each_other =
            |runs: &[Run]| runs.is_sorted_by(|a, b| a.timestamps().last() < b.timestamps().first());
        let came_in_order = follow_each_other(&self.runs);
        let mut runs = self.runs.iter_mut();
        let facts = runs.try_fold(Facts::default(), |all, run| Some(all.joined(run.validate(times)?, false)));
        self.runs.retain(|run| !run.rows.is_empty());
        if came_in_order && facts.is_some() {
            return Ok(facts);
        }
        if layout.is_sorted_by_time() {
            self.expect_time_order()?;
        }
        self.runs.sort_by_key(|run| run.timestamps()[0]);
        Ok(if follow_each_other(&self.runs) { facts } else { None })
    }

    fn expect_time_order(&self) -> Result<()> {
        let is_sorted =
            |runs: &[Run]| rows_at(runs, &(i64::MIN..=i64::MAX)).map(|(.., time)| time).is_sorted();
        if self.runs.chunk_by(|a, b| a.partition == b.partition).all(is_sorted) {
            return Ok(());
        }
        Err(false_declaration("the rows of a series are not ordered by time"))
    }

    fn copy_floats(&self, times: &RangeInclusive<i64>, copy: &mut Floats) {
        for (columns, row, time) in
            rows_at(&self.runs, times).filter(|(columns, row, _)| columns.values.is_valid(*row))
        {
            copy.timestamps.push(time);
            copy.values.push(columns.values.value(row));
        }
    }

    fn copy_mixed(
        &self,
        times: &RangeInclusive<i64>,
        describe: impl Fn() -> String,
    ) -> Result<Vec<OwnedSample>> {
        let mut samples = Vec::new();
        for (columns, row, time) in rows_at(&self.runs, times) {
            let float = columns.values.is_valid(row).then(|| columns.values.value(row));
            let histogram = match columns.histograms.as_ref().filter(|histograms| histograms.is_valid(row)) {
                // pandas may write NaN for a null.
                Some(_) if float.is_some_and(|value| !value.is_nan()) => {
                    Err("its row has a value too".to_owned())
                }
                Some(histograms) => histograms.get(row).map(Some),
                None if float.is_some() => Ok(None),
                None => continue,
            };
            let invalid = |reason| {
                windrow::Error::input(format_args!("the histogram of {} at {time}", describe()), reason)
            };
            samples.push(OwnedSample {
                time,
                start: columns
                    .starts
                    .as_ref()
                    .filter(|starts| starts.is_valid(row))
                    .map_or(0, |starts| starts.value(row)),
                float: float.unwrap_or_default(),
                histogram: histogram.map_err(invalid).map_err(from_windrow)?,
            });
        }
        Ok(samples)
    }
}

/// Each row of `runs` that has a timestamp at `times`, with its batch and that timestamp.
fn rows_at<'a>(
    runs: &'a [Run],
    times: &RangeInclusive<i64>,
) -> impl Iterator<Item = (&'a SampleColumns, usize, i64)> {
    let rows = runs
        .iter()
        .flat_map(|run| run.rows().map(|row| (&*run.columns, row, run.columns.timestamps.value(row))));
    rows.filter(|(columns, row, time)| times.contains(time) && columns.timestamps.is_valid(*row))
}

struct OwnedSample {
    time: i64,
    start: i64,
    /// The value, unless it is a `histogram`.
    float: f64,
    histogram: Option<HistogramBuf>,
}

impl OwnedSample {
    fn borrow(&self) -> MixedSample<'_> {
        let value = self
            .histogram
            .as_ref()
            .map_or(Value::Float(self.float), |histogram| Value::Histogram(histogram.view()));
        MixedSample::new(self.time, value).with_start(self.start)
    }
}

/// Lends the values of a batch to a series set, which keeps the batch counted in the pool.
struct Values(Arc<SampleColumns>);

impl AsRef<[f64]> for Values {
    fn as_ref(&self) -> &[f64] {
        self.0.values.values()
    }
}
