//! Which row groups and columns of a Parquet file are needed, from its statistics.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, StringArray};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;
use windrow_kernels::TimeUnit;

use super::times::ticks;
use crate::io::read::layout::{LabelPairs, TableLayout};
use crate::io::read::loaded::{hull, joined_spans};
use crate::io::read::options::Options;
use crate::labels::{METRIC_NAME, Matcher};
use crate::time::{meet, whole_milliseconds};

/// The columns to read of one row group.
#[derive(Clone)]
pub(super) struct RowGroupProjection {
    pub(super) group: usize,
    pub(super) first_row: usize,
    pub(super) rows: usize,
    pub(super) columns: Vec<usize>,
    /// The labels that have one text in all rows, and so need no decoding.
    pub(super) constants: Vec<(usize, String)>,
    /// Whether the rows just before it are read later, and so must not share a fragment with it.
    pub(super) follows_deferred: bool,
}

impl RowGroupProjection {
    /// A table's columns for this many `rows`, with only the constant ones filled in.
    pub(super) fn constant_columns(&self, width: usize, rows: usize) -> Vec<Option<ArrayRef>> {
        let mut columns = vec![None; width];
        let keys = Int32Array::from(vec![0; rows]);
        for (column, text) in &self.constants {
            let texts = Arc::new(StringArray::from(vec![text.as_str()]));
            columns[*column] = Some(Arc::new(DictionaryArray::new(keys.clone(), texts)) as ArrayRef);
        }
        columns
    }
}

/// What to read, and the span of the samples that this leaves out.
///
/// The span sets a query's default times, so only samples whose span is known are left out.
pub(super) fn needed_projections(
    options: &Options,
    metadata: &ArrowReaderMetadata,
    layout: &TableLayout,
) -> (Vec<RowGroupProjection>, Option<RangeInclusive<i64>>) {
    let is_selective = options.selectors.is_some() || options.times_ms.is_some();
    let mut projections = Vec::new();
    let mut skipped_ms = None;
    let mut first_row = 0_usize;
    let leaves = leaves(metadata);
    for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
        let rows = usize::try_from(group.num_rows()).unwrap_or(usize::MAX);
        let group = GroupStatistics { options, metadata, layout, group, leaves: &leaves };
        let mut values: Vec<_> = layout.values.iter().collect();
        if is_selective && let Some(span) = group.span_ms() {
            let meets_times = options.times_ms.as_ref().is_none_or(|times| meet(times, &span));
            values.retain(|(_, labels)| meets_times && group.may_be_selected(labels));
            if values.len() < layout.values.len() {
                skipped_ms = joined_spans(skipped_ms, Some(span));
            }
        }
        if !values.is_empty() {
            let mut columns: Vec<_> =
                values.iter().map(|&&(column, _)| column).chain([layout.time]).collect();
            columns.extend(layout.histograms.into_iter().chain(layout.starts));
            let mut constants = Vec::new();
            for &(column, _) in &layout.labels {
                match group.only_text(column) {
                    Some(text) => constants.push((column, text.to_owned())),
                    None => columns.push(column),
                }
            }
            projections.push(RowGroupProjection {
                group: index,
                first_row,
                rows,
                columns,
                constants,
                follows_deferred: false,
            });
        }
        first_row = first_row.saturating_add(rows);
    }
    (projections, skipped_ms)
}

/// For each column, its number among Parquet's leaf columns. `None` for a nested column.
fn leaves(metadata: &ArrowReaderMetadata) -> Vec<Option<usize>> {
    let mut leaves = vec![None; metadata.schema().fields().len()];
    for leaf in 0..metadata.parquet_schema().num_columns() {
        let root = metadata.parquet_schema().get_column_root_idx(leaf);
        leaves[root] = (!metadata.schema().field(root).data_type().is_nested()).then_some(leaf);
    }
    leaves
}

/// The span and the unit of a row group's times, if the statistics show that every row has a time and a float
/// in each needed column of values, and nothing else.
pub(super) fn plain_times(
    options: &Options,
    metadata: &ArrowReaderMetadata,
    layout: &TableLayout,
    projection: &RowGroupProjection,
) -> Option<(RangeInclusive<i64>, TimeUnit)> {
    let group = GroupStatistics {
        options,
        metadata,
        layout,
        group: metadata.metadata().row_group(projection.group),
        leaves: &leaves(metadata),
    };
    let mut values =
        layout.values.iter().map(|&(column, _)| column).filter(|column| projection.columns.contains(column));
    let has_floats = values.all(|column| group.data_type(column).is_numeric() && group.has_no_nulls(column));
    let has_extras =
        layout.histograms.into_iter().chain(layout.starts).any(|column| !group.has_only_nulls(column));
    let [(_, first_unit), (_, unit)] = group.time_bounds()?;
    // Other times get the coarsest unit that holds them all, which the least and the greatest do not tell.
    let has_one_unit = match group.data_type(layout.time) {
        DataType::Timestamp(_, zone) => zone.is_some() || options.zone.is_none(),
        other => matches!(other, DataType::Int64 | DataType::Int32 | DataType::UInt32),
    };
    let is_plain =
        has_floats && has_one_unit && !has_extras && group.has_no_nulls(layout.time) && first_unit == unit;
    let span = group.span_ms()?;
    is_plain.then_some((span, unit))
}

