//! Which of the log's samples count. These are the rules by which Prometheus replays it when it starts.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::files::LogFiles;
use super::head::{HeadSeries, OpenChunks, block_of};
use super::pages::Segment;
use super::records::{LogEntry, each_entry};
use crate::block::Block;
use crate::error::{Damage, Error, Result, ensure};
use crate::sample::Sample;

/// The log of a data directory, as far as it had been written when the directory was opened.
#[derive(Debug)]
pub struct Log {
    folder: PathBuf,
    /// The time from which the log's samples count. Earlier ones are in blocks, unless they came out of
    /// order.
    from: i64,
    checkpoint: Vec<Segment>,
    in_order: Vec<Segment>,
    out_of_order: Vec<Segment>,
}

/// The result of [`Log::replay`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The wanted samples, compressed in memory: a block of those that came in order, and one of the others.
    pub blocks: Vec<Block>,
    /// The times of the first and the last sample, wanted or not.
    pub span: Option<RangeInclusive<i64>>,
    /// Counts of what was skipped, and may have held samples.
    pub passed_over: PassedOver,
}

/// Counts of the oddities that a replay skipped. Prometheus skips them too, but a healthy log has none.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PassedOver {
    /// Samples whose series has no record that gives its labels.
    pub samples_without_series: usize,
    /// Pages that have nothing but zeros, as they may after a crash.
    pub blank_pages: usize,
    /// Records of a later version, or whose flag for compression is damaged. No checksum covers that.
    pub unknown_records: usize,
    /// Last records that end in zeros and have a wrong checksum, which either a crash or damage can cause.
    pub torn_ends: usize,
}

impl Log {
    pub(crate) fn open(files: &LogFiles, from: i64) -> Result<Self> {
        let open =
            |paths: &[PathBuf]| paths.iter().map(|path| Segment::open(path)).collect::<Result<Vec<_>>>();
        // A series is written before its samples, so in this order no late sample lacks its series.
        let out_of_order = open(&files.out_of_order)?;
        let in_order = open(&files.in_order)?;
        Ok(Self {
            folder: files.folder.clone(),
            from,
            checkpoint: open(&files.checkpoint)?,
            in_order,
            out_of_order,
        })
    }

    /// Whether the log may have samples at `times`. If not, replaying it would only tell its span.
    pub fn may_meet(&self, times: &RangeInclusive<i64>) -> bool {
        *times.end() >= self.from || self.out_of_order.iter().any(|segment| segment.len > 0)
    }

    /// Reads the log, and keeps the samples at `times` of the series whose labels are `wanted`.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a segment cannot be read, and [`Error::Damaged`] if a record is damaged or too long.
    /// An unfinished record at the end of the log is no damage.
    pub fn replay(
        self,
        wanted: impl Fn(&[(&str, &str)]) -> bool,
        times: &RangeInclusive<i64>,
    ) -> Result<Replayed> {
        let mut replay = Replay {
            wanted: &wanted,
            times,
            from: self.from,
            by_reference: HashMap::new(),
            by_labels: BTreeMap::new(),
            series: Vec::new(),
            earliest: i64::MAX,
            latest: i64::MIN,
            passed_over: PassedOver::default(),
        };
        for segment in self.checkpoint {
            replay.read(segment, false, Arrival::InOrder)?;
        }
        for (segments, arrival) in [(self.in_order, Arrival::InOrder), (self.out_of_order, Arrival::Late)] {
            // A server that starts begins an empty segment before it repairs the last one.
            let last_written = segments.iter().rposition(|segment| segment.len > 0);
            for (nth, segment) in segments.into_iter().enumerate() {
                let may_be_torn = Some(nth) == last_written;
                replay.read(segment, may_be_torn, arrival)?;
            }
        }
        replay.finish(&self.folder)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    InOrder,
    Late,
}

type LabelTest<'a> = dyn Fn(&[(&str, &str)]) -> bool + 'a;

/// The state of [`Log::replay`].
struct Replay<'a> {
    wanted: &'a LabelTest<'a>,
    times: &'a RangeInclusive<i64>,
    from: i64,
    /// For each of the log's references, the position in `series`, or `None` if the series is not wanted.
    by_reference: HashMap<u64, Option<usize>>,
    /// For the labels of each wanted series, its position in `series`.
    by_labels: BTreeMap<Vec<(String, String)>, usize>,
    series: Vec<ReplayedSeries>,
    /// The time of the earliest sample, wanted or not. It is after `latest` until there is a sample.
    earliest: i64,
    latest: i64,
    passed_over: PassedOver,
}

#[derive(Default)]
struct ReplayedSeries {
    /// The time of the newest sample that came in order, whether or not it was kept.
    newest: Option<i64>,
    in_order: OpenChunks,
    late: Vec<Sample>,
    deleted: Vec<RangeInclusive<i64>>,
}

