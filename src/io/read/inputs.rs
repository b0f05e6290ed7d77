//! All that some paths lead to, and reading it to a sink.

use std::path::Path;

use super::blocks::Blocks;
use super::groups::{groups, read_group};
use super::loaded::{ReadReport, joined_spans};
use super::options::Options;
use super::partition::Partition;
use super::paths::{InputFile, Location, files_at};
use super::progress::{Observer, ReadProgress};
use super::reading::FileReading;
use super::sink::FragmentSink;
use super::{detect, json};
use crate::error::Result;
use crate::io::order::Order;
use crate::parallel;
use crate::printable::name_of;

pub(crate) struct InputList<'a> {
    options: &'a Options,
    observer: Option<Observer>,
    /// The files and servers.
    files: Vec<InputFile>,
    /// The blocks of all directories, which are read as one since they may overlap.
    blocks: Option<Blocks>,
    report: ReadReport,
}

impl<'a> InputList<'a> {
    pub(super) fn find<P: AsRef<Path>>(
        paths: impl IntoIterator<Item = P>,
        options: &'a Options,
        observer: Option<Observer>,
    ) -> Result<Self> {
        let mut files = Vec::new();
        let mut directories = Vec::new();
        let mut report = ReadReport::default();
        for path in paths {
            let found = files_at(path.as_ref(), &mut report.notes)?;
            if found.is_empty() {
                report.notes.push(format!("{} has no files", name_of(path.as_ref())).into());
            }
            for file in found {
                match file.location {
                    Location::Blocks(path) => directories.push(path),
                    _ => files.push(file),
                }
            }
        }
        let partitions = files.iter().flat_map(|file| &file.partition);
        report.notes.extend(Partition::ambiguity_notes(partitions, options));
        let blocks = if directories.is_empty() {
            None
        } else {
            Some(Blocks::open(&directories, options, &mut report)?)
        };
        let is_file = |file: &InputFile| !matches!(file.location, Location::Server(_));
        if !options.replica_labels.is_empty() && files.iter().any(is_file) {
            let note = "a replica label is left out only of blocks and servers, and not of files";
            report.notes.push(note.into());
        }
        Ok(Self { options, observer, files, blocks, report })
    }

    pub(crate) fn file_count(&self) -> usize {
        self.files.len()
    }

    /// A server gives its series in no fixed order, so input that includes a server or blocks is sorted.
    pub(crate) fn order(&self) -> Order {
        let has_server = self.files.iter().any(|file| matches!(file.location, Location::Server(_)));
        if has_server || self.blocks.is_some() { Order::Labels } else { Order::Given }
    }

    /// The blocks and what there is to tell about them, if they are all the input.
    pub(crate) fn take_if_only_blocks(&mut self) -> Option<(Blocks, ReadReport)> {
        if !self.files.is_empty() {
            return None;
        }
        let blocks = self.blocks.take()?;
        Some((blocks, std::mem::take(&mut self.report)))
    }

    /// The blocks, which are then not read with the rest.
    #[cfg(feature = "backfill")]
    pub(crate) fn take_blocks(&mut self) -> Option<Blocks> {
        self.blocks.take()
    }

    /// The URL of each server, with its number among the files.
    #[cfg(feature = "backfill")]
    pub(crate) fn servers(&self) -> Vec<(usize, String)> {
        let urls = self.files.iter().enumerate().filter_map(|(number, file)| match &file.location {
            Location::Server(url) => Some((number, url.clone())),
            _ => None,
        });
        urls.collect()
    }

    /// Reads several files at a time, and writes their samples to `sink`. Blocks count as the last file.
    pub(crate) fn read_to(self, sink: &dyn FragmentSink) -> Result<ReadReport> {
        let Self { options, observer, files, blocks, mut report } = self;
        let progress = ReadProgress::new(files.iter().map(|file| file.size).sum(), observer);
        let reports = parallel::try_map(groups(&files), |group| {
            let readings =
                group.map(|number| FileReading::new(options, &files[number], number, sink, &progress));
            read_group(readings, read)
        });
        for group_report in reports? {
            report.append(group_report);
        }
        json::write_histograms(&std::mem::take(&mut report.held_back), sink)?;
        if let Some(blocks) = blocks {
            blocks.copy_to(sink, files.len(), options.wanted())?;
            report.span_ms = joined_spans(report.span_ms, blocks.span_ms()?);
            report.is_partial |= options.selectors.is_some() || options.times_ms.is_some();
        }
        Ok(report)
    }
}

fn read(reading: &mut FileReading<'_>) -> Result<()> {
    reading.options.stop.check()?;
    match &reading.file.location {
        #[cfg(feature = "remote-read")]
        Location::Server(url) => super::server::read(reading, url),
        #[cfg(not(feature = "remote-read"))]
        Location::Server(_) => Err(reading.refuse("reading a URL needs the feature `remote-read`")),
        _ => detect::read(reading),
    }
}
