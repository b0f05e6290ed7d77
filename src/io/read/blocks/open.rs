//! The blocks of all directories that are read together.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use windrow_tsdb::{self as tsdb, Block, Directory, SeriesId, Skipped};

use super::matchers::IndexMatcher;
use crate::error::{Error, Result};
use crate::io::read::loaded::{FileReport, Report, hull, joined};
use crate::io::read::options::Options;
use crate::labels::Matcher;
use crate::printable::name_of;
use crate::time::{format_time, meet};

pub(crate) struct Blocks {
    /// By their first times. Those that were replayed from a log are among them.
    pub(super) blocks: Vec<Block>,
    /// Labels that tell replicas apart, and are left out so that those merge.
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
    pub(in crate::io) fn open(paths: &[PathBuf], options: &Options, report: &mut Report) -> Result<Self> {
        let mut all = Self {
            blocks: Vec::new(),
            replica_labels: options.replica_labels.clone(),
            skips_starts: options.skips_starts,
            other_span_ms: None,
            identities: Vec::new(),
            folders: BTreeSet::new(),
        };
        let times = options.wanted().times_ms;
        // For each downsampled block that meets the times: its directory, and its first time among those.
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
            report.notes.extend(notes_on(&directory).map(|note| format!("{}: {note}", name_of(path)).into()));
            all.add(path, directory, options, report)?;
        }
        all.blocks.sort_by_key(|block| *block.times().start());
        let notes = [all.note_on_downsampled(&downsampled)?, all.note_on_merging()];
        report.notes.extend(notes.into_iter().flatten().chain(all.notes_on_replica_labels()).map(Into::into));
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
            block.external_labels().any(|label| label.0 == name)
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
        report: &mut Report,
    ) -> Result<()> {
        let Directory { blocks, log, skipped, .. } = directory;
        let mut names: BTreeSet<_> = blocks.iter().filter_map(|block| block.path().file_name()).collect();
        for (path, reason) in &skipped {
            if let Skipped::OtherTimes(times) = reason {
                self.other_span_ms = joined(self.other_span_ms.take(), Some(times.clone()));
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
        self.folders.insert(path.parent().filter(|_| is_one_block).unwrap_or(path).to_owned());
        report.files.push(FileReport { name: name_of(path), format, columns: Vec::new() });
        self.blocks.extend(blocks);

        let wanted = options.wanted();
        let Some(log) = log.filter(|log| log.may_meet(&wanted.times_ms)) else { return Ok(()) };
        let is_wanted = |labels: &[(&str, &str)]| {
            let value_of = |name: &str| {
                let label = labels.iter().find(|label| label.0 == name && !self.is_replica_label(name));
                label.map_or("", |label| label.1)
            };
            let passes = |matcher: &Matcher| matcher.matches(value_of(matcher.label()));
            wanted.selectors.iter().any(|matchers| matchers.iter().all(passes))
        };
        let replayed = log.replay(is_wanted, &wanted.times_ms).map_err(Error::of_tsdb)?;
        let odd = replayed.passed_over;
        for (count, what) in [
            (odd.samples_without_series, "samples without a series"),
            (odd.blank_pages, "blank pages"),
            (odd.unknown_records, "records of an unknown type"),
            (odd.doubtful_ends, "last records that are torn or damaged"),
        ] {
            if count > 0 {
                report.notes.push(
                    format!("{}: samples may be missing, since its log has {count} {what}", name_of(path))
                        .into(),
                );
            }
        }
        self.blocks.extend(replayed.blocks);
        self.other_span_ms = joined(self.other_span_ms.take(), replayed.span);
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
        block.external_labels().find(|label| label.0 == name).map(|label| label.1)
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

    /// Adds the labels of a series to `labels`, sorted, with those that its block gives it or takes from it.
    pub(super) fn labels<'a>(
        &self,
        block: &'a Block,
        series: SeriesId,
        labels: &mut Vec<(&'a str, &'a str)>,
    ) -> Result<()> {
        let first = labels.len();
        block.labels(series, labels).map_err(Error::of_tsdb)?;
        labels
            .extract_if(first.., |label| label.1.is_empty() || self.fixed_value(block, label.0).is_some())
            .for_each(drop);
        labels.extend(block.external_labels().filter(|label| !self.is_replica_label(label.0)));
        labels[first..].sort_unstable_by_key(|label| label.0);
        Ok(())
    }

    /// The values that a label has in the blocks that were opened.
    pub(crate) fn label_values(&self, name: &str) -> Result<BTreeSet<&str>> {
        let mut values = BTreeSet::new();
        for block in &self.blocks {
            match self.fixed_value(block, name) {
                Some(value) => values.extend(Some(value).filter(|value| !value.is_empty())),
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
            if hull(span.clone().into_iter().chain([block.times()])) != span {
                span = joined(span, block.span().map_err(Error::of_tsdb)?);
            }
        }
        Ok(span)
    }
}

/// What was passed over in a directory, other than in the normal course of things.
fn notes_on(directory: &Directory) -> impl Iterator<Item = String> {
    let reasons = [
        (Skipped::MarkedForDeletion, "marked for deletion"),
        (Skipped::Unfinished, "unfinished, without a meta.json"),
    ];
    let of_blocks = reasons.into_iter().filter_map(|(reason, why)| {
        let count = directory.skipped.iter().filter(|(_, other)| *other == reason).count();
        (count > 0).then(|| format!("skipped {count} blocks that are {why}"))
    });
    of_blocks.chain(directory.foreign.first().map(|name| {
        format!(
            "skipped {} entries that are no blocks, such as {name:?}; to read one, give its own path",
            directory.foreign.len()
        )
    }))
}
