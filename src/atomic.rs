//! Writing a file so that it is either whole or as it was.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// The place in an error of a writer that does not know where its bytes go.
pub(crate) const OUTPUT: &str = "output";

const BUFFER_BYTES: usize = 1 << 16;

/// [`write_file`] with all the content at once.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_file(path, |out| out.write_all(bytes).map_err(|cause| Error::io(OUTPUT, cause)))
}

/// Lets `write` fill a temporary file, and renames that to `path` if it succeeds.
///
/// A device or a pipe is written directly, and a symbolic link is followed.
///
/// ```
/// # #[cfg(feature = "io")] {
/// use windrow::io::{Format, Reader, Writer, write_file};
///
/// let series = Reader::new().read(["examples/node.dump.txt"])?.series;
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("node.parquet");
/// write_file(path, |out| Writer::new(Format::Parquet).write_series(&series, out))?;
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// The error of `write`, or [`Error::Io`] if the file cannot be created, written or renamed.
pub fn write_file(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    let failed = |cause| Error::io(path.display(), cause);
    // These lead to whatever the shell has opened, which a rename would take away from it.
    match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") => return fill(std::io::stdout(), path, write),
        Some("/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2") => return fill(std::io::stderr(), path, write),
        _ if path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") => {
            return fill(File::options().append(true).open(path).map_err(failed)?, path, write);
        }
        _ => {}
    }
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(File::create(path).map_err(failed)?, path, write);
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = folder_of(&target);
    let fill_file = |file: &File| {
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions()).map_err(failed)?;
        }
        fill(file, path, write)?;
        file.sync_all().map_err(failed)
    };
    // The name is hidden, so reading the folder skips it.
    let mut names = tempfile::Builder::new();
    names.prefix(".windrow");
    #[cfg(target_os = "linux")]
    if let Some(file) = unnamed::create(folder) {
        fill_file(&file)?;
        let named = names.make_in(folder, |name| unnamed::link(&file, name));
        return named.and_then(|named| persist(named, &target)).map_err(failed);
    }
    // `create_new` gives it the usual permissions.
    let named = names.make_in(folder, |name| File::create_new(name)).map_err(failed)?;
    fill_file(named.as_file())?;
    persist(named, &target).map_err(failed)
}

/// Files that get a name only when they are whole, so that a process that is killed leaves nothing.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, OFlags};

    const OPEN_FILES: &str = "/proc/self/fd";

    /// `None` if the file system has no such files, or if one could not be named later.
    pub(super) fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, 0o666.into()).ok()?;
        Path::new(OPEN_FILES).is_dir().then(|| File::from(file))
    }

    pub(super) fn link(file: &File, name: &Path) -> std::io::Result<()> {
        let handle = format!("{OPEN_FILES}/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, handle, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

/// [`write_file`] through a fixed temporary name, so that the next try replaces what a killed one left.
#[cfg(feature = "backfill")]
pub(crate) fn write_resumable(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let failed = |cause| Error::io(path.display(), cause);
    let name = hidden_beside(path, "partial");
    let file = File::options().write(true).create(true).truncate(false).open(&name).map_err(failed)?;
    if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        return Err(failed(std::io::Error::other("another process is writing it")));
    }
    let temporary = NamedTempFile::from_parts(file, tempfile::TempPath::try_from_path(name).map_err(failed)?);
    temporary.as_file().set_len(0).map_err(failed)?;
    fill(temporary.as_file(), path, write)?;
    temporary.as_file().sync_all().map_err(failed)?;
    persist(temporary, path).map_err(failed)
}

/// `.name.extension`, in the folder of `path`.
#[cfg(feature = "backfill")]
pub(crate) fn hidden_beside(path: &Path, extension: &str) -> std::path::PathBuf {
    path.with_file_name(format!(".{}.{extension}", path.file_name().unwrap_or_default().display()))
}

/// Lets `write` fill `file` through a buffer. Errors name `path`.
fn fill(
    file: impl Write + Send,
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
    write(&mut out).map_err(|error| match error {
        Error::Io { place, cause } if place == OUTPUT => Error::io(path.display(), cause),
        other => other,
    })?;
    out.flush().map_err(|cause| Error::io(path.display(), cause))
}

/// Renames a file whose content is on the disk.
fn persist<F>(temporary: NamedTempFile<F>, target: &Path) -> std::io::Result<()> {
    temporary.persist(target).map_err(|failure| failure.error)?;
    // The new name is durable only once its folder is, on systems that can open a folder.
    if let Ok(folder) = File::open(folder_of(target)) {
        folder.sync_all()?;
    }
    Ok(())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
