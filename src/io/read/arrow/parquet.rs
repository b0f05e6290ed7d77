//! Parquet: cutting the needed row groups into pieces, and sharing the work among threads.
//!
//! Row groups are joined into *runs* that fit in one of the sink's pieces. A group that does not fit is a
//! run of its own, and gives several pieces. If there are several runs, each thread takes whole runs,
//! which keeps its memory within a piece. If there is one, the threads share its columns.

use std::sync::Arc;

use arrow_buffer::Buffer;
use arrow_schema::ArrowError;
use rayon::prelude::*;

use super::deferred::defer_sorted_parts;
use super::pruning::{Part, needed_parts};
use super::refusal::decoded;
use super::row_group::{Batch, File, RowGroup};
use super::table::Table;
use crate::error::Result;
use crate::io::parallel::in_order;
use crate::io::read::layout::Layout;
use crate::io::read::reading::Reading;

/// Row groups per thread that are decoded before their labels are read and freed.
const GROUPS_PER_THREAD: usize = 2;

/// How the decoding of one run is shared among threads.
#[derive(Clone, Copy)]
struct Sharing {
    groups_at_once: usize,
    columns_per_thread: usize,
}

pub(in crate::io::read) fn read(reading: &mut Reading<'_>, content: &Buffer) -> Result<()> {
    reading.found("Parquet");
    let file = Arc::new(File::open(reading, content)?);
    let Some(sample) = decoded(&reading.file.name, || file.first_row())? else { return Ok(()) };
    let mut table = Table::new(reading, &sample)?;
    let (mut parts, skipped_ms) = decoded(&reading.file.name, || {
        Ok::<_, ArrowError>(needed_parts(reading.options, &file.metadata, &table.layout))
    })?;
    reading.skip(skipped_ms);
    let bytes = sample_bytes(&file, &parts, &table.layout);
    reading.announce(bytes);
    reading.expect_room_to_keep(bytes)?;
    if reading.defers(bytes) {
        parts = defer_sorted_parts(reading, &file, &table, parts)?;
    } else if let [_] = runs(&file, &parts, reading.piece_bytes)[..] {
        table = table.resumed(reading, bytes);
    }

    let runs = runs(&file, &parts, reading.piece_bytes);
    if let [run] = runs[..] {
        // Handing the columns of a small file to other threads would cost more than decoding them.
        let columns_per_thread = if reading.is_in_group { usize::MAX } else { 1 };
        let sharing =
            Sharing { groups_at_once: GROUPS_PER_THREAD * rayon::current_num_threads(), columns_per_thread };
        read_run(reading, &file, run, sharing, &mut table, parts.len())?;
        return table.finish(reading);
    }
    let sharing = Sharing { groups_at_once: 1, columns_per_thread: usize::MAX };
    let forks = in_order(runs.par_iter().enumerate().map(|(nth, run)| -> Result<Table> {
        let mut fork = table.fork();
        read_run(reading, &file, run, sharing, &mut fork, parts.len())?;
        // The file's last piece must be written after all others.
        if nth + 1 < runs.len() {
            fork.write_piece(reading)?;
        }
        Ok(fork)
    }))?;
    for fork in forks {
        table.join(fork)?;
    }
    table.finish(reading)
}

/// What the times and values of `parts` decode to. Labels do not count, since they are not kept per row.
fn sample_bytes(file: &File, parts: &[Part], layout: &Layout) -> u64 {
    let is_label = |column: usize| layout.labels.iter().any(|&(label, _)| label == column);
    let cells = parts.iter().map(|part| {
        let columns = part.columns.iter().filter(|&&column| !is_label(column)).count();
        file.longest_column(part).saturating_mul(columns as u64)
    });
    cells.fold(0, u64::saturating_add).saturating_mul(size_of::<f64>() as u64)
}

/// Joins small row groups, since a piece for each would cost the sink as much as a large one.
fn runs<'a>(file: &File, mut parts: &'a [Part], piece_bytes: usize) -> Vec<&'a [Part]> {
    let mut runs = Vec::new();
    while !parts.is_empty() {
        let mut bytes = 0.0;
        let fitting = parts.iter().enumerate().take_while(|&(nth, part)| {
            bytes += file.decoded_bytes(part);
            bytes <= piece_bytes as f64 && (nth == 0 || !part.follows_deferred)
        });
        let (run, rest) = parts.split_at(fitting.count().max(1));
        runs.push(run);
        parts = rest;
    }
    runs
}

/// Adds the rows of `run` to `table`, and writes every piece of them but the last.
///
/// Progress is reported as a share of the file's `all_groups` that are needed.
fn read_run(
    reading: &Reading<'_>,
    file: &File,
    run: &[Part],
    sharing: Sharing,
    table: &mut Table,
    all_groups: usize,
) -> Result<()> {
    for parts in run.chunks(sharing.groups_at_once) {
        let started = in_order(parts.par_iter().map(|part| -> Result<_> {
            let mut group = RowGroup::new(file, part, reading.piece_bytes, sharing.columns_per_thread);
            let batches = group.decode(reading)?;
            Ok((group, batches))
        }))?;
        for (mut group, batches) in started {
            add(reading, &group, batches, table)?;
            while !group.is_done() {
                table.write_piece(reading)?;
                file.release(run);
                let batches = group.decode(reading)?;
                add(reading, &group, batches, table)?;
            }
            reading.advance(1, all_groups)?;
        }
    }
    file.release(run);
    Ok(())
}

fn add(reading: &Reading<'_>, group: &RowGroup<'_>, batches: Vec<Batch>, table: &mut Table) -> Result<()> {
    for batch in batches {
        let first_row = batch.first_row;
        table.add(reading, &group.columns(batch), first_row)?;
    }
    Ok(())
}
