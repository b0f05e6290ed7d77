//! How a table's samples are spread over its partitions, which decides what must be shuffled.
//!
//! What is found here comes from declarations and statistics. The operators check it against the rows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, ScalarValue, Statistics};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::physical_plan::statistics::StatisticsContext;
use datafusion::physical_plan::{Distribution, ExecutionPlanProperties, Partitioning, StatisticsArgs};
use windrow::host::{Division, TimeShards};

use super::call::Query;
use super::scan::Scan;
use super::table::SampleTable;
use crate::files::{MAX_OPEN_FILES, files_of, one_per_partition};
use crate::settings::is_on_cluster;

pub(super) enum Placement {
    /// Each partition has whole series.
    BySeries,
    /// Each partition has a period of its own.
    ByTime(TimeShards),
    Unknown,
}

impl Placement {
    /// The placement of `scans`. Where it rests on their files, each file gets a partition of its own.
    pub(super) fn arrange(
        session: &dyn Session,
        query: &Query,
        table: &SampleTable,
        division: Division,
        scans: &mut [Scan],
    ) -> Result<Self> {
        // A view's partitioning may come from an operator that the optimiser will remove.
        if table.provider.get_logical_plan().is_none() && scans.iter().all(is_partitioned_by_keys) {
            for scan in scans {
                // The optimiser would deal the rows out anew for a filter's sake.
                scan.filters.clear();
            }
            return Ok(Self::BySeries);
        }
        let Some(files) =
            scans.iter().map(|scan| Files::of(scan, query)).collect::<Result<Option<Vec<_>>>>()?
        else {
            return Ok(Self::Unknown);
        };
        let is_on_cluster = is_on_cluster(session.config_options());
        let most_files = files.iter().map(|files| files.files.len()).max().unwrap_or(0);
        let by_time = || {
            let mut shards = files.iter().zip(&*scans).map(|(files, scan)| files.time_shards(scan));
            let first = shards.next()?.filter(TimeShards::are_mostly_apart)?;
            shards.all(|other| other.as_ref() == Some(&first)).then_some(first)
        };
        let placement = if most_files > MAX_OPEN_FILES && !is_on_cluster {
            return Ok(Self::Unknown);
        } else if query.call.is_by_series
            || files.iter().zip(&*scans).all(|(files, scan)| files.differ_in_a_key(scan))
        {
            Self::BySeries
        } else if division == Division::BySeriesOrTime
            && !table.has_types_or_units()
            && let Some(shards) = by_time()
        {
            Self::ByTime(shards)
        } else {
            return Ok(Self::Unknown);
        };

        // With fewer partitions than its target, the optimiser of one process would deal the rows out anew.
        let partitions =
            if is_on_cluster { most_files } else { most_files.max(session.config().target_partitions()) };
        for (scan, files) in scans.iter_mut().zip(files) {
            scan.plan = one_per_partition(&scan.plan, &files.files, partitions)?;
        }
        Ok(placement)
    }
}

/// Whether the table itself declares that it is partitioned by some of the columns that tell series apart.
fn is_partitioned_by_keys(Scan { plan, reading, .. }: &Scan) -> bool {
    let keys = reading.layout.keys.iter().map(|key| key.sort_expression(&plan.schema()).expr).collect();
    let partitioning = plan.output_partitioning();
    matches!(partitioning, Partitioning::Hash(..) | Partitioning::Range(_))
        && partitioning
            .satisfaction(&Distribution::KeyPartitioned(keys), plan.equivalence_properties(), true)
            .is_satisfied()
}

/// The files of a scan, and for each the statistics of the scan's columns.
struct Files {
    files: Vec<PartitionedFile>,
    statistics: Vec<Arc<Statistics>>,
}

impl Files {
    /// Files that are known to have no rows at the query's times are left out.
    fn of(scan: &Scan, query: &Query) -> Result<Option<Self>> {
        let Some(all) = files_of(scan.plan.as_ref()) else { return Ok(None) };
        let plan = one_per_partition(&scan.plan, &all, 0)?;
        let mut kept = Self { files: Vec::new(), statistics: Vec::new() };
        for (partition, file) in all.into_iter().enumerate() {
            let of_file = StatisticsArgs::new().with_partition(Some(partition));
            let statistics = StatisticsContext::new().compute(plan.as_ref(), &of_file)?;
            let column = &statistics.column_statistics[scan.reading.layout.timestamp];
            let is_exact = [&column.min_value, &column.max_value].map(Precision::is_exact) == [Some(true); 2];
            let is_at_other_times = is_exact
                && times_ms(column).is_some_and(|times| {
                    query.scans.iter().all(|scan| {
                        times.end() < scan.times_ms.start() || scan.times_ms.end() < times.start()
                    })
                });
            if !is_at_other_times && statistics.num_rows != Precision::Exact(0) {
                kept.files.push(file);
                kept.statistics.push(statistics);
            }
        }
        Ok(Some(kept))
    }

    fn column(&self, index: usize) -> impl Iterator<Item = &ColumnStatistics> {
        self.statistics.iter().map(move |statistics| &statistics.column_statistics[index])
    }

    /// Whether no two files can share a series, because their ranges of some label or id are apart.
    fn differ_in_a_key(&self, scan: &Scan) -> bool {
        let is_apart = |index: usize| {
            let ranges = self
                .column(index)
                .map(|column| if column.null_count == Precision::Exact(0) { bounds(column) } else { None });
            ranges.collect::<Option<Vec<_>>>().is_some_and(|mut ranges| {
                ranges.sort_by(|a, b| a.0.partial_cmp(b.0).unwrap_or(std::cmp::Ordering::Equal));
                ranges.is_sorted_by(|earlier, later| earlier.1 < later.0)
            })
        };
        self.files.len() <= 1 || scan.reading.layout.keys.iter().any(|key| is_apart(key.index))
    }

    fn time_shards(&self, scan: &Scan) -> Option<TimeShards> {
        self.column(scan.reading.layout.timestamp)
            .map(times_ms)
            .collect::<Option<Vec<_>>>()
            .map(TimeShards::new)
    }
}

fn bounds(column: &ColumnStatistics) -> Option<(&ScalarValue, &ScalarValue)> {
    let bounds = column.min_value.get_value().zip(column.max_value.get_value());
    bounds.filter(|(least, greatest)| !least.is_null() && !greatest.is_null())
}

/// A range of whole milliseconds that holds a column of timestamps.
fn times_ms(column: &ColumnStatistics) -> Option<RangeInclusive<i64>> {
    let (first, last) = bounds(column)?;
    let rounded_down = |time| crate::arguments::time("timestamp", time).ok();
    let is_finer =
        matches!(last, ScalarValue::TimestampMicrosecond(..) | ScalarValue::TimestampNanosecond(..));
    Some(rounded_down(first)?..=rounded_down(last)?.saturating_add(is_finer.into()))
}
