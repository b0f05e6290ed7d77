//! Copying samples of the input to the store, and telling one input from another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::owners::Owners;
use super::stand_in::StandIn;
use crate::backfill::store::{Origin, Store};
use crate::error::Result;
use crate::io::read::Partition;
use crate::io::read::sink::{Fragment, FragmentSink};
use crate::io::spill::Spill;
use crate::labels::{METRIC_NAME, Matcher};
use crate::period::Period;
use crate::plan::{Op, Plan};
use crate::sync::lock;

/// The most memory that a byte of a piece takes while it is parsed and copied.
const PIECE_EXPANSION: usize = 8;

/// What a run needs of its input.
pub(in crate::backfill) struct Wanted<'a> {
    pub(in crate::backfill) plan: &'a Plan,
    pub(in crate::backfill) owners: Owners<'a>,
    pub(in crate::backfill) times: Option<Period>,
    /// From here on, owned series come from the rules alone.
    pub(in crate::backfill) start: i64,
    /// Whether the samples' start times are needed.
    pub(in crate::backfill) has_starts: bool,
    pub(in crate::backfill) budget: usize,
}

impl Wanted<'_> {
    /// A series is wanted if it passes all matchers of one of these.
    pub(super) fn selectors(&self) -> impl Iterator<Item = Vec<Matcher>> {
        let scans = self.plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan { matchers } => Some(matchers.clone()),
            _ => None,
        });
        scans.chain(self.owners.names().map(|name| vec![Matcher::metric(name)]))
    }
}

/// Writes the wanted samples of each piece to the store.
pub(super) struct StoreSink<'a> {
    pub(super) wanted: &'a Wanted<'a>,
    selectors: Vec<Vec<Matcher>>,
    store: &'a Store,
    spill: Spill,
    recorded: Mutex<BTreeMap<String, StandIn>>,
    /// The checksum or the identity of each input, by the number of its file.
    checksums: Mutex<BTreeMap<usize, String>>,
    /// The numbers of the files that are servers or blocks.
    databases: Mutex<BTreeSet<usize>>,
}

/// Which series of a piece are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kept {
    All,
    Owned,
    NotOwned,
}

impl<'a> StoreSink<'a> {
    pub(super) fn new(wanted: &'a Wanted<'a>, store: &'a Store) -> Self {
        Self {
            wanted,
            selectors: wanted.selectors().collect(),
            store,
            spill: Spill::default(),
            recorded: Mutex::default(),
            checksums: Mutex::default(),
            databases: Mutex::default(),
        }
    }

    /// Notes that the input has series of this `name` that a rule owns, at whatever times.
    pub(super) fn found_recorded(&self, name: &str) {
        lock(&self.recorded).entry(name.to_owned()).or_default();
    }

    /// The checksums in the order of the files, and the input's series that rules own, by their metric name.
    pub(super) fn finish(self) -> (Vec<String>, BTreeMap<String, StandIn>) {
        let checksums = std::mem::take(&mut *lock(&self.checksums)).into_values().collect();
        (checksums, std::mem::take(&mut *lock(&self.recorded)))
    }

    /// Stores the wanted samples of the `kept` series of `piece`.
    pub(super) fn store(&self, Fragment { position, series: piece, .. }: Fragment, kept: Kept) -> Result<()> {
        // This comes first, since the store takes on the piece's unit even if it gets no sample.
        let mut appender =
            self.store.appender(&self.spill, Origin::Input(position.file, position.offset), piece.unit());
        let Some(times) = self.wanted.times else { return Ok(()) };
        let labels = piece.label_table();
        let per_ms = piece.unit().per_millisecond();
        let ticks = times.first.saturating_mul(per_ms)..=times.last.saturating_mul(per_ms);
        let selected =
            self.selectors.iter().flat_map(|matchers| piece.select(0..piece.len(), matchers, &ticks));
        let mut rows: Vec<u32> = selected.collect();
        rows.sort_unstable();
        rows.dedup();
        let is_owned = |row: usize| self.wanted.owners.own(labels.row(row));
        rows.retain(|&row| kept == Kept::All || is_owned(row as usize) == (kept == Kept::Owned));
        let numbers = self.store.number(labels, rows.iter().map(|&row| row as usize))?;
        for (row, series) in rows.into_iter().map(|row| row as usize).zip(numbers) {
            let recorded_name = is_owned(row).then(|| labels.row(row).get(METRIC_NAME));
            let until = match recorded_name {
                Some(_) => self.wanted.start.saturating_mul(per_ms).saturating_sub(1),
                None => i64::MAX,
            };
            let mut span = None;
            for run in piece.mixed_runs(row) {
                let run = run.between(ticks.start().saturating_sub(1), until.min(*ticks.end()));
                for end in run.timestamps().first().into_iter().chain(run.timestamps().last()) {
                    Period::at(end.div_euclid(per_ms)).add_to(&mut span);
                }
                appender
                    .push_mixed(series, if self.wanted.has_starts { run } else { run.without_starts() })?;
            }
            if let Some(name) = recorded_name {
                lock(&self.recorded).entry(name.to_owned()).or_default().add(labels.row(row), span);
            }
        }
        appender.flush()
    }
}

impl FragmentSink for StoreSink<'_> {
    fn fragment_bytes(&self, _: u64) -> usize {
        (self.wanted.budget / rayon::current_num_threads() / PIECE_EXPANSION).clamp(1 << 12, 8 << 20)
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

    fn write(&self, piece: Fragment) -> Result<()> {
        // The other series of a database are read when a chunk needs them.
        let is_of_database = lock(&self.databases).contains(&piece.position.file);
        self.store(piece, if is_of_database { Kept::Owned } else { Kept::All })
    }
}
