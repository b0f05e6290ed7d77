//! Whole series to read: raw ones, or the points of a subquery.

use std::ops::RangeInclusive;

use windrow_kernels::{Dialect, Samples, TimeUnit};

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::pool::Copies;
use crate::labels::LabelTable;
use crate::series::{Matrix, SeriesSet, SetReader};

/// Samples between two checks for cancellation.
const CHECK_INTERVAL: usize = 1 << 17;

pub(super) struct Batch<'a> {
    pub(super) labels: &'a LabelTable,
    /// The rows of `labels` that were selected.
    pub(super) rows: Vec<u32>,
    pub(super) unit: TimeUnit,
    /// The samples in those rows.
    pub(super) sample_count: usize,
    content: Content<'a>,
}

enum Content<'a> {
    /// With the times that are wanted of it.
    Raw(SetReader<'a>, RangeInclusive<i64>),
    Points(&'a Matrix),
}

impl<'a> Batch<'a> {
    pub(super) fn of_set(set: &'a SeriesSet, rows: Vec<u32>, times: RangeInclusive<i64>) -> Self {
        let reader = set.reader();
        let sample_count = if rows.len() == set.len() {
            set.sample_count()
        } else {
            rows.iter().map(|&row| reader.len(row)).sum()
        };
        Self {
            labels: set.label_table(),
            rows,
            unit: set.unit(),
            sample_count,
            content: Content::Raw(reader, times),
        }
    }

    pub(super) fn of_points(matrix: &'a Matrix) -> Self {
        let (labels, sample_count) = (&matrix.labels, matrix.len() * matrix.points());
        Self {
            labels,
            rows: labels.all_rows(),
            unit: TimeUnit::Milliseconds,
            sample_count,
            content: Content::Points(matrix),
        }
    }

    /// The selected rows that have a sample at `times`. All of a subquery's series count.
    pub(super) fn rows_seen(&self, times: &RangeInclusive<i64>) -> Vec<u32> {
        match &self.content {
            Content::Raw(reader, _) => {
                self.rows.iter().copied().filter(|&row| reader.set.has_sample(row, times)).collect()
            }
            Content::Points(_) => self.rows.clone(),
        }
    }

    /// Where a raw series starts in memory, to ask for it in time.
    #[inline]
    pub(super) fn first_run(&self, row: u32) -> Option<Samples<'a>> {
        match &self.content {
            Content::Raw(reader, _) => reader.first_run(row).ok(),
            Content::Points(_) => None,
        }
    }

    /// A series as `dialect` reads it, to be evaluated at this many `points`.
    #[inline(always)]
    pub(super) fn samples<'b>(
        &'b self,
        context: &Context<'_>,
        row: u32,
        dialect: Dialect,
        points: usize,
        copies: &'b mut Copies,
    ) -> Result<Samples<'b>> {
        let (samples, times) = match &self.content {
            Content::Raw(reader, times) => (reader.samples(row, times, &mut copies.joined)?, times),
            Content::Points(matrix) => {
                let grid = matrix.grid();
                copies.joined.clear();
                matrix.row(row as usize).present().for_each(|(point, value)| {
                    copies.joined.push(grid.start() + point as i64 * grid.step(), value)
                });
                (copies.joined.samples(self.unit)?, &(i64::MIN..=i64::MAX))
            }
        };
        copies.unchecked_work += samples.len() + points;
        if copies.unchecked_work > CHECK_INTERVAL {
            copies.unchecked_work = 0;
            context.check()?;
        }
        if dialect != Dialect::PromQl || !samples.facts().has_duplicates() {
            return Ok(samples);
        }
        let wanted = samples.between(times.start().saturating_sub(1), *times.end());
        context.executor.duplicates.settle(&wanted, &mut copies.settled).map_err(|time| {
            Error::ConflictingSamples {
                series: self.labels.row(row as usize).to_string(),
                time_ms: time.div_euclid(self.unit.per_millisecond()),
            }
        })?;
        copies.settled.samples(self.unit)
    }
}
