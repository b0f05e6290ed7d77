//! Finding a file's compression, encoding and format from its content, and calling that format.

use arrow_buffer::Buffer;

use super::arrow::{ipc, parquet};
use super::bytes::{self, Opened, Unpacked};
use super::reading::FileReading;
use super::{csv, exposition, json, text};
use crate::error::{Error, Result};

/// Content that is not UTF-8 is taken to be binary if it has a zero among its first this many bytes.
const BINARY_PROBE_BYTES: usize = 1 << 10;

/// Reads the file, whatever its format, and writes its samples to the sink.
pub(super) fn read(reading: &mut FileReading<'_>) -> Result<()> {
    let content = open(reading)?;
    if let Some(what) = bytes::foreign_format(&content) {
        return Err(reading.refuse(format!("this is {what}")));
    }
    #[cfg(feature = "remote-read")]
    if let Some((format, series)) = super::server::bodies::read_saved(&reading.file.name, &content) {
        reading.record_format(format);
        return reading.write_last(0, series?).map(drop);
    }
    match content.as_slice() {
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => ipc::read_file(reading, &content),
        [0xff, 0xff, 0xff, 0xff, ..] => ipc::read_stream(reading, &content),
        [b'P', b'A', b'R', b'1', ..] => parquet::read(reading, &content),
        _ => read_text(reading, content),
    }
}

/// The file's content, unpacked if it is compressed.
fn open(reading: &mut FileReading<'_>) -> Result<Buffer> {
    let opened = bytes::open(reading.file.path(), reading.options.copies_files);
    match opened.map_err(|cause| Error::io(&reading.file.name, cause))? {
        Opened::Unpacked(unpacked) => {
            let content = use_unpacked(reading, unpacked)?;
            reading.begin_file(&content);
            Ok(content)
        }
        Opened::Stored(content) => {
            let content = reading.use_content(content);
            reading.begin_file(&content);
            let unpacked = bytes::unpack(&content, reading.pager.reader(&content));
            match unpacked {
                Some(unpacked) => use_unpacked(reading, unpacked),
                None => Ok(content),
            }
        }
    }
}

fn read_text(reading: &mut FileReading<'_>, mut content: Buffer) -> Result<()> {
    if let Some(decoded) = text::from_utf16(&content, &reading.pager) {
        content = use_unpacked(reading, decoded)?;
    }
    let text = reading.pager.text(&content).map_err(|offset| {
        if content.iter().take(BINARY_PROBE_BYTES).any(|&byte| byte == 0) {
            return reading.refuse("this is neither text, Arrow nor Parquet");
        }
        reading.refuse_at(&content, offset, "the text is not UTF-8; save it as UTF-8 or UTF-16")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    // A sample takes 16 bytes, and its text seldom less than half of that.
    reading.size_fragments_for(2 * text.len() as u64);
    if text.trim_start().is_empty() {
        reading.record_format("empty");
        Ok(())
    } else if json::is_json(text) {
        json::read(reading, text)
    } else if let Some(flavour) = exposition::flavour_of(text) {
        exposition::read(reading, text, flavour)
    } else {
        csv::read(reading, text)
    }
}

/// Goes on with the content that undoing a compression or an encoding gave, or refuses the file.
fn use_unpacked(reading: &mut FileReading<'_>, unpacked: Unpacked) -> Result<Buffer> {
    let Unpacked { format, content } = unpacked;
    reading.record_format(format);
    let content = content.map_err(|cause| reading.refuse(format!("reading {format} failed: {cause}")))?;
    Ok(reading.use_content(content))
}