/// What the statistics of one row group tell.
struct GroupStatistics<'a> {
    options: &'a Options,
    metadata: &'a ArrowReaderMetadata,
    layout: &'a TableLayout,
    group: &'a RowGroupMetaData,
    /// As [`leaves`] gives them.
    leaves: &'a [Option<usize>],
}

impl GroupStatistics<'_> {
    fn data_type(&self, column: usize) -> &DataType {
        self.metadata.schema().field(column).data_type()
    }

    fn statistics(&self, column: usize) -> Option<&Statistics> {
        self.group.columns().get(self.leaves[column]?)?.statistics()
    }

    /// Whether a column may hold labels of any name.
    fn has_map(&self) -> bool {
        self.layout.labels.iter().any(|&(column, _)| self.leaves[column].is_none())
    }

    fn has_no_nulls(&self, column: usize) -> bool {
        self.statistics(column).and_then(Statistics::null_count_opt) == Some(0)
    }

    /// Whether a column, which may be nested, has nothing but nulls.
    fn has_only_nulls(&self, column: usize) -> bool {
        let chunks = self.group.columns().iter().enumerate();
        let mut own =
            chunks.filter(|&(leaf, _)| self.metadata.parquet_schema().get_column_root_idx(leaf) == column);
        own.all(|(_, chunk)| {
            chunk.statistics().and_then(Statistics::null_count_opt) == Some(chunk.num_values().unsigned_abs())
        })
    }

    /// The span of the samples, if it is that of the times: every row must hold one.
    fn span_ms(&self) -> Option<RangeInclusive<i64>> {
        let has_samples = |&(column, _): &(usize, LabelPairs)| {
            self.data_type(column).is_numeric() && self.has_no_nulls(column)
        };
        let bounds = self.time_bounds()?;
        if !self.layout.values.iter().any(has_samples) {
            return None;
        }
        hull(bounds.map(|(ticks, unit)| whole_milliseconds(ticks, ticks, unit)))
    }

    /// The least and the greatest time.
    fn time_bounds(&self) -> Option<[(i64, TimeUnit); 2]> {
        let time = self.metadata.schema().field(self.layout.time);
        // Text does not sort as its times do.
        if !time.data_type().is_temporal() && !time.data_type().is_numeric() {
            return None;
        }
        let converter =
            StatisticsConverter::try_new(time.name(), self.metadata.schema(), self.metadata.parquet_schema())
                .ok()?;
        let [first, last] = [converter.row_group_mins([self.group]), converter.row_group_maxes([self.group])]
            .map(|bound| {
                let times = ticks(&bound.ok()?, self.options, self.layout.epoch_unit).ok()?;
                times.ticks.is_valid(0).then(|| (times.ticks.value(0), times.unit))
            });
        Some([first?, last?])
    }

    /// Whether a selector may match a series in the column of values that has these `constants`.
    fn may_be_selected(&self, constants: &LabelPairs) -> bool {
        let may_match = |matcher: &Matcher| match constants.iter().find(|(name, _)| name == matcher.label()) {
            Some((name, _)) if name == METRIC_NAME && self.has_map() => true,
            Some((_, value)) if !value.is_empty() => matcher.matches(value),
            _ => self.may_match(matcher).unwrap_or(true),
        };
        let selectors = self.options.selectors.as_ref();
        selectors.is_none_or(|selectors| selectors.iter().any(|matchers| matchers.iter().all(may_match)))
    }

    /// The least and the greatest text in a column.
    fn text_bounds(&self, column: usize) -> Option<(&[u8], &[u8])> {
        let is_text = matches!(self.data_type(column), DataType::Dictionary(_, values) if values.is_string());
        let statistics = self.statistics(column)?;
        // Old writers compared bytes with a sign.
        if !is_text || statistics.is_min_max_deprecated() {
            return None;
        }
        statistics.min_bytes_opt().zip(statistics.max_bytes_opt())
    }

    /// The text that every row has in a column, if there is one.
    fn only_text(&self, column: usize) -> Option<&str> {
        let is_exact =
            self.statistics(column).is_some_and(|found| found.min_is_exact() && found.max_is_exact());
        let (least, greatest) = self.text_bounds(column)?;
        if is_exact && self.has_no_nulls(column) && least == greatest {
            str::from_utf8(least).ok()
        } else {
            None
        }
    }

    /// Whether some row may pass `matcher`. `None` if the statistics do not tell.
    fn may_match(&self, matcher: &Matcher) -> Option<bool> {
        let &(column, _) = self.layout.labels.iter().find(|(_, name)| name == matcher.label())?;
        let (least, greatest) = self.text_bounds(column)?;
        if !self.has_no_nulls(column) || least.is_empty() {
            // Where the cell is blank, a map may still give the label.
            if self.has_map() || matcher.matches("") {
                return None;
            }
        }
        if matcher.is_equality() {
            return Some((least..=greatest).contains(&matcher.value().as_bytes()));
        }
        if least != greatest {
            return None;
        }
        Some(matcher.matches(str::from_utf8(least).ok()?))
    }
}
