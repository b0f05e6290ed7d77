//! What a partition tells the last stage: its partial result, and what it has seen of the table.
//!
//! A partial is right only if the table is partitioned as the plan assumed. No partition can see that alone,
//! so each says which series or times it had, and the last stage compares them.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use datafusion::common::{Result, internal_datafusion_err};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;
use windrow::host::TimeShards;
use windrow::{Labels, Partial, SeriesSet};

use crate::error::{false_declaration, from_windrow};

/// Two hashes of a series' labels. One alone would collide among a few billion series.
type Fingerprint = [[u8; 8]; 2];

fn fingerprint(labels: Labels<'_>) -> Fingerprint {
    [0, 1].map(|seed| {
        let mut hasher = XxHash64::with_seed(seed);
        for label in labels.iter() {
            label.hash(&mut hasher);
        }
        hasher.finish().to_le_bytes()
    })
}

/// What one partition has read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Seen {
    /// Tells it from other partitions, so that their partials are always merged in one order.
    pub(super) rank: Vec<u8>,
    /// The first and the last time, in whole milliseconds.
    times: Option<(i64, i64)>,
    /// The series of each scan, if they are listed.
    series: BTreeMap<usize, Vec<Fingerprint>>,
}

impl Seen {
    pub(super) fn add(&mut self, scan: usize, set: &SeriesSet, lists_series: bool) {
        let Some((first, last)) = set.span_ms().map(|times| times.into_inner()) else { return };
        self.times = Some(
            self.times.map_or((first, last), |(earliest, latest)| (earliest.min(first), latest.max(last))),
        );
        let mut fingerprints =
            (0..set.len()).filter_map(|series| set.labels(series)).map(fingerprint).peekable();
        if self.rank.is_empty()
            && let Some(series) = fingerprints.peek()
        {
            self.rank = [series.as_flattened(), &scan.to_be_bytes(), &first.to_be_bytes()].concat();
        }
        if lists_series {
            self.series.entry(scan).or_default().extend(fingerprints);
        }
    }

    /// The report of a partition that has seen this.
    pub(super) fn into_report(mut self, partial: &Partial) -> Result<Vec<u8>> {
        // A query may go through a scan twice.
        for series in self.series.values_mut() {
            series.sort_unstable();
            series.dedup();
        }
        let mut report = postcard::to_stdvec(&self).map_err(|error| internal_datafusion_err!("{error}"))?;
        report.extend(partial.to_bytes().map_err(from_windrow)?);
        Ok(report)
    }
}

/// The merged partials of `reports`, if no series is in two of them, and each lies within one of the
/// `shards`.
pub(super) fn merge_reports(reports: &[Vec<u8>], shards: Option<&TimeShards>) -> Result<Partial> {
    let read = |report| {
        postcard::take_from_bytes::<Seen>(report)
            .map_err(|error| internal_datafusion_err!("a report is damaged: {error}"))
    };
    let mut reports = reports.iter().map(|report| read(report)).collect::<Result<Vec<_>>>()?;
    reports.sort_by(|(a, _), (b, _)| a.rank.cmp(&b.rank));

    let times = reports.iter().filter_map(|(seen, _)| seen.times).map(|(first, last)| first..=last);
    if shards.is_some_and(|shards| !shards.hold(times)) {
        return Err(false_declaration("a file has samples outside the times that its statistics give"));
    }
    let mut series_by_scan = BTreeMap::<usize, Vec<Fingerprint>>::new();
    for (scan, series) in reports.iter_mut().flat_map(|(seen, _)| std::mem::take(&mut seen.series)) {
        series_by_scan.entry(scan).or_default().extend(series);
    }
    for mut series in series_by_scan.into_values() {
        series.sort_unstable();
        if series.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(false_declaration(
                "it is not partitioned by series, since one is in two files or partitions",
            ));
        }
    }

    let mut partials = reports.iter().map(|(_, partial)| Partial::from_bytes(partial));
    let first = partials.next().ok_or_else(|| internal_datafusion_err!("no partition has reported"))?;
    first
        .and_then(|first| partials.try_fold(first, |merged, partial| merged.merge(partial?)))
        .map_err(from_windrow)
}
