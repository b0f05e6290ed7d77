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

pub(super) fn read_file(reading: &mut Reading<'_>, content: &Buffer) -> Result<SeriesSet> {
    reading.found("Arrow IPC file");
    let batches = decoded(reading, || decode_file(content))?;
    series_of(reading, &batches)
}

pub(super) fn read_stream(reading: &mut Reading<'_>, content: &Buffer) -> Result<SeriesSet> {
    reading.found("Arrow IPC stream");
    let batches = decoded(reading, || decode_stream(content.clone()))?;
    if !content.ends_with(&END_OF_STREAM) {
        reading.note("the stream has no end marker, so it may be cut short");
    }
    series_of(reading, &batches)
}

fn series_of(reading: &mut Reading<'_>, batches: &[RecordBatch]) -> Result<SeriesSet> {
    let Some(first) = batches.iter().find(|batch| batch.num_rows() > 0) else {
        return SeriesSet::merge(&[]);
    };
    let (mut table, mut row) = (Table::new(reading, first)?, 0);
    for batch in batches {
        table.add(reading, &batch.columns().iter().cloned().map(Some).collect::<Vec<_>>(), row)?;
        reading.advance(1, batches.len());
        row += batch.num_rows();
    }
    table.finish(reading)
}

fn decode_stream(mut rest: Buffer) -> Result<Vec<RecordBatch>, ArrowError> {
    let (mut decoder, mut batches) = (StreamDecoder::new(), Vec::new());
    while !rest.is_empty() {
        batches.extend(decoder.decode(&mut rest)?);
    }
    decoder.finish().map(|()| batches)
}

fn decode_file(bytes: &Buffer) -> Result<Vec<RecordBatch>, ArrowError> {
    let damaged = || ArrowError::IpcError("its footer is missing or wrong".to_owned());
    let (body, trailer) = bytes.split_last_chunk().ok_or_else(damaged)?;
    let footer_start = body.len().checked_sub(read_footer_length(*trailer)?).ok_or_else(damaged)?;
    let footer = arrow_ipc::root_as_footer(&body[footer_start..]).map_err(|_| damaged())?;
    let mut decoder =
        FileDecoder::new(Arc::new(try_fb_to_schema(footer.schema().ok_or_else(damaged)?)?), footer.version());
    let content = |block: &Block| {
        let start = usize::try_from(block.offset()).ok()?;
        let len =
            usize::try_from(block.bodyLength()).ok()?.checked_add(block.metaDataLength().try_into().ok()?)?;
        (start.checked_add(len)? <= footer_start).then(|| bytes.slice_with_length(start, len))
    };
    for block in footer.dictionaries().iter().flatten() {
        decoder.read_dictionary(block, &content(block).ok_or_else(damaged)?)?;
    }
    let blocks = footer.recordBatches().into_iter().flatten();
    blocks
        .filter_map(|block| {
            content(block)
                .ok_or_else(damaged)
                .and_then(|content| decoder.read_record_batch(block, &content))
                .transpose()
        })
        .collect()
}
