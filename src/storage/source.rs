//! Series that come whole, batch by batch.

use super::Storage;
use super::catalog::Catalog;
use super::listing::Listing;
use super::merge::MergeBuffers;
use super::request::ScanRequest;
use crate::error::Result;
use crate::series::SeriesSet;

/// A storage is copied out in batches of about this many samples.
const BATCH_SAMPLES: usize = 1 << 20;

/// The batches of one scan. A host's own error goes in [`Error::Source`](crate::Error::Source).
pub type Batches<'a> = Box<dyn Iterator<Item = Result<SeriesSet>> + 'a>;

/// What a plan reads. A [`SeriesSet`] is a source of one batch, and every [`Storage`] is a source.
///
/// Implement this for series that arrive whole, one after another. For chunks, or for files that are
/// split by time, implement [`Storage`].
///
/// ```
/// use windrow::{Batches, Result, ScanRequest, SeriesSet, Source};
///
/// struct Shards(Vec<SeriesSet>);
///
/// impl Source for Shards {
///     fn scan(&self, _request: &ScanRequest<'_>) -> Result<Batches<'_>> {
///         Ok(Box::new(self.0.iter().cloned().map(Ok)))
///     }
/// }
/// ```
pub trait Source: Sync {
    /// Yields at least the requested samples. The executor filters again, so more does no harm.
    ///
    /// All batches must have one time unit. A series may not occur in two of them, except that
    /// the last series of a batch may go on, in time order, as the first of the next. Any other
    /// repeat fails the query with [`Error::Input`](crate::Error::Input).
    ///
    /// # Errors
    ///
    /// If the scan cannot begin. A later failure is an item of the iterator, and either fails the query. A
    /// host's own error goes in [`Error::Source`](crate::Error::Source).
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>>;

    /// Whether the last series of a batch may go on in the next. If not, it need not be copied and held back.
    #[doc(hidden)]
    fn splits_series(&self) -> bool {
        true
    }

    /// The storage that this source is, if it is one. An executor then reads its chunks, and does not
    /// call [`scan`](Self::scan). Only a source that wraps another needs to implement this.
    fn as_storage(&self) -> Option<&dyn Storage> {
        None
    }

    /// A storage that serves only this `request`, if the source prepares one for each scan, for instance by
    /// joining what several indexes give. An executor then reads its chunks, and does not call
    /// [`scan`](Self::scan).
    ///
    /// # Errors
    ///
    /// If the storage cannot be prepared, which fails the query. The default gives `None`, and never fails.
    fn storage_for(&self, _request: &ScanRequest<'_>) -> Result<Option<Box<dyn Storage + '_>>> {
        Ok(None)
    }
}

impl Source for SeriesSet {
    fn scan(&self, _request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        Ok(Box::new(std::iter::once(Ok(self.clone()))))
    }
}

impl<S: Storage> Source for S {
    /// Copies the requested samples out, merged, and with all their labels.
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        let catalog = catalog_of(self, request)?;
        let mut rows = 0..catalog.labels().len() as u32;
        let mut buffers = MergeBuffers::default();
        Ok(Box::new(std::iter::from_fn(move || {
            (!rows.is_empty()).then(|| copy_batch(&catalog, &mut rows, BATCH_SAMPLES, &mut buffers))
        })))
    }

    fn as_storage(&self) -> Option<&dyn Storage> {
        Some(self)
    }
}

fn catalog_of<'a>(storage: &'a dyn Storage, request: &ScanRequest<'_>) -> Result<Catalog<'a>> {
    let request = request.clone().with_all_labels();
    let mut listing = Listing::new(&request, storage.unit());
    for shard in 0..storage.shards() {
        storage.list(shard, &request, &mut listing)?;
    }
    Catalog::join(storage, &request, vec![listing])
}

/// The requested samples of a storage, as one set.
#[cfg(feature = "io")]
pub(crate) fn copy_all(storage: &dyn Storage, request: &ScanRequest<'_>) -> Result<SeriesSet> {
    let catalog = catalog_of(storage, request)?;
    copy_batch(&catalog, &mut (0..catalog.labels().len() as u32), usize::MAX, &mut MergeBuffers::default())
}

/// Takes series from `rows` until they have `enough_samples`.
fn copy_batch(
    catalog: &Catalog<'_>,
    rows: &mut std::ops::Range<u32>,
    enough_samples: usize,
    buffers: &mut MergeBuffers,
) -> Result<SeriesSet> {
    let mut batch = SeriesSet::builder(catalog.unit());
    let mut copied = 0;
    for row in rows {
        let samples = catalog.mixed(row, buffers)?;
        let series = batch.sorted_series(catalog.labels().row(row as usize).iter());
        batch.extend_mixed(series, samples)?;
        copied += samples.len();
        if copied >= enough_samples {
            break;
        }
    }
    batch.build()
}
