//! Parquet: cutting the needed row groups into fragments, and sharing the work among threads.
//!
//! Row groups are joined into *splits* that fit in one of the sink's fragments. A group that does not fit is
//! a split of its own, and gives several fragments. If there are several splits, each thread takes whole
//! splits, which keeps its memory within a fragment. If there is only one split, the threads share its
//! columns.

use std::sync::Arc;

use arrow_buffer::Buffer;
use arrow_schema::ArrowError;

use super::deferred::defer_sorted_groups;
use super::pruning::{RowGroupProjection, needed_projections};
use super::refusal::decoded;
use super::row_group::{DecodedRows, ParquetFile, RowGroupDecoder};
use super::table::ArrowTable;
use crate::error::Result;
use crate::io::read::layout::TableLayout;
use crate::io::read::reading::FileReading;
use crate::parallel;

/// Row groups per thread that are decoded before their labels are read and freed.
const GROUPS_PER_THREAD: usize = 2;

/// How the decoding of one split is shared among threads.
#[derive(Clone, Copy)]
struct Parallelism {
    groups_at_once: usize,
    columns_per_thread: usize,
}

pub(in crate::io::read) fn read(reading: &mut FileReading<'_>, content: &Buffer) -> Result<()> {
    reading.record_format("Parquet");
    let file = Arc::new(ParquetFile::open(reading, content)?);
    let Some(sample) = decoded(&reading.file.name, || file.first_row())? else { return Ok(()) };
    let mut table = ArrowTable::new(reading, &sample)?;
    let (mut projections, skipped_ms) = decoded(&reading.file.name, || {
        Ok::<_, ArrowError>(needed_projections(reading.options, &file.metadata, &table.layout))
    })?;
    reading.record_skipped(skipped_ms);
    let bytes = sample_bytes(&file, &projections, &table.layout);
    reading.size_fragments_for(bytes);
    reading.expect_room_to_keep(bytes)?;
    if reading.defers(bytes) {
        projections = defer_sorted_groups(reading, &file, &table, projections)?;
    } else if cut_into_splits(&file, &projections, reading.fragment_bytes).len() == 1 {
        table = table.resumed(reading, bytes);
    }

    let splits = cut_into_splits(&file, &projections, reading.fragment_bytes);
    if let [split] = splits[..] {
        // Handing the columns of a small file to other threads would cost more than decoding them.
        let columns_per_thread = if reading.is_in_group { usize::MAX } else { 1 };
        let parallelism = Parallelism {
            groups_at_once: GROUPS_PER_THREAD * rayon::current_num_threads(),
            columns_per_thread,
        };
        read_split(reading, &file, split, parallelism, &mut table, projections.len())?;
        return table.finish(reading);
    }
    let parallelism = Parallelism { groups_at_once: 1, columns_per_thread: usize::MAX };
    let forks = parallel::try_map(splits.iter().enumerate(), |(nth, split)| -> Result<ArrowTable> {
        let mut fork = table.fork();
        read_split(reading, &file, split, parallelism, &mut fork, projections.len())?;
        // The file's last fragment must be written after all others.
        if nth + 1 < splits.len() {
            fork.write_fragment(reading)?;
        }
        Ok(fork)
    })?;
    for fork in forks {
        table.join(fork)?;
    }
    table.finish(reading)
}

/// What the times and values of `projections` decode to. Labels do not count, since they are not kept per
/// row.
fn sample_bytes(file: &ParquetFile, projections: &[RowGroupProjection], layout: &TableLayout) -> u64 {
    let cells = projections.iter().map(|projection| {
        let columns = projection.columns.iter().filter(|&&column| !layout.is_label(column)).count();
        file.longest_column(projection).saturating_mul(columns as u64)
    });
    cells.fold(0, u64::saturating_add).saturating_mul(size_of::<f64>() as u64)
}

/// Joins small row groups, since a fragment for each would cost the sink as much as a large fragment.
fn cut_into_splits<'a>(
    file: &ParquetFile,
    mut projections: &'a [RowGroupProjection],
    fragment_bytes: usize,
) -> Vec<&'a [RowGroupProjection]> {
    let mut splits = Vec::new();
    while !projections.is_empty() {
        let mut bytes = file.decoded_bytes(&projections[0]);
        let mut len = 1;
        for projection in &projections[1..] {
            bytes += file.decoded_bytes(projection);
            if bytes > fragment_bytes as f64 || projection.follows_deferred {
                break;
            }
            len += 1;
        }
        let (split, rest) = projections.split_at(len);
        splits.push(split);
        projections = rest;
    }
    splits
}

/// Adds the rows of `split` to `table`, and writes every fragment of them but the last.
///
/// Progress is reported as a share of the file's `all_groups` that are needed.
fn read_split(
    reading: &FileReading<'_>,
    file: &ParquetFile,
    split: &[RowGroupProjection],
    parallelism: Parallelism,
    table: &mut ArrowTable,
    all_groups: usize,
) -> Result<()> {
    for projections in split.chunks(parallelism.groups_at_once) {
        let started = parallel::try_map(projections, |projection| -> Result<_> {
            let mut decoder = RowGroupDecoder::new(
                file,
                projection,
                reading.fragment_bytes,
                parallelism.columns_per_thread,
            );
            let batches = decoder.decode(reading)?;
            Ok((decoder, batches))
        })?;
        for (mut decoder, batches) in started {
            add(reading, &decoder, batches, table)?;
            while !decoder.is_done() {
                table.write_fragment(reading)?;
                file.release(split);
                let batches = decoder.decode(reading)?;
                add(reading, &decoder, batches, table)?;
            }
            reading.advance(1, all_groups)?;
        }
    }
    file.release(split);
    Ok(())
}

fn add(
    reading: &FileReading<'_>,
    decoder: &RowGroupDecoder<'_>,
    batches: Vec<DecodedRows>,
    table: &mut ArrowTable,
) -> Result<()> {
    for batch in batches {
        let first_row = batch.first_row;
        table.add(reading, &decoder.columns(batch), first_row)?;
    }
    Ok(())
}
