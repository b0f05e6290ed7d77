//! The blocks of all directories that are read together.

use std::collections::BTreeSet;
use std::ops::{Index, RangeInclusive};
use std::path::{Path, PathBuf};

use windrow_tsdb::{self as tsdb, Block, Directory, Log, SeriesId, Skipped};

use super::matchers::IndexMatcher;
use crate::error::{Error, Result};
use crate::io::read::loaded::{FileReport, ReadReport, joined_spans};
use crate::io::read::options::Options;
use crate::io::scan::ScanFilter;
use crate::labels::Matcher;
use crate::printable::name_of;
use crate::time::{format_time, meet};

/// The number of a block among all [`Blocks`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct BlockNumber(pub(super) u32);

impl Index<BlockNumber> for Blocks {
    type Output = Block;

    fn index(&self, BlockNumber(number): BlockNumber) -> &Block {
        &self.blocks[number as usize]
    }
}

pub(crate) struct Blocks {
    /// By their first times. They include the blocks that were replayed from a log.
    pub(super) blocks: Vec<Block>,
    /// Labels that tell replicas apart, and are left out so that the replicas' series merge.
    replica_labels: Vec<String>,
    pub(super) skips_starts: bool,
    /// The times of the logs, and of the blocks that were not opened.
    other_span_ms: Option<RangeInclusive<i64>>,
    /// What tells each directory from others, even after a server has added to it.
    identities: Vec<String>,
    /// The folders that the blocks lie in. A block that was named by its own path counts as its parent.
    folders: BTreeSet<PathBuf>,
}

impl Blocks {
    /// Opens what `options` need of the directories at `paths`, and adds to `report`.
    pub(in crate::io) fn open(paths: &[PathBuf], options: &Options, report: &mut ReadReport) -> Result<Self> {
        let mut all = Self {
            blocks: Vec::new(),
            replica_labels: options.replica_labels.clone(),
            skips_starts: options.skips_starts,
            other_span_ms: None,
            identities: Vec::new(),
            folders: BTreeSet::new(),
        };
        let times = options.wanted().times_ms;
        // For each downsampled block that meets the times: its directory, and its first wanted time.
        let mut downsampled = Vec::new();
        for path in paths {
            let directory = Directory::open(path, &times).map_err(Error::of_tsdb)?;
            for (_, reason) in &directory.skipped {
                if let Skipped::Downsampled(own) = reason
                    && meet(own, &times)
                {
                    downsampled.push((path, *own.start().max(times.start())));
                }
            }
            for note in notes_on(&directory) {
                report.notes.push(format!("{}: {note}", name_of(path)).into());
            }
            all.add(path, directory, options, report)?;
        }
        all.blocks.sort_by_key(|block| *block.times().start());
        report.notes.extend(all.note_on_downsampled(&downsampled)?.map(Into::into));
        report.notes.extend(all.note_on_merging().map(Into::into));
        report.notes.extend(all.notes_on_replica_labels().map(Into::into));
        Ok(all)
    }

    /// Tells of the `downsampled` blocks that were skipped, and refuses if there are no others.
    fn note_on_downsampled(&self, downsampled: &[(&PathBuf, i64)]) -> Result<Option<String>> {
        let Some(&(path, _)) = downsampled.first() else { return Ok(None) };
        if self.blocks.is_empty() {
            let reason =
                "it has only downsampled blocks for these times, whose aggregates cannot give exact answers";
            return Err(Error::input(name_of(path), reason));
        }
        let mut note = format!("{}: skipped {} downsampled blocks", name_of(path), downsampled.len());
        // A bucket often keeps downsampled blocks for longer than raw ones.
        let is_in_raw_block = |time: &i64| self.blocks.iter().any(|block| block.times().contains(time));
        let starts = downsampled.iter().map(|&(_, start)| start);
        if let Some(start) = starts.filter(|start| !is_in_raw_block(start)).min() {
            note += &format!("; no raw block has the samples from {}", format_time(start));
        }
        Ok(Some(note))
    }

