//! Saving and restoring a runtime. docs/formats.md describes the file. The structs here and `StreamClock`
//! are stored in postcard's encoding, which has no names, so their fields must never change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use windrow_kernels::Grid;
use windrow_kernels::mixed::{HistogramPoints, MixedBuffer};
use windrow_kernels::pane::Pane;

use super::Runtime;
use super::cache::{CachedColumn, ResultCache};
use super::chain::PaneChain;
use super::clock::StreamClock;
use super::panes::SeriesPanes;
use crate::envelope::{DAMAGED, Envelope, Words};
use crate::error::{Error, Result};
use crate::exec::{Executor, MergeableState};
use crate::labels::LabelTable;
use crate::plan::Plan;
use crate::series::{Matrix, SampleCopy};
use crate::sync::lock;

const FORMAT: Envelope = Envelope { name: "windrow state file", magic: b"WINDROWS" };
const VALUE_TYPE: &str = "float";

#[derive(Serialize, Deserialize)]
struct SavedRuntime {
    value_type: String,
    /// As a plan file.
    plan: String,
    clock: StreamClock,
    late_samples: u64,
    series: Vec<SavedSeries>,
    /// The chains here, and the caches below, are in the order of their nodes.
    chains: Vec<SavedChain>,
    caches: Vec<Vec<SavedColumn>>,
}

/// What version 2 adds.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct SavedExtension {
    /// The samples of each series that has had a histogram or a start time, by its slot.
    series: BTreeMap<usize, Words>,
    /// The number of a chain and a slot, where the panes' states are mixed.
    mixed_panes: BTreeSet<(usize, usize)>,
    /// The results that are histograms, by the number of their cache and their time.
    results: BTreeMap<(usize, i64), Vec<(SavedLabels, Words)>>,
}

