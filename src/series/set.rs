//! A set of series, whose samples stay where the host put them.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use windrow_kernels::mixed::{MixedBuffer, MixedSamples};
use windrow_kernels::{Facts, Samples, TimeUnit};

use super::copy::{SampleCopy, mixed_at, samples_at};
use super::sharing::Sharing;
use crate::error::Result;
use crate::labels::{LabelTable, Labels, Matcher};
use crate::time::whole_milliseconds;

/// A pair of columns that someone else may own.
#[derive(Clone)]
pub(super) struct SampleColumns {
    pub(super) timestamps: Arc<dyn AsRef<[i64]> + Send + Sync>,
    pub(super) values: Arc<dyn AsRef<[f64]> + Send + Sync>,
}

impl SampleColumns {
    pub(super) fn slices(&self) -> (&[i64], &[f64]) {
        ((*self.timestamps).as_ref(), (*self.values).as_ref())
    }
}

/// Consecutive rows of one pair of columns.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub(super) start: usize,
    pub(super) len: u32,
    /// The position of the pair among the set's columns.
    pub(super) columns: u32,
}

impl Run {
    #[inline]
    pub(super) fn rows(self) -> Range<usize> {
        self.start..self.start + self.len as usize
    }
}

/// The first and the last timestamp of some samples.
#[derive(Clone, Copy)]
pub(super) struct SampleSpan {
    pub(super) first: i64,
    pub(super) last: i64,
}

impl SampleSpan {
    /// `None` if the sorted `timestamps` are empty.
    #[inline]
    pub(super) fn of(timestamps: &[i64]) -> Option<Self> {
        Some(Self { first: *timestamps.first()?, last: *timestamps.last()? })
    }

    /// The least span that holds both.
    pub(super) fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// Where one series' floats are. It has at least one sample, which may be a histogram.
#[derive(Clone, Debug)]
pub(super) struct SeriesEntry {
    /// Its first run, which is empty if it has only histograms.
    pub(super) run: Run,
    /// The positions of its further runs in the set's list, if it spans batches or nulls interrupt it.
    pub(super) more_runs: Range<u32>,
    /// How many samples it has, of both types.
    pub(super) len: u32,
    pub(super) facts: Facts,
}

pub(super) struct SetContent {
    pub(super) labels: LabelTable,
    pub(super) unit: TimeUnit,
    pub(super) columns: Vec<SampleColumns>,
    pub(super) entries: Vec<SeriesEntry>,
    /// The span of each series.
    pub(super) spans: Vec<SampleSpan>,
    /// The span of the whole set.
    pub(super) span: Option<SampleSpan>,
    pub(super) sample_count: usize,
    pub(super) more_runs: Vec<Run>,
    /// Only series in one run share their timestamps.
    pub(super) sharing: Sharing,
    /// All samples of each series that has histograms or start times. The list may end early.
    pub(super) mixed: Vec<Option<Arc<MixedBuffer>>>,
}

/// Series with distinct labels, each in time order. Cloning it is cheap.
///
/// Series with the same timestamps, or with a range of another's, are found when the set is built.
/// A query then searches their windows once.
///
/// ```
/// use windrow::{SeriesSet, TimeUnit};
///
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let series = builder.series([("__name__", "up"), ("job", "api")])?;
/// builder.extend(series, &[0, 15_000], &[1.0, 0.0])?;
/// let set = builder.build()?;
/// assert_eq!(set.labels(0).unwrap().to_string(), r#"up{job="api"}"#);
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone)]
pub struct SeriesSet(pub(super) Arc<SetContent>);

impl SeriesSet {
    #[inline(always)]
    pub(super) fn content(&self) -> &SetContent {
        &self.0
    }

    /// The number of series.
    pub fn len(&self) -> usize {
        self.content().entries.len()
    }

    /// Whether there is no series.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of samples in all series.
    pub fn sample_count(&self) -> usize {
        self.content().sample_count
    }

    /// The unit of the timestamps.
    pub fn unit(&self) -> TimeUnit {
        self.content().unit
    }

    /// The least range of whole milliseconds that holds every sample.
    pub fn span_ms(&self) -> Option<RangeInclusive<i64>> {
        self.content().span.map(|span| whole_milliseconds(span.first, span.last, self.unit()))
    }

