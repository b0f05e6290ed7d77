//! What a backfill reports at its end.

use std::io::Write;
use std::ops::RangeInclusive;

use super::alerts::{AlertSummary, alerts_of, timeline};
use super::manifest::Chunk;
use super::rules::Rules;
use crate::error::{Message, Result};
use crate::io::write::timeline::plot_timeline;

/// What a shard's chunks hold, those of earlier runs included.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// One for each rule that was evaluated, in the order of the files.
    pub rules: Vec<RuleSummary>,
    /// The first and the last time of the shard's chunks, if it has any.
    pub range_ms: Option<RangeInclusive<i64>>,
    /// How many chunks the shard has.
    pub chunks: usize,
    /// How many of them an earlier run had finished.
    pub resumed_chunks: usize,
    /// Staleness markers that the files leave out.
    pub markers_left_out: usize,
    /// NaN values, which JSON lines leave out unless they are lossless.
    pub nans_left_out: usize,
    /// Native histograms, which only Arrow, Parquet, the API's JSON and lossless JSON lines keep.
    pub histograms_left_out: usize,
    /// Values that were dropped, since an earlier rule has another for the same series and time.
    pub conflicts: usize,
    /// Remote writes that were repeated after a try that may have been stored, and then refused as out of
    /// order. The database has their samples if it stored that try, which it does not tell.
    pub doubtful_requests: usize,
    /// Remote writes that the database refused. Unless the backfill summarises those, they fail the run.
    pub refused_requests: usize,
    /// What to tell the user about the refused requests.
    pub refusal: Option<String>,
    /// Set if importing the files can make a database lose data; see
    /// [`Format::import_warning`](crate::io::Format::import_warning).
    pub import_warning: Option<String>,
    /// The import warning as a [`Message`], which tells the setting that it names.
    pub import_message: Option<Message>,
    /// What the user should know about the rules, the input and the queries.
    pub notes: Vec<String>,
}

/// What one rule gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleSummary {
    /// The name of its file.
    pub file: String,
    /// Its group.
    pub group: String,
    /// The name that it records, or that of its alerts.
    pub record: String,
    /// Whether it is an alerting rule.
    pub is_alert: bool,
    /// False if it was evaluated only because a rule that [`Backfill::only`](super::Backfill::only) names
    /// reads it.
    pub is_written: bool,
    /// Its alerts that fired, in the order of their labels.
    pub alerts: Vec<AlertSummary>,
    /// The most series that it has in one chunk.
    pub most_series: usize,
    /// Its samples, without markers.
    pub points: usize,
    /// How many of its evaluations failed, and so gave no samples.
    pub failed_evaluations: usize,
    /// Why the first of those failed.
    pub failure: Option<String>,
}

impl Summary {
    /// Whether a rule failed.
    pub fn has_failures(&self) -> bool {
        self.rules.iter().any(|rule| rule.failure.is_some())
    }

    /// Lines of text that show when each alert fired. `None` if none did.
    pub fn timeline(&self) -> Option<String> {
        self.alerts().next()?;
        Some(timeline(self.alerts(), self.range_ms.as_ref()?))
    }

    /// Draws when each alert fired, as an SVG chart with a row for each of the first 200.
    ///
    /// # Errors
    ///
    /// If `out` cannot be written.
    pub fn plot(&self, out: &mut dyn Write) -> Result<()> {
        let rows: Vec<_> = self.alerts().map(|alert| (alert.title(), &alert.firing_ms[..])).collect();
        plot_timeline("Firing alerts", &rows, self.range_ms.clone().unwrap_or(0..=0), out)
    }

    fn alerts(&self) -> impl Iterator<Item = &AlertSummary> {
        self.rules.iter().filter(|rule| rule.is_written).flat_map(|rule| &rule.alerts)
    }

    pub(super) fn of(rules: &Rules, chunks: &[&Chunk]) -> Self {
        let summaries = rules.iter().enumerate().map(|(number, rule)| {
            let tallies = || chunks.iter().map(|chunk| &chunk.rules[number]);
            RuleSummary {
                file: rule.file.clone(),
                group: rule.group.clone(),
                record: rule.definition.record.clone(),
                is_alert: rule.is_alert(),
                is_written: !rule.definition.is_unwritten,
                alerts: alerts_of(tallies().flat_map(|tally| &tally.firing)),
                most_series: tallies().map(|tally| tally.series).max().unwrap_or(0),
                points: total(tallies().map(|tally| tally.points)),
                failed_evaluations: total(tallies().map(|tally| tally.failed_evaluations)),
                failure: tallies().find_map(|tally| tally.failure.clone()),
            }
        });
        let written = || chunks.iter().map(|chunk| &chunk.written);
        Self {
            rules: summaries.collect(),
            chunks: chunks.len(),
            markers_left_out: total(written().map(|written| written.markers_left_out)),
            nans_left_out: total(written().map(|written| written.nans_left_out)),
            histograms_left_out: total(written().map(|written| written.histograms_left_out)),
            conflicts: total(written().map(|written| written.conflicts)),
            doubtful_requests: total(chunks.iter().flat_map(|chunk| {
                let unsent = chunk.unsent.iter().map(|unsent| unsent.progress.doubtful_requests);
                chunk.sent.iter().map(|sent| sent.doubtful_requests).chain(unsent)
            })),
            ..Self::default()
        }
    }
}

/// A sum that saturates, since the counts come from a file and may be anything.
fn total(counts: impl Iterator<Item = usize>) -> usize {
    counts.fold(0, usize::saturating_add)
}
