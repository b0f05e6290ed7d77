//! Arrow IPC files and streams. Unless they are compressed, their samples stay where they are.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::Block;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, StreamDecoder, read_footer_length};
use arrow_schema::ArrowError;

use super::refusal::decoded;
use super::table::ArrowTable;
use crate::error::Result;
use crate::io::read::reading::FileReading;

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// A compressed message is taken to unpack to at most this many times its size, for slicing its batch.
const USUAL_EXPANSION: usize = 8;

/// A batch, and the bytes that it was decoded from.
type DecodedMessage = Result<(RecordBatch, Buffer), ArrowError>;

pub(in crate::io::read) fn read_file(reading: &mut FileReading<'_>, content: &Buffer) -> Result<()> {
    reading.record_format("Arrow IPC file");
    // The lack of a footer is reported when the file is decoded.
    let footer = footer_of(content).map(|(footer, _)| footer);
    expect_our_byte_order(reading, footer.and_then(|footer| footer.schema()))?;
    let blocks = footer
        .into_iter()
        .flat_map(|footer| footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten());
    let messages = blocks.filter_map(|block| measure(content.get(block.offset() as usize..)?));
    let bytes = expect_room(reading, content.len(), messages.map(|(unpacked, _)| unpacked))?;
    let batches = decoded(&reading.file.name, || decode_file(content))?;
    read_batches(reading, batches, content.len(), bytes)
}

pub(in crate::io::read) fn read_stream(reading: &mut FileReading<'_>, content: &Buffer) -> Result<()> {
    reading.record_format("Arrow IPC stream");
    // A stream's first message is its schema, after a marker and a length.
    let first = content.get(8..).and_then(|message| arrow_ipc::root_as_message(message).ok());
    expect_our_byte_order(reading, first.and_then(|message| message.header_as_schema()))?;
    let messages = std::iter::successors(measure(content), |(_, rest)| measure(rest));
    let bytes = expect_room(reading, content.len(), messages.map(|(unpacked, _)| unpacked))?;
    read_batches(reading, decode_stream(content.clone()), content.len(), bytes)?;
    if !content.ends_with(&END_OF_STREAM) {
        reading.note("the stream has no end marker, so it may be cut short");
    }
    Ok(())
}

/// The decoder does not swap bytes, and would read every number wrongly.
fn expect_our_byte_order(reading: &FileReading<'_>, schema: Option<arrow_ipc::Schema<'_>>) -> Result<()> {
    if schema.is_some_and(|schema| !schema.endianness().equals_to_target_endianness()) {
        return Err(
            reading.refuse("it was written with another byte order (endianness); convert it to Parquet")
        );
    }
    Ok(())
}

/// What the message at the start of `bytes` says that it unpacks to, and the bytes after it.
fn measure(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (len, rest) = bytes.strip_prefix(&END_OF_STREAM[..4]).unwrap_or(bytes).split_first_chunk()?;
    let message = arrow_ipc::root_as_message(rest).ok()?;
    let body = rest.get(u32::from_le_bytes(*len) as usize..)?;
    let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
    let buffers = batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers());
    // A compressed buffer starts with its unpacked length, or with -1 if it is stored as it is.
    let lens = buffers.iter().flatten().filter(|buffer| buffer.length() > 0).filter_map(|buffer| {
        i64::from_le_bytes(*body.get(buffer.offset() as usize..)?.first_chunk()?).try_into().ok()
    });
    Some((lens.fold(0, u64::saturating_add), body.get(message.bodyLength() as usize..).unwrap_or_default()))
}

/// Checks what each message says that it unpacks to, since the decoder allocates that much unseen.
/// Returns about how much the file of `len` bytes decodes to.
fn expect_room(
    reading: &mut FileReading<'_>,
    len: usize,
    unpacked: impl Iterator<Item = u64>,
) -> Result<u64> {
    let mut total = 0_u64;
    let mut largest = 0;
    for bytes in unpacked {
        total = total.saturating_add(bytes);
        largest = largest.max(bytes);
    }
    let bytes = total.max(len as u64);
    reading.size_fragments_for(bytes);
    reading.expect_room_to_keep(total)?;
    reading.expect_room_to_decode(largest)?;
    Ok(bytes)
}

/// Writes the `batches` of a file of `len` bytes, which decodes to `decoded_bytes`. Small batches share a
/// fragment, and a large batch is sliced.
fn read_batches(
    reading: &mut FileReading<'_>,
    mut batches: impl Iterator<Item = DecodedMessage>,
    len: usize,
    decoded_bytes: u64,
) -> Result<()> {
    let mut table = None;
    let mut row = 0;
    // How many bytes the open fragment holds at most, and the parts of the file that they come from.
    let mut held_bytes = 0_usize;
    let mut held_messages: Vec<Buffer> = Vec::new();
    while let Some((batch, message)) = decoded(&reading.file.name, || batches.next().transpose())? {
        let rows = batch.num_rows();
        // This is an upper bound, since it counts all of any buffer that the batch shares, even the file's.
        let bytes = batch.get_array_memory_size();
        // The size of the message keeps a shared buffer from cutting a small batch into single rows.
        let slices = bytes.min(message.len().saturating_mul(USUAL_EXPANSION)) / reading.fragment_bytes + 1;
        let slice_rows = rows.div_ceil(slices).max(1);
        for first in (0..rows).step_by(slice_rows) {
            let slice = batch.slice(first, slice_rows.min(rows - first));
            let table = match &mut table {
                Some(table) => table,
                None => table.insert(ArrowTable::new(reading, &slice)?.resumed(reading, decoded_bytes)),
            };
            if held_bytes.saturating_add(bytes) > reading.fragment_bytes {
                table.write_fragment(reading)?;
                for message in held_messages.drain(..) {
                    reading.pager.release(&message);
                }
                held_bytes = 0;
            }
            table.add_batch(reading, &slice, row)?;
            held_bytes = held_bytes.saturating_add(bytes);
            held_messages.push(message.clone());
            row += slice.num_rows();
        }
        reading.advance(message.len(), len)?;
    }
    match table {
        Some(table) => table.finish(reading),
        None => Ok(()),
    }
}

fn decode_stream(mut rest: Buffer) -> impl Iterator<Item = DecodedMessage> {
    let mut decoder = StreamDecoder::new();
    std::iter::from_fn(move || {
        let before = rest.clone();
        while !rest.is_empty() {
            if let Some(batch) = decoder.decode(&mut rest).transpose() {
                let message = before.slice_with_length(0, before.len() - rest.len());
                return Some(batch.map(|batch| (batch, message)));
            }
        }
        decoder.finish().err().map(Err)
    })
}

/// The footer of a file, and the offset at which it starts.
fn footer_of(bytes: &[u8]) -> Option<(arrow_ipc::Footer<'_>, usize)> {
    let (body, trailer) = bytes.split_last_chunk()?;
    let start = body.len().checked_sub(read_footer_length(*trailer).ok()?)?;
    Some((arrow_ipc::root_as_footer(&body[start..]).ok()?, start))
}

fn decode_file(bytes: &Buffer) -> Result<impl Iterator<Item = DecodedMessage>, ArrowError> {
    let damaged = || ArrowError::IpcError("its footer is missing or wrong".to_owned());
    let (footer, footer_start) = footer_of(bytes).ok_or_else(damaged)?;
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
        let Some(message) = content(block) else { return Some(Err(damaged())) };
        let batch = decoder.read_record_batch(block, &message).transpose()?;
        Some(batch.map(|batch| (batch, message)))
    }))
}
