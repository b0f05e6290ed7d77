//! Scanning the samples of a dataset, wherever they are.

use std::sync::{Arc, Mutex};

use super::gather::{Gathered, GatheringSink};
use super::streamed::StreamedSeries;
use crate::error::Result;
use crate::io::order::Order;
use crate::io::read::blocks::{Blocks, IndexSelection};
use crate::io::read::options::Options;
use crate::io::read::sink::{Fragment, FragmentSink};
use crate::io::scan::{Scan, ScanFilter, StoredSeries};
use crate::series::SeriesSet;
use crate::sync::lock;

/// Parquet is streamed until its scans have decoded this many times its rows, and is then copied. That
/// happens with many scans, or if each series is spread over hundreds of files.
const MOST_DECODINGS: usize = 8;

pub(super) enum DatasetSamples {
    Memory(SeriesSet),
    Blocks(Blocks),
    Spilled(Arc<dyn StoredSeries>),
    Streamed(Box<Streaming>),
}

/// Parquet that is streamed, until copying it becomes cheaper.
pub(super) struct Streaming {
    options: Options,
    state: Mutex<StreamingState>,
}

#[derive(Clone)]
enum StreamingState {
    /// `decoded_rows` counts the rows that all scans so far have decoded.
    Streamed {
        series: Arc<StreamedSeries>,
        decoded_rows: usize,
    },
    Copied(Arc<dyn StoredSeries>),
}

impl DatasetSamples {
    pub(super) fn of(gathered: Gathered, options: &Options) -> Self {
        match gathered {
            Gathered::Memory(series) => Self::Memory(series),
            Gathered::Spilled(spilled) => Self::Spilled(Arc::new(spilled)),
            Gathered::Streamed(streamed) => {
                let state =
                    Mutex::new(StreamingState::Streamed { series: Arc::new(streamed), decoded_rows: 0 });
                Self::Streamed(Box::new(Streaming { options: options.clone(), state }))
            }
        }
    }

    /// The `wanted` series, in the `order` in which they were gathered.
    pub(super) fn scan(&self, wanted: ScanFilter, order: Order) -> Result<Scan<'_>> {
        let series: Arc<dyn StoredSeries> = match self {
            Self::Blocks(blocks) => {
                let mut scan = IndexSelection::scan(blocks, wanted)?;
                order.sort(scan.series.labels(), &mut scan.rows);
                return Ok(scan);
            }
            Self::Memory(series) => Arc::new(series.clone()),
            Self::Spilled(spilled) => Arc::clone(spilled),
            Self::Streamed(streaming) => streaming.series_for(&wanted, order)?,
        };
        Ok(Scan { rows: wanted.rows_of(series.labels()), series, wanted })
    }
}

impl Streaming {
    fn series_for(&self, wanted: &ScanFilter, order: Order) -> Result<Arc<dyn StoredSeries>> {
        // The lock is not held while threads work, since one of them may take up another scan meanwhile.
        let state = lock(&self.state).clone();
        let (streamed, decoded) = match state {
            StreamingState::Copied(copy) => return Ok(copy),
            StreamingState::Streamed { series, decoded_rows } => (series, decoded_rows),
        };
        let decoded = decoded + streamed.decoded_rows(&wanted.rows_of(streamed.labels()));
        if decoded <= MOST_DECODINGS * streamed.deferred_rows() {
            if let StreamingState::Streamed { decoded_rows, .. } = &mut *lock(&self.state) {
                *decoded_rows = decoded;
            }
            return Ok(streamed);
        }
        let gather = GatheringSink::new(&self.options, 1);
        streamed.copy_to(&self.options.wanted(), |position, series| {
            gather.write(Fragment::owned(position, series))
        })?;
        let copy: Arc<dyn StoredSeries> = match gather.finish(order)? {
            Gathered::Memory(series) => Arc::new(series),
            Gathered::Streamed(streamed) => Arc::new(streamed),
            Gathered::Spilled(spilled) => Arc::new(spilled),
        };
        *lock(&self.state) = StreamingState::Copied(Arc::clone(&copy));
        Ok(copy)
    }
}
