//! Writing an index.

use std::collections::HashMap;

use super::entry::{ChunkLocation, ENTRY_ALIGNMENT, MAGIC, SeriesId};
use crate::bytes::{FieldReader, FieldWriter};
use crate::error::{Damage, ensure};

/// A list of postings starts at a multiple of this.
const POSTINGS_ALIGNMENT: usize = 4;

const TOO_LARGE: Damage = "the block has too many series or labels for its index";

/// Collects where the chunks of each series are. The labels come only at the end, so that a caller who
/// writes many blocks at once keeps them once.
#[derive(Debug, Default)]
pub(crate) struct IndexWriter {
    /// For each series, its encoded list of chunks after that list's length. The list ends the series' entry.
    chunk_lists: Vec<u8>,
    series: usize,
}

impl IndexWriter {
    /// Adds a series that has these chunks.
    pub(crate) fn add(&mut self, locations: &[ChunkLocation]) {
        let mut list = Vec::new();
        list.put_varint(locations.len() as u64);
        let mut previous = None;
        for location in locations {
            location.write(&mut list, previous);
            previous = Some(location);
        }
        self.chunk_lists.put_varint(list.len() as u64);
        self.chunk_lists.extend(list);
        self.series += 1;
    }

    /// Writes the index. `labels` has those of each series, in the order in which the series were added.
    pub(crate) fn finish(self, labels: &[Vec<(&str, &str)>]) -> Result<IndexFile, Damage> {
        ensure(labels.len() == self.series, "each series needs its labels")?;
        ensure(labels.is_sorted_by(|a, b| a < b), "the series must be distinct, and sorted by their labels")?;
        ensure(
            labels.iter().all(|labels| are_valid(labels)),
            "labels must be sorted by name, and no name or value may be empty",
        )?;

        let mut file = MAGIC.to_vec();
        let symbols = Symbols::of(labels);
        let symbols_offset = file.len();
        put_frame(&mut file, symbols.sorted.len(), |frame| {
            for symbol in &symbols.sorted {
                frame.put_text(symbol);
            }
        })?;

        let series_offset = file.len();
        let mut postings = Vec::new();
        let series_ids = self.put_series(&mut file, labels, &symbols, &mut postings)?;
        let series_end = file.len();
        let lists = put_postings(&mut file, postings)?;

        // The table of labels is obsolete, but readers before Prometheus 3 take its frame to exist.
        let labels_offset = file.len();
        put_frame(&mut file, 0, |_| {})?;

        let table_offset = file.len();
        put_frame(&mut file, lists.len(), |frame| {
            for &(label, offset) in &lists {
                // The number of strings that follow.
                frame.put_varint(2);
                frame.put_text(symbols.sorted[label.name as usize]);
                frame.put_text(symbols.sorted[label.value as usize]);
                frame.put_varint(offset as u64);
            }
        })?;

        let toc = [symbols_offset, series_offset, series_end, labels_offset, series_end, table_offset];
        file.put_checked(toc.map(|offset| (offset as u64).to_be_bytes()).as_flattened());
        Ok(IndexFile { bytes: file, series_ids })
    }

    /// Writes the entry of each series, adds its labels to `postings`, and returns the ids of the series.
    fn put_series(
        &self,
        file: &mut Vec<u8>,
        labels: &[Vec<(&str, &str)>],
        symbols: &Symbols<'_>,
        postings: &mut Vec<(LabelSymbols, SeriesId)>,
    ) -> Result<Vec<SeriesId>, Damage> {
        let mut ids = Vec::new();
        let mut chunk_lists = FieldReader { rest: &self.chunk_lists };
        for labels in labels {
            file.resize(file.len().next_multiple_of(ENTRY_ALIGNMENT), 0);
            let id = SeriesId((file.len() / ENTRY_ALIGNMENT).try_into().map_err(|_| TOO_LARGE)?);
            let mut entry = Vec::new();
            entry.put_varint(labels.len() as u64);
            for (name, value) in labels {
                let label = LabelSymbols { name: symbols.numbers[name], value: symbols.numbers[value] };
                entry.put_varint(label.name.into());
                entry.put_varint(label.value.into());
                postings.push((label, id));
            }
            entry.extend_from_slice(chunk_lists.counted_bytes()?);
            file.put_varint(entry.len() as u64);
            file.put_checked(&entry);
            postings.push((LabelSymbols::ALL_SERIES, id));
            ids.push(id);
        }
        Ok(ids)
    }
}

/// A whole index.
pub(crate) struct IndexFile {
    pub(crate) bytes: Vec<u8>,
    /// The id of each series, in the order in which they were added.
    pub(crate) series_ids: Vec<SeriesId>,
}

/// Every label name and value once, and the empty string. A symbol's number is its position in `sorted`.
struct Symbols<'a> {
    sorted: Vec<&'a str>,
    numbers: HashMap<&'a str, u32>,
}

impl<'a> Symbols<'a> {
    fn of(labels: &[Vec<(&'a str, &'a str)>]) -> Self {
        let mut numbers = HashMap::from([("", 0)]);
        for &(name, value) in labels.iter().flatten() {
            numbers.insert(name, 0);
            numbers.insert(value, 0);
        }
        let mut sorted: Vec<&str> = numbers.keys().copied().collect();
        sorted.sort_unstable();
        numbers.extend(sorted.iter().copied().zip(0..));
        Self { sorted, numbers }
    }
}

/// A label, as the numbers of two symbols.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LabelSymbols {
    name: u32,
    value: u32,
}

impl LabelSymbols {
    /// The postings of the empty name and value list every series.
    const ALL_SERIES: Self = Self { name: 0, value: 0 };
}

fn are_valid(labels: &[(&str, &str)]) -> bool {
    labels.is_sorted_by(|(name, _), (next_name, _)| name < next_name)
        && labels.iter().all(|(name, value)| !name.is_empty() && !value.is_empty())
}

/// Writes the list of series of each label. Returns the labels in order, each with the offset of its list.
fn put_postings(
    file: &mut Vec<u8>,
    mut postings: Vec<(LabelSymbols, SeriesId)>,
) -> Result<Vec<(LabelSymbols, usize)>, Damage> {
    postings.sort_unstable();
    let mut lists = Vec::new();
    for list in postings.chunk_by(|(label, _), (next_label, _)| label == next_label) {
        file.resize(file.len().next_multiple_of(POSTINGS_ALIGNMENT), 0);
        let (label, _) = list[0];
        lists.push((label, file.len()));
        put_frame(file, list.len(), |frame| {
            for &(_, SeriesId(id)) in list {
                frame.put_u32(id);
            }
        })?;
    }
    Ok(lists)
}

/// Adds a frame that holds `count`, and then the items that `fill` adds.
fn put_frame(file: &mut Vec<u8>, count: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Result<(), Damage> {
    let mut frame = Vec::new();
    frame.put_u32(count.try_into().map_err(|_| TOO_LARGE)?);
    fill(&mut frame);
    file.put_u32(frame.len().try_into().map_err(|_| TOO_LARGE)?);
    file.put_checked(&frame);
    Ok(())
}
