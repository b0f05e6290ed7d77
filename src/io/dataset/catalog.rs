//! The series of an input whose samples are not in memory: their labels, their sizes and their order.

use windrow_kernels::TimeUnit;

use crate::error::{Error, Message, Result, Setting};
use crate::io::order::Order;
use crate::io::read::sink::InputPosition;
use crate::io::scan::Extras;
use crate::labels::{LabelIndex, LabelTable, Labels};
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder};

/// What is known of a series, or of one run of it.
#[derive(Clone, Copy)]
pub(super) struct SeriesStats {
    /// Where it first occurs: a fragment, and the row in that fragment's labels.
    pub(super) first: (InputPosition, u32),
    pub(super) bytes: usize,
    pub(super) extras: Extras,
}

/// The number that a series gets when it is first seen. Its *row* is known only once all series are sorted.
#[derive(Clone, Copy)]
pub(super) struct ArrivalNumber(pub(super) u32);

/// The final row of each series.
pub(super) struct RowsByArrival(Vec<u32>);

impl RowsByArrival {
    pub(super) fn row_of(&self, ArrivalNumber(number): ArrivalNumber) -> u32 {
        let Self(rows) = self;
        rows[number as usize]
    }
}

/// Numbers series as their fragments arrive, which is in no fixed order.
pub(super) struct CatalogBuilder {
    labels: LabelIndex,
    stats: Vec<SeriesStats>,
    unit: TimeUnit,
    most_series_bytes: usize,
}

/// The series in their final order.
pub(super) struct SeriesCatalog {
    pub(super) labels: LabelTable,
    pub(super) stats: Vec<SeriesStats>,
    /// The finest unit of any fragment.
    pub(super) unit: TimeUnit,
}

impl CatalogBuilder {
    /// A series is loaded whole, so none may take more than `most_series_bytes`.
    pub(super) fn new(most_series_bytes: usize) -> Self {
        Self {
            labels: LabelIndex::default(),
            stats: Vec::new(),
            unit: TimeUnit::default(),
            most_series_bytes,
        }
    }

    /// Counts a run of samples in `unit`, and returns the number of its series.
    pub(super) fn add(
        &mut self,
        labels: Labels<'_>,
        run: SeriesStats,
        unit: TimeUnit,
    ) -> Result<ArrivalNumber> {
        self.unit = self.unit.max(unit);
        let number = self.labels.intern(labels.iter());
        self.stats.resize(self.labels.len(), SeriesStats { bytes: 0, ..run });
        let series = &mut self.stats[number as usize];
        series.first = series.first.min(run.first);
        series.bytes += run.bytes;
        series.extras = series.extras.or(run.extras);
        if series.bytes > self.most_series_bytes {
            let reason =
                format!("it takes more than {} bytes, the limit for one series; ", self.most_series_bytes);
            return Err(Error::hinted_input(
                labels,
                Message::naming(reason, Setting::InputMemory).and(" raises that"),
            ));
        }
        Ok(ArrivalNumber(number))
    }

    /// The series in `order`, and the row that each has among them.
    pub(super) fn finish(self, order: Order) -> (SeriesCatalog, RowsByArrival) {
        let labels = self.labels.into_table();
        let mut numbers = labels.all_rows();
        numbers.sort_by_key(|&number| self.stats[number as usize].first);
        order.sort(&labels, &mut numbers);
        let mut rows = vec![0; numbers.len()];
        for (row, &number) in (0..).zip(&numbers) {
            rows[number as usize] = row;
        }
        let stats = numbers.iter().map(|&number| self.stats[number as usize]).collect();
        (
            SeriesCatalog { labels: labels.take(&numbers, |_| true), stats, unit: self.unit },
            RowsByArrival(rows),
        )
    }
}

impl SeriesCatalog {
    /// A builder that has the series of `rows`, in that order, and their ids.
    pub(super) fn builder(&self, rows: &[u32]) -> (SeriesSetBuilder, Vec<SeriesId>) {
        let mut builder = SeriesSet::builder(self.unit);
        let ids =
            rows.iter().map(|&row| builder.sorted_series(self.labels.row(row as usize).iter())).collect();
        (builder, ids)
    }
}