    fn note_on_merging(&self) -> Option<String> {
        let count = self.folders.len();
        (count > 1).then(|| {
            format!("{count} directories are read as one, so series with the same labels are merged")
        })
    }

    /// A replica label that no block has is most likely misspelled.
    fn notes_on_replica_labels(&self) -> impl Iterator<Item = String> {
        let has = |block: &Block, name: &str| {
            block.external_labels().any(|(label, _)| label == name)
                || block.label_values(name).is_ok_and(|values| !values.is_empty())
        };
        let is_absent = move |name: &&String| {
            !self.blocks.is_empty() && !self.blocks.iter().any(|block| has(block, name))
        };
        let absent = self.replica_labels.iter().filter(is_absent);
        absent.map(|name| format!("no block has the replica label {name:?}"))
    }

    fn add(
        &mut self,
        path: &Path,
        directory: Directory,
        options: &Options,
        report: &mut ReadReport,
    ) -> Result<()> {
        let Directory { blocks, log, skipped, .. } = directory;
        let mut names: BTreeSet<_> = blocks.iter().filter_map(|block| block.path().file_name()).collect();
        for (path, reason) in &skipped {
            if let Skipped::OtherTimes(times) = reason {
                self.other_span_ms = joined_spans(self.other_span_ms.take(), Some(times.clone()));
                names.extend(path.file_name());
            }
        }
        let is_one_block = matches!((&blocks[..], &skipped[..]), ([], [(only, _)]) if only == path)
            || blocks.first().is_some_and(|block| block.path() == path);
        let format = match &log {
            Some(_) => format!("Prometheus data directory with {} blocks and a log", names.len()),
            None if is_one_block => "TSDB block".to_owned(),
            None => format!("folder of {} TSDB blocks", names.len()),
        };
        let (kind, identity) = if is_one_block {
            ("block", names.into_iter().collect())
        } else {
            ("directory", path.canonicalize().unwrap_or_default().into_os_string())
        };
        self.identities.push(format!("{kind} {:08x}", crc32fast::hash(identity.as_encoded_bytes())));
        let folder = if is_one_block { path.parent().unwrap_or(path) } else { path };
        self.folders.insert(folder.to_owned());
        report.files.push(FileReport { name: name_of(path), format, columns: Vec::new() });
        self.blocks.extend(blocks);

        let wanted = options.wanted();
        match log {
            Some(log) if log.may_meet(&wanted.times_ms) => self.replay(path, log, &wanted, report),
            _ => Ok(()),
        }
    }

    /// Adds the `wanted` samples in the `log` of the directory at `path`, as blocks in memory.
    fn replay(&mut self, path: &Path, log: Log, wanted: &ScanFilter, report: &mut ReadReport) -> Result<()> {
        let is_wanted = |labels: &[(&str, &str)]| {
            let value_of = |name: &str| {
                let label = labels.iter().find(|&&(label, _)| label == name && !self.is_replica_label(name));
                label.map_or("", |&(_, value)| value)
            };
            let passes = |matcher: &Matcher| matcher.matches(value_of(matcher.label()));
            wanted.selectors.iter().any(|matchers| matchers.iter().all(passes))
        };
        let replayed = log.replay(is_wanted, &wanted.times_ms).map_err(Error::of_tsdb)?;
        let passed_over = replayed.passed_over;
        for (count, what) in [
            (passed_over.samples_without_series, "samples without a series"),
            (passed_over.blank_pages, "blank pages"),
            (passed_over.unknown_records, "records of an unknown type"),
            (passed_over.torn_ends, "last records that are torn or damaged"),
        ] {
            if count > 0 {
                let note =
                    format!("{}: samples may be missing, since its log has {count} {what}", name_of(path));
                report.notes.push(note.into());
            }
        }
        self.blocks.extend(replayed.blocks);
        self.other_span_ms = joined_spans(self.other_span_ms.take(), replayed.span);
        Ok(())
    }

    /// Stays the same while blocks come and go.
    #[cfg(feature = "backfill")]
    pub(crate) fn identity(&self) -> String {
        self.identities.join(", ")
    }

