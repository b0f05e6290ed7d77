//! Sharing the files among threads. Small ones are read in groups, so that they can share their tables.

use std::ops::Range;

use super::loaded::ReadReport;
use super::paths::InputFile;
use super::reading::FileReading;
use crate::error::Result;
use crate::sync::lock;

/// A group is full at this many bytes, and a larger file is read on its own.
const GROUP_BYTES: u64 = 8 << 20;

/// Beyond `GROUP_BYTES`, a group takes up to `FILES_IN_LARGE_GROUP` files, as long as that leaves
/// `LEAST_GROUPS` groups for the threads to share.
const LEAST_GROUPS: usize = 16;
const FILES_IN_LARGE_GROUP: usize = 16;

/// Cuts `files` into groups. They do not depend on the number of threads, and so neither do the notes.
pub(super) fn groups(files: &[InputFile]) -> Vec<Range<usize>> {
    let least_files = (files.len() / LEAST_GROUPS).min(FILES_IN_LARGE_GROUP);
    let is_small = |file: &InputFile| file.path().is_some() && file.size < GROUP_BYTES;
    let mut groups: Vec<Range<usize>> = Vec::new();
    let mut bytes = 0;
    for (number, file) in files.iter().enumerate() {
        bytes += file.size;
        let has_room = |group: &Range<usize>| bytes <= GROUP_BYTES || group.len() < least_files;
        match groups.last_mut() {
            Some(group) if is_small(&files[group.start]) && is_small(file) && has_room(group) => {
                group.end += 1
            }
            _ => {
                groups.push(number..number + 1);
                bytes = file.size;
            }
        }
    }
    groups
}

/// Calls `read` on each of the `readings` of one group. A table that a file leaves open is offered to the
/// next file. If that does not take it, it goes back and is closed as part of the file that left it.
pub(super) fn read_group<'a>(
    readings: impl ExactSizeIterator<Item = FileReading<'a>>,
    read: impl Fn(&mut FileReading<'a>) -> Result<()>,
) -> Result<ReadReport> {
    let is_in_group = readings.len() > 1;
    let mut report = ReadReport::default();
    let mut previous: Option<FileReading<'a>> = None;
    for mut reading in readings {
        reading.is_in_group = is_in_group;
        if let Some(previous) = &previous {
            *lock(&reading.inherited) = lock(&previous.left_open).take();
            reading.open_bytes = previous.open_bytes;
        }
        read(&mut reading)?;
        if let Some(previous) = previous.take() {
            *lock(&previous.left_open) = lock(&reading.inherited).take();
            report.append(conclude(previous)?);
        }
        previous = Some(reading);
    }
    if let Some(last) = previous {
        report.append(conclude(last)?);
    }
    Ok(report)
}

/// Closes the table that a file has left open, unless the next file has taken it up.
fn conclude(mut reading: FileReading<'_>) -> Result<ReadReport> {
    let left_open = lock(&reading.left_open).take();
    if let Some(table) = left_open {
        table.close(&mut reading)?;
    }
    Ok(reading.finish())
}
