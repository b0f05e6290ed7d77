//! Finding the files and blocks in folders, and telling URLs from paths.

use std::fs;
use std::path::{Path, PathBuf};

use super::partition::Partition;
use crate::error::{Error, Message, Result};
use crate::limits::MAX_FOLDER_DEPTH;
use crate::printable::name_of;

/// What Spark, Databricks and Dask put beside a table starts with one of these.
const BOOKKEEPING: [&str; 7] = [
    "_SUCCESS",
    "_committed_",
    "_started_",
    "_metadata",
    "_common_metadata",
    "_temporary",
    "_spark_metadata",
];

pub(super) struct InputFile {
    pub(super) location: Location,
    pub(super) name: String,
    /// At least 1, since it weighs the file's progress.
    pub(super) size: u64,
    /// The `name=value` folders that it lies in: columns that a partitioned table leaves out.
    pub(super) partition: Vec<Partition>,
}

pub(super) enum Location {
    StandardInput,
    File(PathBuf),
    /// A data directory, a block or a folder of blocks.
    Blocks(PathBuf),
    /// A URL, which may hold credentials.
    Server(#[cfg_attr(not(feature = "remote-read"), allow(dead_code))] String),
}

impl InputFile {
    fn at(location: Location, name: &str) -> Self {
        Self { location, name: name.to_owned(), size: 1, partition: Vec::new() }
    }

    /// Bytes that come from no path.
    pub(super) fn unnamed(name: &str) -> Self {
        Self::at(Location::StandardInput, name)
    }

    /// `None` unless it is a file.
    pub(super) fn path(&self) -> Option<&Path> {
        if let Location::File(path) = &self.location { Some(path) } else { None }
    }
}

/// The URL that `path` spells, if it is one.
pub(crate) fn url_of(path: &Path) -> Option<&str> {
    let is_web = |scheme: &str| ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    path.to_str().filter(|text| text.split_once("://").is_some_and(|(scheme, _)| is_web(scheme)))
}

/// A URL without its user and its query, either of which may be a credential.
fn public_part(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    name_of(format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()).as_ref())
}

/// The input at `path`, or the inputs below it in the order of their names. `notes` gets what was passed
/// over.
pub(super) fn files_at(path: &Path, notes: &mut Vec<Message>) -> Result<Vec<InputFile>> {
    if path == Path::new("-") {
        return Ok(vec![InputFile::unnamed("standard input")]);
    }
    if let Some(url) = url_of(path) {
        return Ok(vec![InputFile::at(Location::Server(url.to_owned()), &public_part(url))]);
    }
    if path.to_string_lossy().contains("/api/v1/") && !path.exists() {
        // The text is not shown, since it may hold a password.
        return Err(Error::input("a URL", "it must start with http:// or https://"));
    }
    // A shell's `table/*/*.csv` must give the labels that `table` does.
    let parents = path.ancestors().take_while(|path| !path.ends_with("..")).skip(1);
    let mut partition: Vec<_> = parents.filter_map(Partition::of).collect();
    partition.reverse();
    let mut walk = Walk { files: Vec::new(), notes };
    walk.visit(path, &partition, 0)?;
    Ok(walk.files)
}

struct Walk<'a> {
    files: Vec<InputFile>,
    notes: &'a mut Vec<Message>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, partition: &[Partition], depth: usize) -> Result<()> {
        let name = name_of(path);
        let failed = |cause| Error::io(&name, cause);
        let metadata = fs::metadata(path).map_err(failed)?;
        if !metadata.is_dir() {
            let size = metadata.len().max(1);
            self.files.push(InputFile {
                location: Location::File(path.to_owned()),
                name,
                size,
                partition: partition.to_vec(),
            });
            return Ok(());
        }
        if windrow_tsdb::Directory::is_at(path) {
            self.files.push(InputFile::at(Location::Blocks(path.to_owned()), &name));
            return Ok(());
        }
        if depth == MAX_FOLDER_DEPTH {
            return Err(Error::input(name, format_args!("folders nest more than {MAX_FOLDER_DEPTH} deep")));
        }
        if path.join("_delta_log").is_dir() {
            return Err(Error::input(
                name,
                "this is a Delta table, whose files may hold deleted rows; export it first",
            ));
        }
        let partition: Vec<_> = partition.iter().cloned().chain(Partition::of(path)).collect();
        let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.file_name()));
        let mut entries = entries.collect::<std::io::Result<Vec<_>>>().map_err(failed)?;
        // The order of the files decides that of series and duplicates, so the file system must not.
        entries.sort();
        for entry in entries {
            let entry_path = path.join(&entry);
            match entry.to_string_lossy() {
                entry if is_bookkeeping(&entry) => {}
                entry if entry.starts_with('_') && !entry.contains('.') && entry_path.is_file() => {
                    let name = name_of(&entry_path);
                    self.notes.push(
                        format!("{name}: skipped as a side file; to read it, give its own path").into(),
                    );
                }
                _ => self.visit(&entry_path, &partition, depth + 1)?,
            }
        }
        Ok(())
    }
}

/// Whether a file is hidden, or describes the table in its folder and holds none of its rows.
fn is_bookkeeping(name: &str) -> bool {
    name.starts_with('.') || name == "_manifest" || BOOKKEEPING.iter().any(|prefix| name.starts_with(prefix))
}
