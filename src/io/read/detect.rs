//! Finding a file's compression, encoding and format from its content, and calling that format.

use arrow_buffer::Buffer;

use super::arrow::{ipc, parquet};
use super::bytes::{self, Content, Opened};
use super::reading::Reading;
use super::{csv, exposition, json, text};
use crate::error::{Error, Result};

/// Reads the file, whatever its format, and writes its samples to the sink.
pub(super) fn read(reading: &mut Reading<'_>) -> Result<()> {
    let content = open(reading)?;
    if let Some(what) = bytes::foreign_format(&content) {
        return Err(reading.refuse(format!("this is {what}")));
    }
    #[cfg(feature = "remote-read")]
    if let Some((format, series)) = super::server::bodies::read_saved(&reading.file.name, &content) {
        reading.found(format);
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
fn open(reading: &mut Reading<'_>) -> Result<Buffer> {
    let opened = bytes::open(reading.file.path(), reading.options.copies_files);
    match opened.map_err(|cause| Error::io(&reading.file.name, cause))? {
        Opened::Unpacked((compression, content)) => {
            let content = unwrapped(reading, compression, content)?;
            reading.begin(&content);
            Ok(content)
        }
        Opened::Stored(content) => {
            let content = reading.adopt(content);
            reading.begin(&content);
            let unpacked = bytes::unpack(&content, reading.pager.reader(&content));
            match unpacked {
                Some((compression, unpacked)) => unwrapped(reading, compression, unpacked),
                None => Ok(content),
            }
        }
    }
}

fn read_text(reading: &mut Reading<'_>, mut content: Buffer) -> Result<()> {
    if let Some(decoded) = text::from_utf16(&content, &reading.pager) {
        content = unwrapped(reading, "UTF-16", decoded)?;
    }
    let text = reading.pager.text(&content).map_err(|offset| {
        if content.iter().take(1 << 10).any(|&byte| byte == 0) {
            return reading.refuse("this is neither text, Arrow nor Parquet");
        }
        reading.refuse_at(&content, offset, "the text is not UTF-8; save it as UTF-8 or UTF-16")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    // A sample takes 16 bytes, and its text seldom less than half of that.
    reading.announce(2 * text.len() as u64);
    if text.trim_start().is_empty() {
        reading.found("empty");
        Ok(())
    } else if json::is_json(text) {
        json::read(reading, text)
    } else if let Some(flavour) = exposition::flavour_of(text) {
        exposition::read(reading, text, flavour)
    } else {
        csv::read(reading, text)
    }
}

/// Goes on with the `content` that undoing a compression or an encoding gave, or refuses the file.
fn unwrapped(reading: &mut Reading<'_>, wrapping: &str, content: std::io::Result<Content>) -> Result<Buffer> {
    reading.found(wrapping);
    let content = content.map_err(|cause| reading.refuse(format!("reading {wrapping} failed: {cause}")))?;
    Ok(reading.adopt(content))
}
