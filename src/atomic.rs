//! Writing a file so that a crash leaves either the old one or the new one.

use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        // Made as any new file is, so that it has the usual permissions.
        let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        file.write_all(bytes).and_then(|()| file.as_file().sync_all())?;
        file.persist(path)?;
        // The new name is durable only once its folder is, on systems that can open a folder.
        std::fs::File::open(folder).map_or(Ok(()), |folder| folder.sync_all())
    };
    write().map_err(|cause| Error::io(path.display(), cause))
}