type SavedLabels = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
struct SavedSeries {
    labels: SavedLabels,
    timestamps: Vec<i64>,
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct SavedChain {
    complete_from_ms: i64,
    built_until: i64,
    by_slot: Vec<Vec<SavedPane>>,
}

#[derive(Serialize, Deserialize)]
struct SavedPane {
    number: i64,
    times: Option<(i64, i64)>,
    state: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct SavedColumn {
    time_ms: i64,
    points: Vec<(SavedLabels, f64)>,
}

fn refused(reason: impl Into<String>) -> Error {
    Error::SavedState(reason.into())
}

fn damaged() -> Error {
    refused(DAMAGED)
}

fn label_table<'a>(rows: impl Iterator<Item = &'a SavedLabels>) -> LabelTable {
    let mut table = LabelTable::default();
    for labels in rows {
        table.push(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    }
    table
}

impl Runtime {
    /// Writes the state to `path`: to a temporary name first, so that a crash leaves the old file.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the file cannot be created, written or renamed. Also as for
    /// [`to_bytes`](Self::to_bytes).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::atomic::write(path.as_ref(), &self.to_bytes()?)
    }

    /// The runtime that was [saved](Self::save) to `path`, which must have had this `plan`.
    ///
    /// A later release may compile the same workload to another plan, so keep the plan file or use
    /// [`saved_plan`](Self::saved_plan).
    ///
    /// ```
    /// use windrow::stream::Runtime;
    /// use windrow::{Dialect, Executor, Plan};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let (path, plan) = (folder.path().join("state"), Plan::compile(Dialect::PromQl, ["up"])?);
    /// let mut runtime = Runtime::builder(plan, 0).build()?;
    /// runtime.advance(60_000)?;
    /// runtime.save(&path)?;
    ///
    /// let plan = Runtime::saved_plan(&std::fs::read(&path)?)?;
    /// assert_eq!(Runtime::restore(&path, plan, Executor::new())?.closed_ms(), Some(60_000));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the file cannot be read. Also as for [`from_bytes`](Self::from_bytes).
    pub fn restore(path: impl AsRef<Path>, plan: Plan, executor: Executor) -> Result<Self> {
        let bytes = std::fs::read(&path).map_err(|cause| Error::io(path.as_ref().display(), cause))?;
        Self::from_bytes(&bytes, plan, executor)
    }

    /// The plan that saved state belongs to.
    ///
    /// # Errors
    ///
    /// [`Error::SavedState`] if the bytes are no saved state, are damaged, or have a version that this
    /// release does not know. Also as for [`Plan::from_json`].
    pub fn saved_plan(bytes: &[u8]) -> Result<Plan> {
        let (saved, _) = decode(bytes)?;
        Plan::from_json(&saved.plan)
    }

    /// The content of the file that [`save`](Self::save) writes.
    ///
    /// # Errors
    ///
    /// If a sketch or the state as a whole cannot be encoded.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let series = self.series.slots.iter().enumerate().map(|(position, slot)| {
            let labels = self.series.labels.table().row(position).to_pairs();
            let mut raw = slot.raw.clone();
            for run in self.series.held_runs(slot) {
                raw.extend(&run);
            }
            SavedSeries { labels, timestamps: raw.timestamps, values: raw.values }
        });
        let saved = SavedRuntime {
            value_type: VALUE_TYPE.to_owned(),
            plan: self.plan.to_json(),
            clock: self.clock,
            late_samples: self.late_samples,
            series: series.collect(),
            chains: self.chains.values().map(|chain| save_chain(&lock(chain))).collect::<Result<_>>()?,
            caches: self.caches.values().map(|cache| save_cache(&lock(cache))).collect(),
        };
        FORMAT.seal(&saved, &self.extension()?).map_err(refused)
    }

    fn extension(&self) -> Result<SavedExtension> {
        let mut extension = SavedExtension::default();
        for (position, slot) in self.series.slots.iter().enumerate() {
            if slot.mixed.is_some() {
                let words = slot.mixed_samples(self.clock.unit())?.to_words();
                extension.series.insert(position, Words::new(words));
            }
        }
        for (number, chain) in self.chains.values().map(lock).enumerate() {
            let mixed = chain.by_slot.iter().enumerate().filter(|(_, panes)| panes.is_mixed);
            extension.mixed_panes.extend(mixed.map(|(slot, _)| (number, slot)));
        }
        for (number, cache) in self.caches.values().map(lock).enumerate() {
            for (&time_ms, CachedColumn { matrix, column }) in &cache.by_time {
                for (row, points) in matrix.mixed_rows().enumerate() {
                    let Some(histogram) = points.histogram_points().and_then(|all| all.get(*column)) else {
                        continue;
                    };
                    let mut only = HistogramPoints::new();
                    only.push(0, histogram)?;
                    let saved = (matrix.labels.row(row).to_pairs(), Words::new(only.to_words()));
                    extension.results.entry((number, time_ms)).or_default().push(saved);
                }
            }
        }
        Ok(extension)
    }

    /// [`restore`](Self::restore) from memory.
    ///
    /// # Errors
    ///
    /// [`Error::SavedState`] if the state is damaged, or belongs to another plan. Also as for
    /// [`saved_plan`](Self::saved_plan) and [`RuntimeBuilder::build`](super::RuntimeBuilder::build).
    pub fn from_bytes(bytes: &[u8], plan: Plan, executor: Executor) -> Result<Self> {
        let (saved, mut extension) = decode(bytes)?;
        if Plan::from_json(&saved.plan)?.to_json() != plan.to_json() {
            return Err(refused("it belongs to another plan"));
        }
        let mut runtime = super::RuntimeBuilder { plan, executor, clock: saved.clock }.build()?;
        let unit = runtime.clock.unit();
        if saved.chains.len() != runtime.chains.len()
            || saved.caches.len() != runtime.caches.len()
            || saved.clock.ticks_per_ms != unit.per_millisecond()
        {
            return Err(damaged());
        }
        runtime.late_samples = saved.late_samples;
        let labels = label_table(saved.series.iter().map(|series| &series.labels));
        for (position, SavedSeries { timestamps, values, .. }) in saved.series.into_iter().enumerate() {
            let mut slot = runtime.series.new_slot(labels.row(position)).ok_or_else(damaged)?;
            slot.raw = SampleCopy { timestamps, values };
            slot.facts = slot.raw.samples(unit).map_err(|_| damaged())?.facts();
            if let Some(words) = extension.series.get(&position) {
                let mixed = MixedBuffer::from_words(&words.to_vec()).map_err(|_| damaged())?;
                slot.add_mixed(mixed.samples(unit).map_err(|_| damaged())?);
            }
            if runtime.series.insert(labels.row(position), slot).position() != position {
                return Err(damaged());
            }
        }
        for (number, (chain, saved)) in runtime.chains.values().zip(saved.chains).enumerate() {
            let is_mixed = |slot| extension.mixed_panes.contains(&(number, slot));
            restore_chain(&mut lock(chain), saved, is_mixed, runtime.series.len(), &runtime.clock)
                .ok_or_else(damaged)?;
        }
        for (number, (cache, columns)) in runtime.caches.values().zip(saved.caches).enumerate() {
            for SavedColumn { time_ms, points } in columns {
                let mut matrix = Matrix::empty(Grid::new(time_ms, time_ms, 1)?);
                let rows = matrix.append_rows(label_table(points.iter().map(|(labels, _)| labels)));
                for (mut out, (_, value)) in rows.zip(points) {
                    out.set(0, Some(value));
                }
                for (labels, words) in extension.results.remove(&(number, time_ms)).unwrap_or_default() {
                    let histograms =
                        HistogramPoints::from_words(&words.to_vec(), 1).map_err(|_| damaged())?;
                    matrix.append_rows(label_table(std::iter::once(&labels)));
                    matrix.set_histograms(matrix.len() - 1, histograms);
                }
                lock(cache).insert(matrix);
            }
        }
        Ok(runtime)
    }
}

