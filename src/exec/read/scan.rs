//! Asking for the series of a scan node, and cutting them into batches.

use super::batch::Batch;
use super::source::{ReadBatch, WholeSeries};
use crate::error::Result;
use crate::exec::context::Context;
use crate::plan::NodeIndex;
use crate::plan::lower::Pass;
use crate::series::SeriesSet;
use crate::storage::{Batches, Catalog, Listing, ScanRequest, Source, Storage};

/// Many small shards share listings, since setting one up takes as long as adding a hundred series.
const LISTINGS_PER_THREAD: usize = 8;

/// Gives the samples of a plan's scan nodes.
pub(crate) trait Scanner: Sync {
    fn scan(&self, node: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>>;
}

/// The forms in which a [`Scanner`] can give series.
pub(crate) enum Scanned<'a> {
    Storage(&'a dyn Storage),
    /// A storage that was made for this scan.
    OwnStorage(Box<dyn Storage + 'a>),
    /// A host's batches, which are checked for a series that occurs twice.
    HostBatches {
        batches: Batches<'a>,
        splits_series: bool,
    },
    /// Batches that are known to hold each series once.
    OwnBatches(Batches<'a>),
}

impl Scanner for &dyn Source {
    fn scan(&self, _: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        if let Some(storage) = self.as_storage() {
            return Ok(Scanned::Storage(storage));
        }
        match self.storage_for(request)? {
            Some(storage) => Ok(Scanned::OwnStorage(storage)),
            None => {
                let batches = Source::scan(*self, request)?;
                Ok(Scanned::HostBatches { batches, splits_series: self.splits_series() })
            }
        }
    }
}

impl Scanner for SeriesSet {
    fn scan(&self, _: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        Source::scan(self, request).map(Scanned::OwnBatches)
    }
}

/// Gives `read` every series of the scan `node` once, whole.
pub(in crate::exec) fn scan(
    context: Context<'_>,
    scanner: &dyn Scanner,
    node: NodeIndex,
    pass: &Pass,
    read: ReadBatch<'_>,
) -> Result<()> {
    let matchers = context.plan.matchers(node);
    let request = ScanRequest::new(matchers, pass.times_ms.clone()).with_stop(context.workers.stop.clone());
    let scanned = scanner.scan(node, &request)?;
    context.report.count(|statistics| statistics.scans += 1);
    let mut count_and_read = |batch: Batch<'_>| {
        let series = batch.rows.len();
        let samples = if series == 0 { 0 } else { read(batch)? };
        context.report.count(|statistics| {
            statistics.series += series;
            statistics.samples += samples;
        });
        Ok(samples)
    };
    let mut read_storage = |storage: &dyn Storage| {
        let catalog = catalog(context, storage, request.clone(), pass.labels.as_deref())?;
        count_and_read(Batch::of_catalog(&catalog)).map(drop)
    };
    match scanned {
        Scanned::Storage(storage) => read_storage(storage),
        Scanned::OwnStorage(storage) => read_storage(&*storage),
        Scanned::HostBatches { batches, splits_series } => {
            WholeSeries::new(context, &request, &mut count_and_read).of_host(splits_series).read(batches)
        }
        Scanned::OwnBatches(batches) => {
            WholeSeries::new(context, &request, &mut count_and_read).read(batches)
        }
    }
}

/// Lists the series of a storage. The query reads only `labels` of them, if those are given.
fn catalog<'a>(
    context: Context<'_>,
    storage: &'a dyn Storage,
    request: ScanRequest<'_>,
    labels: Option<&[String]>,
) -> Result<Catalog<'a>> {
    let Some(labels) = labels else {
        return list(context, storage, &request);
    };
    let unapplied = request.matchers().iter().filter(|matcher| !storage.applies(matcher));
    let names = labels.iter().map(String::as_str).chain(unapplied.map(|matcher| matcher.label()));
    let catalog = list(context, storage, &request.clone().with_labels(names))?;
    // Series that differ only in their type or unit collide, and only all their labels tell if they do.
    if catalog.has_all_labels() || catalog.labels().type_and_unit().all(|column| column.is_constant()) {
        return Ok(catalog);
    }
    list(context, storage, &request)
}

fn list<'a>(
    context: Context<'_>,
    storage: &'a dyn Storage,
    request: &ScanRequest<'_>,
) -> Result<Catalog<'a>> {
    let shards: Vec<usize> = (0..storage.shards()).collect();
    let per_morsel = shards.len().div_ceil(LISTINGS_PER_THREAD * context.workers.threads()).max(1);
    let listings = context.workers.map(shards.chunks(per_morsel).collect(), |shards| {
        let mut listing = Listing::new(request, storage.unit());
        for &shard in shards {
            request.check()?;
            storage.list(shard, request, &mut listing)?;
        }
        Ok(listing)
    })?;
    Catalog::join(storage, request, listings)
}
