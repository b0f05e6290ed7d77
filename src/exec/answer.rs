//! What a run returns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::series::Matrix;

/// The results of a run, with its warnings and statistics.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) results: Vec<Matrix>,
    pub(super) report: Report,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    pub(super) warnings: BTreeSet<String>,
    pub(super) statistics: Statistics,
}

impl Report {
    pub(super) fn add(&mut self, other: Self) {
        let (ours, theirs) = (&mut self.statistics, other.statistics);
        self.warnings.extend(other.warnings);
        ours.scans += theirs.scans;
        ours.series += theirs.series;
        ours.samples += theirs.samples;
        ours.segments += theirs.segments;
        theirs
            .node_times
            .into_iter()
            .for_each(|(node, time)| *ours.node_times.entry(node).or_default() += time);
    }
}

impl Answer {
    /// One result per query that was run. Series without points are left out.
    pub fn results(&self) -> &[Matrix] {
        &self.results
    }

    /// The same, owned.
    pub fn into_results(self) -> Vec<Matrix> {
        self.results
    }

    /// What was probably a mistake, though it did not fail the query.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.report.warnings.iter().map(String::as_str)
    }

    /// How much was read, and where the time went.
    pub fn statistics(&self) -> &Statistics {
        &self.report.statistics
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
    /// How often the source was scanned.
    pub fn scans(&self) -> usize {
        self.scans
    }

    /// The series that the scans selected.
    pub fn series(&self) -> usize {
        self.series
    }

    /// The samples that the source gave for those series. An edge rollup reads few of them.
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