impl Replay<'_> {
    fn read(&mut self, segment: Segment, may_be_torn: bool, arrival: Arrival) -> Result<()> {
        let zeros = segment.each_record(may_be_torn, |record| {
            each_entry(record, |reference, entry| match entry {
                LogEntry::Series(labels) => self.add_series(reference, labels),
                LogEntry::Sample(sample) => self.add_sample(reference, sample, arrival),
                LogEntry::Unknown => {
                    self.passed_over.unknown_records += 1;
                    Ok(())
                }
                LogEntry::Deletion(times) => {
                    self.delete(reference, times);
                    Ok(())
                }
            })
        })?;
        self.passed_over.blank_pages += zeros.blank_pages;
        self.passed_over.torn_ends += usize::from(zeros.in_last_record);
        Ok(())
    }

    /// Several references may have the same labels, and are then one series.
    fn add_series(&mut self, reference: u64, labels: &[(&str, &str)]) -> Result<(), Damage> {
        let is_valid = labels.is_sorted_by(|(name, _), (next_name, _)| name < next_name)
            && labels.iter().all(|(name, _)| !name.is_empty());
        ensure(is_valid, "the labels of a series are not sorted, or one has no name")?;
        let position = if (self.wanted)(labels) { Some(self.position_of(labels)) } else { None };
        self.by_reference.insert(reference, position);
        Ok(())
    }

    /// The position in `series` of the series with these `labels`, which is added if it is new. A label with
    /// an empty value does not count.
    fn position_of(&mut self, labels: &[(&str, &str)]) -> usize {
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels = labels.map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        *self.by_labels.entry(labels).or_insert_with(|| {
            self.series.push(ReplayedSeries::default());
            self.series.len() - 1
        })
    }

    #[inline]
    fn add_sample(&mut self, reference: u64, sample: Sample, arrival: Arrival) -> Result<(), Damage> {
        if arrival == Arrival::InOrder && sample.time < self.from {
            return Ok(());
        }
        let Some(&position) = self.by_reference.get(&reference) else {
            // A late sample may outlast its series in the normal course of things.
            self.passed_over.samples_without_series += usize::from(arrival == Arrival::InOrder);
            return Ok(());
        };
        self.earliest = self.earliest.min(sample.time);
        self.latest = self.latest.max(sample.time);
        let Some(position) = position else { return Ok(()) };
        let series = &mut self.series[position];
        let is_wanted = self.times.contains(&sample.time);
        match arrival {
            Arrival::Late if is_wanted => series.late.push(sample),
            // The log also holds samples that the server refused, or stored as late ones.
            Arrival::InOrder if series.newest.is_none_or(|newest| sample.time > newest) => {
                series.newest = Some(sample.time);
                if is_wanted {
                    series.in_order.push(sample)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn delete(&mut self, reference: u64, times: RangeInclusive<i64>) {
        let Some(&Some(position)) = self.by_reference.get(&reference) else { return };
        if times == (i64::MIN..=i64::MAX) {
            // The server has forgotten the series, which may come back under another reference.
            self.series[position] = ReplayedSeries::default();
            self.by_reference.insert(reference, None);
        } else {
            self.series[position].deleted.push(times);
        }
    }

    fn finish(mut self, folder: &Path) -> Result<Replayed> {
        let mut in_order = Vec::new();
        let mut out_of_order = Vec::new();
        let deleted: Vec<_> =
            self.series.iter_mut().map(|series| std::mem::take(&mut series.deleted)).collect();
        for (labels, &position) in &self.by_labels {
            let head_series = |samples| HeadSeries {
                labels: labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
                samples,
                deleted: &deleted[position],
            };
            let ReplayedSeries { in_order: samples, late, .. } = std::mem::take(&mut self.series[position]);
            in_order.push(head_series(samples));
            if !late.is_empty() {
                let samples = encode_late(late).map_err(|damage| Error::damaged(folder, 0, damage))?;
                out_of_order.push(head_series(samples));
            }
        }
        let blocks = [block_of(folder, in_order)?, block_of(folder, out_of_order)?];
        Ok(Replayed {
            blocks: blocks.into_iter().flatten().collect(),
            span: (self.earliest <= self.latest).then_some(self.earliest..=self.latest),
            passed_over: self.passed_over,
        })
    }
}

/// Sorts and encodes the samples that came out of order. Of several at one time, the first to arrive counts.
fn encode_late(mut late: Vec<Sample>) -> Result<OpenChunks, Damage> {
    late.sort_by_key(|sample| sample.time);
    late.dedup_by_key(|sample| sample.time);
    let mut chunks = OpenChunks::default();
    for sample in late {
        chunks.push(sample)?;
    }
    Ok(chunks)
}
