//! Arrow IPC files, whose samples stay in the mapped file.

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::Block;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_schema::ArrowError;

use crate::error::{Error, Result};
use crate::series::{SeriesSet, arrow_60};

pub(super) const MAGIC: &[u8] = b"ARROW1";

pub(super) fn read(name: &str, file: &File) -> Result<SeriesSet> {
    let bytes = super::mapping::map(file).map_err(|cause| Error::io(name, cause))?;
    let batches = decode(&bytes).map_err(|error| Error::input(name, error))?;
    arrow_60::series_set(&batches).map_err(|error| Error::input(name, error))
}

fn decode(bytes: &Buffer) -> Result<Vec<RecordBatch>, ArrowError> {
    let damaged = || ArrowError::IpcError("the file is cut short or damaged".to_owned());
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
