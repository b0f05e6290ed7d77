//! The series of an input whose samples are not in memory: their labels, their sizes and their order.

use windrow_kernels::TimeUnit;

use crate::error::{Error, Message, Result, Setting};
use crate::io::order::Order;
use crate::io::read::sink::Place;
use crate::io::scan::Extras;
use crate::labels::{LabelIndex, LabelTable, Labels};
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder};

/// What is known of a series, or of one run of it.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// Where it first occurs: the piece, and its row among the labels of that.
    pub(super) first: (Place, u32),
    pub(super) bytes: usize,
    pub(super) extras: Extras,
}

/// Numbers series as their pieces arrive, which is in no fixed order.
pub(super) struct DirectoryBuilder {
    labels: LabelIndex,
    summaries: Vec<Summary>,
    unit: TimeUnit,
    most_series_bytes: usize,
}

/// The series in their final order.
pub(super) struct Directory {
    pub(super) labels: LabelTable,
    pub(super) summaries: Vec<Summary>,
    /// The finest of any piece.
    pub(super) unit: TimeUnit,
}

impl DirectoryBuilder {
    /// A series is loaded whole, so none may take more than `most_series_bytes`.
    pub(super) fn new(most_series_bytes: usize) -> Self {
        Self {
            labels: LabelIndex::default(),
            summaries: Vec::new(),
            unit: TimeUnit::default(),
            most_series_bytes,
        }
    }

    /// Counts a run of samples in `unit`, and returns the number of its series.
    pub(super) fn add(&mut self, labels: Labels<'_>, run: Summary, unit: TimeUnit) -> Result<u32> {
        self.unit = self.unit.max(unit);
        let number = self.labels.intern(labels.iter());
        self.summaries.resize(self.labels.len(), Summary { bytes: 0, ..run });
        let all = &mut self.summaries[number as usize];
        *all = Summary {
            first: all.first.min(run.first),
            bytes: all.bytes + run.bytes,
            extras: all.extras.or(run.extras),
        };
        if all.bytes > self.most_series_bytes {
            let reason =
                format!("it takes more than {} bytes, the limit for one series; ", self.most_series_bytes);
            return Err(Error::hinted_input(
                labels,
                Message::naming(reason, Setting::InputMemory).and(" raises that"),
            ));
        }
        Ok(number)
    }

    /// The series in `order`, and for each number its row among them.
    pub(super) fn finish(self, order: Order) -> (Directory, Vec<u32>) {
        let labels = self.labels.into_table();
        let mut numbers = labels.all_rows();
        numbers.sort_by_key(|&number| self.summaries[number as usize].first);
        order.sort(&labels, &mut numbers);
        let mut rows = vec![0; numbers.len()];
        for (row, &number) in (0..).zip(&numbers) {
            rows[number as usize] = row;
        }
        let summaries = numbers.iter().map(|&number| self.summaries[number as usize]).collect();
        (Directory { labels: labels.take(&numbers, |_| true), summaries, unit: self.unit }, rows)
    }
}

impl Directory {
    /// A builder that has the series of `rows`, in that order, and their ids.
    pub(super) fn builder(&self, rows: &[u32]) -> (SeriesSetBuilder, Vec<SeriesId>) {
        let mut builder = SeriesSet::builder(self.unit);
        let ids =
            rows.iter().map(|&row| builder.sorted_series(self.labels.row(row as usize).iter())).collect();
        (builder, ids)
    }
}
