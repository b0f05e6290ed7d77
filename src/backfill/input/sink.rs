//! Copying samples of the input to the store, and telling one input from another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::history::MetricHistory;
use super::owners::Owners;
use crate::backfill::store::{SampleOrigin, Store};
use crate::error::Result;
use crate::io::read::Partition;
use crate::io::read::sink::{Fragment, FragmentSink};
use crate::io::spill::Spill;
use crate::labels::{METRIC_NAME, Matcher};
use crate::period::Period;
use crate::plan::{Op, Plan};
use crate::sync::lock;

/// The most memory that a byte of a fragment takes while it is parsed and copied.
const PIECE_EXPANSION: usize = 8;

const LEAST_PIECE_BYTES: usize = 1 << 12;
const MOST_PIECE_BYTES: usize = 8 << 20;

/// What a run needs of its input.
pub(in crate::backfill) struct InputNeeds<'a> {
    pub(in crate::backfill) plan: &'a Plan,
    pub(in crate::backfill) owners: Owners<'a>,
    /// `None` if no chunk is left that reads the input.
    pub(in crate::backfill) times: Option<Period>,
    /// From here on, owned series come from the rules alone.
    pub(in crate::backfill) start: i64,
    /// Whether the samples' start times are needed.
    pub(in crate::backfill) has_starts: bool,
    pub(in crate::backfill) budget: usize,
}

impl InputNeeds<'_> {
    /// The needed times that lie before the start.
    pub(super) fn warm_up(&self) -> Option<Period> {
        self.times?.overlap(Period { first: i64::MIN, last: self.start.checked_sub(1)? })
    }

    /// A series is needed if it passes all matchers of one of these selectors.
    pub(super) fn selectors(&self) -> impl Iterator<Item = Vec<Matcher>> {
        let scans = self.plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan { matchers } => Some(matchers.clone()),
            _ => None,
        });
        scans.chain(self.owners.names().map(|name| vec![Matcher::metric(name)]))
    }
}

/// Writes the needed samples of each fragment to the store.
pub(super) struct StoreSink<'a> {
    pub(super) needs: &'a InputNeeds<'a>,
    selectors: Vec<Vec<Matcher>>,
    store: &'a Store,
    spill: Spill,
    /// The input's series that rules own, by their metric name.
    histories: Mutex<BTreeMap<String, MetricHistory>>,
    /// The checksum or the identity of each input, by the number of its file.
    checksums: Mutex<BTreeMap<usize, String>>,
    /// The numbers of the files that are servers or blocks.
    databases: Mutex<BTreeSet<usize>>,
}

/// Which series of a fragment are stored.
#[derive(Clone, Copy)]
pub(super) enum SeriesFilter {
    All,
    Owned,
    NotOwned,
}

impl<'a> StoreSink<'a> {
    pub(super) fn new(needs: &'a InputNeeds<'a>, store: &'a Store) -> Self {
        Self {
            needs,
            selectors: needs.selectors().collect(),
            store,
            spill: Spill::default(),
            histories: Mutex::default(),
            checksums: Mutex::default(),
            databases: Mutex::default(),
        }
    }

    /// Notes that the input has series of this `name` that a rule owns, at whatever times.
    pub(super) fn found_owned_metric(&self, name: &str) {
        lock(&self.histories).entry(name.to_owned()).or_default();
    }

    /// The checksums in the order of the files, and the input's series that rules own, by their metric name.
    pub(super) fn finish(self) -> (Vec<String>, BTreeMap<String, MetricHistory>) {
        let checksums = std::mem::take(&mut *lock(&self.checksums)).into_values().collect();
        (checksums, std::mem::take(&mut *lock(&self.histories)))
    }

    /// Stores the needed samples of the series that pass `filter`.
    pub(super) fn store(
        &self,
        Fragment { position, series: set, .. }: Fragment,
        filter: SeriesFilter,
    ) -> Result<()> {
        // This comes first, since the store takes on the set's unit even if it gets no sample.
        let origin = SampleOrigin::Input { file: position.file, offset: position.offset };
        let mut appender = self.store.appender(&self.spill, origin, set.unit());
        let Some(times) = self.needs.times else { return Ok(()) };
        let labels = set.label_table();
        let per_ms = set.unit().per_millisecond();
        let ticks = times.ticks(set.unit());
        let before_start = self.needs.start.saturating_mul(per_ms).saturating_sub(1);

        let selected = self.selectors.iter().flat_map(|matchers| set.select(0..set.len(), matchers, &ticks));
        let mut rows: Vec<u32> = selected.collect();
        rows.sort_unstable();
        rows.dedup();
        let is_owned = |row: u32| self.needs.owners.own(labels.row(row as usize));
        match filter {
            SeriesFilter::All => {}
            SeriesFilter::Owned => rows.retain(|&row| is_owned(row)),
            SeriesFilter::NotOwned => rows.retain(|&row| !is_owned(row)),
        }

        let ids = self.store.series_ids(labels, rows.iter().map(|&row| row as usize))?;
        for (row, id) in rows.into_iter().zip(ids) {
            let is_history = is_owned(row);
            let until = if is_history { before_start.min(*ticks.end()) } else { *ticks.end() };
            let mut span = None;
            for run in set.mixed_runs(row as usize) {
                let run = run.between(ticks.start().saturating_sub(1), until);
                if let Some((first, last)) = run.timestamps().first().zip(run.timestamps().last()) {
                    Period { first: first.div_euclid(per_ms), last: last.div_euclid(per_ms) }
                        .add_to(&mut span);
                }
                appender.push_mixed(id, if self.needs.has_starts { run } else { run.without_starts() })?;
            }
            if is_history {
                let series = labels.row(row as usize);
                let mut histories = lock(&self.histories);
                let history = histories.entry(series.get(METRIC_NAME).to_owned()).or_default();
                if let Some(span) = span {
                    history.add(series, span);
                }
            }
        }
        appender.flush()
    }
}

impl FragmentSink for StoreSink<'_> {
    fn fragment_bytes(&self, _: u64) -> usize {
        let thread_bytes = self.needs.budget / rayon::current_num_threads();
        (thread_bytes / PIECE_EXPANSION).clamp(LEAST_PIECE_BYTES, MOST_PIECE_BYTES)
    }

    fn keeps_fragments(&self) -> bool {
        false
    }

    /// The partitions are part of the checksum, since they give the file's series their labels.
    fn begin_file(&self, file: usize, partitions: &[Partition], content: &mut dyn Iterator<Item = &[u8]>) {
        let mut hasher = crc32fast::Hasher::new();
        for Partition { name, value } in partitions {
            hasher.update(format!("{name}={value}/").as_bytes());
        }
        let mut len = 0;
        for bytes in content {
            hasher.update(bytes);
            len += bytes.len();
        }
        lock(&self.checksums).insert(file, format!("{len}:{:08x}", hasher.finalize()));
    }

    fn begin_database(&self, file: usize, identity: String) {
        lock(&self.databases).insert(file);
        lock(&self.checksums).insert(file, identity);
    }

    fn write(&self, fragment: Fragment) -> Result<()> {
        // The other series of a database are read when a chunk needs them.
        let is_of_database = lock(&self.databases).contains(&fragment.position.file);
        self.store(fragment, if is_of_database { SeriesFilter::Owned } else { SeriesFilter::All })
    }
}
