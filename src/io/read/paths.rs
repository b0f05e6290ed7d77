//! Finding the files in folders.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::limits::MAX_FOLDER_DEPTH;

/// Partitions by these split a series in time, so they are not its labels.
const TIME_PARTITIONS: [&str; 9] = ["year", "month", "week", "day", "hour", "minute", "date", "dt", "ds"];
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A backfill's manifest. Like other tools, we skip it when we read its folder.
pub(crate) const MANIFEST_NAME: &str = "_manifest";

pub(super) struct InputFile {
    /// `None` is standard input.
    pub(super) path: Option<PathBuf>,
    pub(super) name: String,
    /// At least 1, since it weighs the file's progress.
    pub(super) size: u64,
    /// The `name=value` folders that it lies in: columns that a partitioned table leaves out.
    pub(super) partition: Vec<(String, String)>,
}

/// A path that is safe on a terminal.
pub(super) fn name_of(path: &Path) -> String {
    path.display().to_string().replace(char::is_control, "\u{fffd}")
}

/// The file at `path`, or those below it in the order of their names.
pub(super) fn files_at(path: &Path) -> Result<Vec<InputFile>> {
    if path == Path::new("-") {
        return Ok(vec![InputFile {
            path: None,
            name: "standard input".to_owned(),
            size: 1,
            partition: vec![],
        }]);
    }
    let mut files = Vec::new();
    // A shell's `table/*/*.csv` must give the labels that `table` does.
    let mut partition: Vec<_> =
        path.ancestors().take_while(|path| !path.ends_with("..")).skip(1).filter_map(partition_of).collect();
    partition.reverse();
    walk(path, &partition, 0, &mut files)?;
    Ok(files)
}

fn walk(path: &Path, partition: &[(String, String)], depth: usize, files: &mut Vec<InputFile>) -> Result<()> {
    let name = name_of(path);
    let failed = |cause| Error::io(&name, cause);
    let metadata = fs::metadata(path).map_err(failed)?;
    if !metadata.is_dir() {
        let (path, size, partition) = (Some(path.to_owned()), metadata.len().max(1), partition.to_vec());
        files.push(InputFile { path, name, size, partition });
        return Ok(());
    }
    if depth == MAX_FOLDER_DEPTH {
        return Err(Error::input(name, format_args!("folders nest more than {MAX_FOLDER_DEPTH} deep")));
    }
    let partition: Vec<_> = partition.iter().cloned().chain(partition_of(path)).collect();
    let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.file_name()));
    let mut entries = entries.collect::<std::io::Result<Vec<_>>>().map_err(failed)?;
    entries.retain(|entry| !is_bookkeeping(&entry.to_string_lossy()));
    entries.sort();
    entries.iter().try_for_each(|entry| walk(&path.join(entry), &partition, depth + 1, files))
}

/// Hidden files, and what Spark and Dask put beside a table.
fn is_bookkeeping(name: &str) -> bool {
    name.starts_with('.')
        || matches!(name, "_SUCCESS" | "_metadata" | "_common_metadata" | "_temporary" | MANIFEST_NAME)
}

fn partition_of(folder: &Path) -> Option<(String, String)> {
    let (name, value) = folder.file_name()?.to_str()?.split_once('=')?;
    let is_label = !name.is_empty() && !TIME_PARTITIONS.contains(&&*name.to_lowercase());
    (is_label && value != NULL_PARTITION).then(|| (percent_decoded(name), percent_decoded(value)))
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece
            .split_at_checked(2)
            .and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)))
        {
            Some((byte, rest)) => bytes.extend(std::iter::once(byte).chain(rest.bytes())),
            None => bytes.extend(std::iter::once(b'%').chain(piece.bytes())),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}