fn decode(bytes: &[u8]) -> Result<(SavedRuntime, SavedExtension)> {
    let (saved, extension): (SavedRuntime, _) = FORMAT.open(bytes).map_err(refused)?;
    if saved.value_type == VALUE_TYPE {
        Ok((saved, extension))
    } else {
        Err(refused(format!("it holds values of type {:?}", saved.value_type)))
    }
}

/// The floats of a cache. Its histograms go to the [`SavedExtension`].
fn save_cache(cache: &ResultCache) -> Vec<SavedColumn> {
    let mut columns = Vec::new();
    for (&time_ms, CachedColumn { matrix, column }) in &cache.by_time {
        let points =
            matrix.iter().filter_map(|(labels, points)| Some((labels.to_pairs(), points.get(*column)?)));
        columns.push(SavedColumn { time_ms, points: points.collect() });
    }
    columns
}

fn save_chain(chain: &PaneChain) -> Result<SavedChain> {
    let save_pane = |(number, pane): (i64, &Pane<MergeableState>)| {
        Ok(SavedPane {
            number,
            times: pane.times().map(|(first, last, _)| (first, last)),
            state: pane.state().to_bytes()?,
        })
    };
    let by_slot = chain.by_slot.iter().map(|panes| panes.iter().map(save_pane).collect());
    Ok(SavedChain {
        complete_from_ms: chain.complete_from_ms,
        built_until: chain.built_until,
        by_slot: by_slot.collect::<Result<_>>()?,
    })
}

/// `None` if the saved chain is damaged.
fn restore_chain(
    chain: &mut PaneChain,
    saved: SavedChain,
    is_mixed: impl Fn(usize) -> bool,
    slots: usize,
    clock: &StreamClock,
) -> Option<()> {
    chain.complete_from_ms = saved.complete_from_ms;
    chain.built_until = saved.built_until;
    for (slot, panes) in saved.by_slot.into_iter().enumerate() {
        let panes = panes.iter().map(|pane| {
            let times = pane.times.map(|(first, last)| (first, last, clock.unit()));
            let state = MergeableState::from_bytes(chain.kind, is_mixed(slot), &pane.state)?;
            Some((pane.number, Pane::from_parts(state, times)))
        });
        let mut panes = SeriesPanes::from_sorted(panes.collect::<Option<_>>()?, is_mixed(slot))?;
        chain.merge_coarse(&mut panes, clock).ok()?;
        chain.by_slot.push(panes);
    }
    (chain.by_slot.len() <= slots).then_some(())
}
