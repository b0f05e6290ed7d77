//! Arrow IPC files and streams. Unless they are compressed, their samples stay where they are.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::Block;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, StreamDecoder, read_footer_length};
use arrow_schema::ArrowError;

use super::decoded;
use super::table::Table;
use crate::error::Result;
use crate::io::read::file::Reading;
use crate::series::SeriesSet;

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// A batch, and the bytes that it was decoded from.
type Decoded = Result<(RecordBatch, Buffer), ArrowError>;

pub(super) fn read_file(reading: &mut Reading<'_>, content: &Buffer) -> Result<SeriesSet> {
    reading.found("Arrow IPC file");
    let batches = decoded(reading, || decode_file(content))?;
    series_of(reading, batches, content.len())
}

pub(super) fn read_stream(reading: &mut Reading<'_>, content: &Buffer) -> Result<SeriesSet> {
    reading.found("Arrow IPC stream");
    let series = series_of(reading, decode_stream(content.clone()), content.len())?;
    if !content.ends_with(&END_OF_STREAM) {
        reading.note("the stream has no end marker, so it may be cut short");
    }
    Ok(series)
}

fn series_of(
    reading: &mut Reading<'_>,
    mut batches: impl Iterator<Item = Decoded>,
    len: usize,
) -> Result<SeriesSet> {
    let (mut table, mut row) = (None, 0);
    while let Some((batch, bytes)) = decoded(reading, || batches.next().transpose())? {
        let rows = batch.num_rows();
        let pieces = reading
            .piece_bytes()
            .map_or(1, |piece| batch.get_array_memory_size().min(8 * bytes.len()) / piece + 1);
        for first in (0..rows).step_by(rows.div_ceil(pieces).max(1)) {
            let piece = batch.slice(first, rows.div_ceil(pieces).min(rows - first));
            let table = match &mut table {
                Some(table) => table,
                None => table.insert(Table::new(reading, &piece)?),
            };
            table.pass_on(reading, row)?;
            table.add(reading, &piece.columns().iter().cloned().map(Some).collect::<Vec<_>>(), row)?;
            reading.pager.release(&bytes);
            row += piece.num_rows();
        }
        reading.advance(bytes.len(), len);
    }
    table.map_or_else(|| SeriesSet::merge(&[]), |table| table.finish(reading))
}

fn decode_stream(mut rest: Buffer) -> impl Iterator<Item = Decoded> {
    let mut decoder = StreamDecoder::new();
    std::iter::from_fn(move || {
        let before = rest.clone();
        while !rest.is_empty() {
            if let Some(batch) = decoder.decode(&mut rest).transpose() {
                return Some(
                    batch.map(|batch| (batch, before.slice_with_length(0, before.len() - rest.len()))),
                );
            }
        }
        decoder.finish().err().map(Err)
    })
}

fn decode_file(bytes: &Buffer) -> Result<impl Iterator<Item = Decoded>, ArrowError> {
    let damaged = || ArrowError::IpcError("its footer is missing or wrong".to_owned());
    let (body, trailer) = bytes.split_last_chunk().ok_or_else(damaged)?;
    let footer_start = body.len().checked_sub(read_footer_length(*trailer)?).ok_or_else(damaged)?;
    let footer = arrow_ipc::root_as_footer(&body[footer_start..]).map_err(|_| damaged())?;
    let mut decoder =
        FileDecoder::new(Arc::new(try_fb_to_schema(footer.schema().ok_or_else(damaged)?)?), footer.version());
    let content = move |block: &Block| {
        let start = usize::try_from(block.offset()).ok()?;
        let len =
            usize::try_from(block.bodyLength()).ok()?.checked_add(block.metaDataLength().try_into().ok()?)?;
        (start.checked_add(len)? <= footer_start).then(|| bytes.slice_with_length(start, len))
    };
    for block in footer.dictionaries().iter().flatten() {
        decoder.read_dictionary(block, &content(block).ok_or_else(damaged)?)?;
    }
    let blocks = footer.recordBatches().into_iter().flatten();
    Ok(blocks.filter_map(move |block| {
        let decode = |content: Buffer| Ok(decoder.read_record_batch(block, &content)?.zip(Some(content)));
        content(block).ok_or_else(damaged).and_then(decode).transpose()
    }))
}