    /// The labels of a series.
    pub fn labels(&self, series: usize) -> Option<Labels<'_>> {
        (series < self.len()).then(|| self.content().labels.row(series))
    }

    /// The floats of a series, as the runs in which they are stored. For its histograms and start times,
    /// see [`mixed_runs`](Self::mixed_runs).
    #[inline]
    pub fn runs(&self, series: usize) -> impl Iterator<Item = Samples<'_>> {
        self.content().entries.get(series).into_iter().flat_map(move |entry| {
            self.runs_of(entry).filter(|run| run.len > 0).filter_map(move |run| {
                let (timestamps, values) = self.content().columns[run.columns as usize].slices();
                let timestamps = timestamps.get(run.rows())?;
                let values = values.get(run.rows())?;
                Samples::with_facts(timestamps, values, self.unit(), entry.facts).ok()
            })
        })
    }

    /// All samples of a series, with its histograms and start times, as the runs in which they are stored.
    pub fn mixed_runs(&self, series: usize) -> impl Iterator<Item = MixedSamples<'_>> {
        let mixed = self.mixed(series);
        // A mixed series has its floats in `mixed` too.
        let floats = mixed.is_none().then(|| self.runs(series).map(MixedSamples::new));
        mixed.into_iter().chain(floats.into_iter().flatten())
    }

    /// The samples of a series, if it has histograms or start times.
    #[inline]
    pub(crate) fn mixed(&self, series: usize) -> Option<MixedSamples<'_>> {
        self.mixed_buffer(series)?.samples(self.unit()).ok()
    }

    /// Whether a query must read more of a series than its floats: histograms, or start times if it
    /// `uses_starts`.
    #[inline]
    pub(crate) fn is_mixed(&self, series: usize, uses_starts: bool) -> bool {
        let has_histograms = || {
            let entry = &self.content().entries[series];
            entry.run.len < entry.len
        };
        self.mixed_buffer(series).is_some() && (uses_starts || has_histograms())
    }

    /// About how much memory the samples of a series take.
    pub(crate) fn bytes_of(&self, series: usize) -> usize {
        let floats = self.content().entries[series].len as usize * size_of::<(i64, f64)>();
        self.mixed_buffer(series).map_or(floats, |mixed| mixed.bytes())
    }

    /// About how much memory it takes, but for the columns that lie in a `mapped` file.
    #[cfg(feature = "io")]
    pub(crate) fn bytes_outside(&self, mapped: &[u8]) -> usize {
        const BYTES_PER_SERIES: usize = 100;
        let owned =
            |column: &[u8]| if mapped.as_ptr_range().contains(&column.as_ptr()) { 0 } else { column.len() };
        let columns = self.content().columns.iter().map(SampleColumns::slices);
        let floats = columns
            .map(|(times, values)| owned(bytemuck::cast_slice(times)) + owned(bytemuck::cast_slice(values)));
        let mixed = self.content().mixed.iter().flatten().map(|mixed| mixed.bytes());
        floats.chain(mixed).sum::<usize>() + self.len() * BYTES_PER_SERIES
    }

    /// Whether any series has histograms or start times.
    pub(crate) fn has_mixed_series(&self) -> bool {
        !self.content().mixed.is_empty()
    }

    #[inline]
    pub(super) fn mixed_buffer(&self, series: usize) -> Option<&Arc<MixedBuffer>> {
        self.content().mixed.get(series)?.as_ref()
    }

    pub(super) fn runs_of(&self, entry: &SeriesEntry) -> impl Iterator<Item = Run> {
        let more = &self.content().more_runs[entry.more_runs.start as usize..entry.more_runs.end as usize];
        std::iter::once(entry.run).chain(more.iter().copied())
    }

    pub(crate) fn label_table(&self) -> &LabelTable {
        &self.content().labels
    }

    pub(crate) fn first_timestamp(&self, series: usize) -> i64 {
        self.content().spans[series].first
    }

    pub(crate) fn last_timestamp(&self, series: usize) -> i64 {
        self.content().spans[series].last
    }

    pub(crate) fn facts(&self, series: usize) -> Facts {
        self.content().entries[series].facts
    }

    /// Whether a series has a sample at `times`.
    pub(crate) fn has_sample(&self, series: u32, times: &RangeInclusive<i64>) -> bool {
        let SampleSpan { first, last } = self.content().spans[series as usize];
        let has_one_inside = || self.mixed_runs(series as usize).any(|run| !mixed_at(&run, times).is_empty());
        times.contains(&first) || times.contains(&last) || has_one_inside()
    }

    /// Whether every sample lies at `times`.
    pub(crate) fn lies_within(&self, times: &RangeInclusive<i64>) -> bool {
        self.content().span.is_none_or(|span| times.contains(&span.first) && times.contains(&span.last))
    }

    /// Those of `series` that pass `matchers` and whose span meets `times`.
    pub(crate) fn select(
        &self,
        series: Range<usize>,
        matchers: &[Matcher],
        times: &RangeInclusive<i64>,
    ) -> Vec<u32> {
        let mut rows: Vec<u32> = (series.start as u32..series.end as u32).collect();
        for matcher in matchers {
            matcher.retain(self.label_table(), &mut rows);
        }
        if !self.lies_within(times) {
            let start = *times.start();
            let end = *times.end();
            // This is `retain` without a branch, which would be mispredicted where series come and go.
            let mut kept = 0;
            for position in 0..rows.len() {
                let SampleSpan { first, last } = self.content().spans[rows[position] as usize];
                rows[kept] = rows[position];
                kept += usize::from((first <= end) & (start <= last));
            }
            rows.truncate(kept);
        }
        rows
    }

    pub(crate) fn reader(&self) -> SetReader<'_> {
        let columns: Vec<_> = self.content().columns.iter().map(SampleColumns::slices).collect();
        let timestamps_of = |&owner: &u32| {
            let run = self.content().entries[owner as usize].run;
            let (timestamps, _) = columns[run.columns as usize];
            &timestamps[run.rows()]
        };
        let shared = self.sharing().owners.iter().map(timestamps_of).collect();
        SetReader { set: self, columns, shared }
    }

    pub(crate) fn sharing(&self) -> &Sharing {
        &self.content().sharing
    }
}

