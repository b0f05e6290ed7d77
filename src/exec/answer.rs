//! What a run returns.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use windrow_kernels::histogram::Notes;

use super::warning::{Warning, WarningKind};
use crate::series::Matrix;
use crate::sync::lock;

/// The results of a run, with its warnings and statistics.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) results: Vec<Matrix>,
    pub(super) findings: Findings,
}

/// The warnings and statistics of a run.
#[derive(Clone, Debug, Default)]
pub(super) struct Findings {
    /// Sorted by their messages, each of which occurs once.
    pub(super) warnings: Vec<Warning>,
    pub(super) statistics: Statistics,
}

impl Findings {
    pub(super) fn warn(&mut self, warning: Warning) {
        if let Err(position) = self.warnings.binary_search_by_key(&warning.message(), Warning::message) {
            self.warnings.insert(position, warning);
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        for warning in other.warnings {
            self.warn(warning);
        }
        let ours = &mut self.statistics;
        let theirs = other.statistics;
        ours.scans = ours.scans.saturating_add(theirs.scans);
        ours.series = ours.series.saturating_add(theirs.series);
        ours.samples = ours.samples.saturating_add(theirs.samples);
        ours.segments = ours.segments.saturating_add(theirs.segments);
        for (node, time) in theirs.node_times {
            ours.add_time(node, time);
        }
    }
}

/// The findings of a run that is going on. Its threads share it.
#[derive(Default)]
pub(crate) struct RunReport {
    findings: Mutex<Findings>,
}

impl RunReport {
    pub(crate) fn warn(&self, kind: WarningKind, message: impl Into<String>) {
        lock(&self.findings).warn(Warning::new(kind, message));
    }

    /// Turns the kernels' notes into warnings.
    #[inline]
    pub(crate) fn note(&self, notes: impl Into<Notes>) {
        let notes = notes.into();
        if !notes.is_empty() {
            let findings = &mut lock(&self.findings);
            for note in notes.iter() {
                findings.warn(note.into());
            }
        }
    }

    pub(super) fn count(&self, update: impl FnOnce(&mut Statistics)) {
        update(&mut lock(&self.findings).statistics);
    }

    pub(super) fn add_time(&self, node_id: usize, time: Duration) {
        self.count(|statistics| statistics.add_time(node_id, time));
    }

    pub(super) fn add(&self, findings: Findings) {
        lock(&self.findings).add(findings);
    }

    /// Takes over the warnings and statistics of another run, and gives its results.
    pub(crate) fn absorb(&self, answer: Answer) -> Vec<Matrix> {
        self.add(answer.findings);
        answer.results
    }

    pub(super) fn take(&self) -> Findings {
        std::mem::take(&mut lock(&self.findings))
    }
}

impl Answer {
    /// One result per query that was run. Series without points are left out.
    pub fn results(&self) -> &[Matrix] {
        &self.results
    }

    /// The [results](Self::results), owned.
    pub fn into_results(self) -> Vec<Matrix> {
        self.results
    }

    /// What was probably a mistake, though it did not fail the query.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.findings.warnings.iter().map(Warning::message)
    }

    /// The [warnings](Self::warnings), each with its kind.
    pub fn typed_warnings(&self) -> &[Warning] {
        &self.findings.warnings
    }

    /// How much was read, and where the time went.
    pub fn statistics(&self) -> &Statistics {
        &self.findings.statistics
    }
}

/// How much a run read, and where its time went.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub(super) scans: usize,
    pub(super) series: usize,
    pub(super) samples: usize,
    pub(super) segments: usize,
    pub(super) node_times: BTreeMap<usize, Duration>,
}

impl Statistics {
    fn add_time(&mut self, node_id: usize, time: Duration) {
        let total = self.node_times.entry(node_id).or_default();
        *total = total.saturating_add(time);
    }

    /// How often the source was scanned.
    pub fn scans(&self) -> usize {
        self.scans
    }

    /// The series that the scans selected.
    pub fn series(&self) -> usize {
        self.series
    }

    /// The samples of the selected series at the times that the scans asked for. An edge rollup reads few of
    /// them.
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// How many segment nodes were built from raw samples.
    pub fn segments(&self) -> usize {
        self.segments
    }

    /// The wall time of each node, by id. Rollups that read together split their time evenly, and
    /// it includes the aggregations folded into them.
    pub fn node_times(&self) -> impl Iterator<Item = (usize, Duration)> {
        self.node_times.iter().map(|(&node, &time)| (node, time))
    }
}
