//! Writing an index.

use std::collections::HashMap;

use super::entry::{ChunkPlace, ENTRY_ALIGNMENT, MAGIC, SeriesId};
use crate::bytes::{Fields, PutFields};
use crate::error::{Damage, ensure};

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
    pub(crate) fn add(&mut self, places: &[ChunkPlace]) {
        let mut list = Vec::new();
        list.put_unsigned(places.len() as u64);
        let mut previous = None;
        for place in places {
            place.write(&mut list, previous);
            previous = Some(place);
        }
        self.chunk_lists.put_unsigned(list.len() as u64);
        self.chunk_lists.extend(list);
        self.series += 1;
    }

    /// The file, and the id of each series. `labels` has those of each series, in the order in which they
    /// were added.
    pub(crate) fn finish(self, labels: &[Vec<(&str, &str)>]) -> Result<(Vec<u8>, Vec<SeriesId>), Damage> {
        ensure(labels.len() == self.series, "each series needs its labels")?;
        ensure(labels.is_sorted_by(|a, b| a < b), "the series must be distinct, and sorted by their labels")?;
        let is_valid = |labels: &Vec<(&str, &str)>| {
            labels.is_sorted_by(|a, b| a.0 < b.0)
                && labels.iter().all(|label| !label.0.is_empty() && !label.1.is_empty())
        };
        ensure(
            labels.iter().all(is_valid),
            "labels must be sorted by name, and no name or value may be empty",
        )?;

        let mut file = MAGIC.to_vec();
        let mut numbers: HashMap<&str, u32> = labels
            .iter()
            .flatten()
            .flat_map(|&(name, value)| [(name, 0), (value, 0)])
            .chain([("", 0)])
            .collect();
        let mut symbols: Vec<&str> = numbers.keys().copied().collect();
        symbols.sort_unstable();
        numbers.extend(symbols.iter().copied().zip(0..));
        let symbols_offset = file.len();
        put_frame(&mut file, symbols.len(), |frame| {
            symbols.iter().for_each(|symbol| frame.put_text(symbol))
        })?;

        let series_offset = file.len();
        let mut ids = Vec::new();
        // The symbols of a name and a value, and a series that has them. Two empty symbols list every series.
        let mut postings: Vec<([u32; 2], SeriesId)> = Vec::new();
        let mut chunk_lists = Fields { rest: &self.chunk_lists };
        for labels in labels {
            file.resize(file.len().next_multiple_of(ENTRY_ALIGNMENT), 0);
            let id = SeriesId((file.len() / ENTRY_ALIGNMENT).try_into().map_err(|_| TOO_LARGE)?);
            let mut entry = Vec::new();
            entry.put_unsigned(labels.len() as u64);
            for (name, value) in labels {
                let pair = [numbers[name], numbers[value]];
                entry.put_unsigned(pair[0].into());
                entry.put_unsigned(pair[1].into());
                postings.push((pair, id));
            }
            entry.extend_from_slice(chunk_lists.counted_bytes()?);
            file.put_unsigned(entry.len() as u64);
            file.put_checked(&entry);
            postings.push(([0, 0], id));
            ids.push(id);
        }

        let series_end = file.len();
        postings.sort_unstable();
        let mut pairs = Vec::new();
        for list in postings.chunk_by(|a, b| a.0 == b.0) {
            file.resize(file.len().next_multiple_of(4), 0);
            pairs.push((list[0].0, file.len()));
            put_frame(&mut file, list.len(), |frame| list.iter().for_each(|(_, id)| frame.put_u32(id.0)))?;
        }

        // The table of labels is obsolete, but readers before Prometheus 3 take its frame to exist.
        let labels_offset = file.len();
        put_frame(&mut file, 0, |_| {})?;
        let pairs_offset = file.len();
        put_frame(&mut file, pairs.len(), |frame| {
            for &([name, value], offset) in &pairs {
                frame.put_unsigned(2);
                frame.put_text(symbols[name as usize]);
                frame.put_text(symbols[value as usize]);
                frame.put_unsigned(offset as u64);
            }
        })?;
        let contents = [symbols_offset, series_offset, series_end, labels_offset, series_end, pairs_offset];
        file.put_checked(contents.map(|offset| (offset as u64).to_be_bytes()).as_flattened());
        Ok((file, ids))
    }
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
