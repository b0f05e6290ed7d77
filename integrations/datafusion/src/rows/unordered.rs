//! Parts of series from a partition in any order: as many rows as fit a budget are grouped by their keys.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::{HashMap, Result};
use datafusion::execution::SendableRecordBatchStream;

use super::columns::Layout;
use super::keys::Keys;
use super::runs::{Run, Runs};
use super::series::Series;
use super::series_batch::take_series_batch;
use crate::meters::{Held, Meters};

/// What a series takes beside its key and its runs: its place in the map, and two allocations.
const SERIES_BYTES: usize = 96;

pub(crate) struct GroupedSeries {
    runs: Runs,
    layout: Layout,
    keys: Keys,
    meters: Arc<Meters>,
    budget: usize,
    /// The series of the last rows that were grouped, and the memory of their keys and runs.
    ready: VecDeque<Series>,
    memory: Option<Held>,
}

impl GroupedSeries {
    /// It groups rows until they take about `budget` bytes.
    pub(crate) fn new(
        stream: SendableRecordBatchStream,
        layout: &Layout,
        budget: usize,
        meters: &Arc<Meters>,
    ) -> Result<Self> {
        meters.bound_by_itself();
        Ok(Self {
            keys: Keys::new(&stream.schema(), &layout.keys)?,
            runs: Runs::new(stream, 0),
            layout: layout.clone(),
            meters: Arc::clone(meters),
            budget,
            ready: VecDeque::new(),
            memory: None,
        })
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The next few series. One may come again in a later batch of series, with other rows. There are none at
    /// the end.
    pub(crate) async fn next_series_batch(&mut self) -> Result<Vec<Series>> {
        if self.ready.is_empty() {
            self.group().await?;
        }
        Ok(take_series_batch(&mut self.ready))
    }

    async fn group(&mut self) -> Result<()> {
        let clock = self.meters.clock();
        let memory = self.memory.insert(self.meters.hold(0)?);
        let mut positions: HashMap<Vec<u8>, usize> = HashMap::default();
        while self.ready.is_empty() || self.meters.held_bytes() < self.budget {
            self.runs.fill(&self.layout, &self.keys, &self.meters, &clock).await?;
            if self.runs.key().is_none() {
                break;
            }
            let mut bytes = 0;
            while let Some(key) = self.runs.key() {
                let position = *positions.entry_ref(key).or_insert_with(|| {
                    bytes += 2 * key.len() + SERIES_BYTES;
                    self.ready.push_back(Series { key: key.into(), runs: Vec::new() });
                    self.ready.len() - 1
                });
                self.ready[position].runs.extend(self.runs.take());
                // A vector that doubles is three quarters full on average.
                bytes += size_of::<Run>() * 4 / 3;
            }
            memory.grow(bytes)?;
        }
        self.meters.series.add(self.ready.len());
        Ok(())
    }
}