    fn is_replica_label(&self, name: &str) -> bool {
        self.replica_labels.iter().any(|replica| replica == name)
    }

    /// The value that a label has in every series of `block`, whatever the index says.
    fn fixed_value<'a>(&self, block: &'a Block, name: &str) -> Option<&'a str> {
        if self.is_replica_label(name) {
            return Some("");
        }
        block.external_labels().find(|&(label, _)| label == name).map(|(_, value)| value)
    }

    /// The series of `block` that pass all `matchers`.
    pub(super) fn select(&self, block: &Block, matchers: &[IndexMatcher<'_>]) -> Result<Vec<SeriesId>> {
        let mut for_index = Vec::new();
        for indexed @ IndexMatcher { matcher, .. } in matchers {
            match self.fixed_value(block, matcher.label()) {
                Some(value) if matcher.matches(value) => {}
                Some(_) => return Ok(Vec::new()),
                None => for_index.push((
                    matcher.label(),
                    |value: &str| matcher.matches(value),
                    indexed.candidates(),
                )),
            }
        }
        let translated =
            for_index.iter().map(|(name, test, candidates)| tsdb::Matcher { name, test, candidates });
        block.select(&translated.collect::<Vec<_>>()).map_err(Error::of_tsdb)
    }

    /// Adds the labels of a series to `labels`, sorted. They include its block's external labels, and no
    /// replica label.
    pub(super) fn labels<'a>(
        &self,
        block: &'a Block,
        series: SeriesId,
        labels: &mut Vec<(&'a str, &'a str)>,
    ) -> Result<()> {
        let first = labels.len();
        block.labels(series, labels).map_err(Error::of_tsdb)?;
        // Removes the labels that are empty or overridden, without touching those of earlier series.
        labels
            .extract_if(first.., |&mut (name, value)| {
                value.is_empty() || self.fixed_value(block, name).is_some()
            })
            .for_each(drop);
        labels.extend(block.external_labels().filter(|(name, _)| !self.is_replica_label(name)));
        labels[first..].sort_unstable_by_key(|&(name, _)| name);
        Ok(())
    }

    /// The values that a label has in the blocks that were opened.
    pub(crate) fn label_values(&self, name: &str) -> Result<BTreeSet<&str>> {
        let mut values = BTreeSet::new();
        for block in &self.blocks {
            match self.fixed_value(block, name) {
                Some("") => {}
                Some(value) => {
                    values.insert(value);
                }
                None => values.extend(block.label_values(name).map_err(Error::of_tsdb)?),
            }
        }
        Ok(values)
    }

    /// The times of the first and the last sample. A block's own times are rounded, so this reads the index
    /// of the earliest and the latest block.
    pub(crate) fn span_ms(&self) -> Result<Option<RangeInclusive<i64>>> {
        let mut span = self.other_span_ms.clone();
        let outermost_first = self.blocks.iter().take(1).chain(self.blocks.iter().skip(1).rev());
        for block in outermost_first {
            let may_widen_span = joined_spans(span.clone(), Some(block.times())) != span;
            if may_widen_span {
                span = joined_spans(span, block.span().map_err(Error::of_tsdb)?);
            }
        }
        Ok(span)
    }
}

/// What was passed over in a directory, other than in the normal course of things.
fn notes_on(directory: &Directory) -> Vec<String> {
    let mut notes = Vec::new();
    let reasons = [
        (Skipped::MarkedForDeletion, "marked for deletion"),
        (Skipped::Unfinished, "unfinished, without a meta.json"),
    ];
    for (reason, why) in reasons {
        let count = directory.skipped.iter().filter(|(_, other)| *other == reason).count();
        if count > 0 {
            notes.push(format!("skipped {count} blocks that are {why}"));
        }
    }
    if let Some(name) = directory.foreign.first() {
        let count = directory.foreign.len();
        notes.push(format!(
            "skipped {count} entries that are no blocks, such as {name:?}; to read one, give its own path"
        ));
    }
    notes
}