impl fmt::Debug for SeriesSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SeriesSet")
            .field("series", &self.len())
            .field("span_ms", &self.span_ms())
            .finish_non_exhaustive()
    }
}

/// A set whose columns have been resolved to slices.
pub(crate) struct SetReader<'a> {
    pub(crate) set: &'a SeriesSet,
    columns: Vec<(&'a [i64], &'a [f64])>,
    /// The columns of timestamps that several series have.
    shared: Vec<&'a [i64]>,
}

impl<'a> SetReader<'a> {
    /// How many samples a series has.
    #[inline]
    pub(crate) fn len(&self, series: u32) -> usize {
        self.set.content().entries[series as usize].len as usize
    }

    /// Reads where these series are, only to bring their entries into the cache.
    pub(crate) fn prefetch_entries(&self, series: impl Iterator<Item = u32>) {
        for entry in series.map(|series| &self.set.content().entries[series as usize]) {
            // An entry may lie across two cache lines.
            std::hint::black_box(entry.run.start ^ entry.len as usize);
        }
    }

    #[inline(always)]
    pub(crate) fn first_run(&self, series: u32) -> Result<Samples<'a>, windrow_kernels::Error> {
        let entry = &self.set.content().entries[series as usize];
        let (timestamps, values) = self.columns[entry.run.columns as usize];
        let timestamps = match self.set.content().sharing.of(series) {
            Some(share) => {
                &self.shared[share.column as usize][share.skipped as usize..][..entry.run.len as usize]
            }
            None => &timestamps[entry.run.rows()],
        };
        Samples::with_facts(timestamps, &values[entry.run.rows()], self.set.unit(), entry.facts)
    }

    /// At least the samples of a series at `times`, in one run. Several runs are joined in `copy`.
    #[inline(always)]
    pub(crate) fn samples<'b>(
        &self,
        series: u32,
        times: &RangeInclusive<i64>,
        copy: &'b mut SampleCopy,
    ) -> Result<Samples<'b>>
    where
        'a: 'b,
    {
        let entry = &self.set.content().entries[series as usize];
        if entry.more_runs.is_empty() {
            return Ok(self.first_run(series)?);
        }
        copy.clear();
        for run in self.set.runs(series as usize) {
            copy.extend(&samples_at(&run, times));
        }
        Ok(Samples::with_facts(&copy.timestamps, &copy.values, self.set.unit(), entry.facts)?)
    }
}
