//! Copying the needed part of the input to the store, in one pass, and telling one input from another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::fmt::temporal::DateTimePrinter;

use super::budget::Budget;
use super::program::Program;
use super::rules::Rule;
use super::stand_in::StandIn;
use super::store::{Origin, Store};
use crate::error::Result;
use crate::io::Reader;
use crate::io::read::sink::{Piece, Sink};
use crate::io::read::{Partition, Report};
use crate::io::spill::Spill;
use crate::labels::{METRIC_NAME, Matcher};
use crate::period::Period;
use crate::plan::Op;
use crate::sync::lock;

/// The most memory that a byte of a piece takes while it is parsed and copied.
const PIECE_EXPANSION: usize = 8;

/// What was learnt while the input was copied.
pub(super) struct Input {
    pub(super) report: Report,
    /// The length and CRC-32 of each file, and the identity of each database, as the manifest stores them.
    pub(super) checksums: Vec<String>,
    /// Whether some of it is a server or its directory, and so may grow.
    pub(super) has_database: bool,
    /// The recorded names that the input has.
    pub(super) recorded: BTreeMap<String, StandIn>,
}

/// What to copy.
pub(super) struct Wanted<'a> {
    pub(super) program: &'a Program,
    pub(super) rules: &'a [Rule],
    pub(super) times: Option<Period>,
    /// From here on, recorded names come from the rules alone.
    pub(super) start: i64,
    /// Whether the samples' start times are.
    pub(super) has_starts: bool,
}

/// Reads `paths`, and adds the `wanted` samples to `store`.
pub(super) fn copy<P: AsRef<Path>>(
    reader: Reader,
    paths: impl IntoIterator<Item = P>,
    wanted: &Wanted<'_>,
    store: &Store,
    budget: Budget,
) -> Result<Input> {
    let names: BTreeSet<&str> = wanted.rules.iter().map(|rule| &*rule.definition.record).collect();
    let scans = wanted.program.plan.nodes.iter().filter_map(|node| match &node.op {
        Op::Scan { matchers } => Some(matchers.clone()),
        _ => None,
    });
    let selectors: Vec<_> = scans.chain(names.iter().map(|&name| vec![Matcher::metric(name)])).collect();
    let reader = match wanted.times {
        Some(times) => {
            reader.needed_by_selectors(selectors.iter().cloned()).needed_times_ms(times.first..=times.last)
        }
        None => reader.needed_by_scans(&[]).needed_times_ms(i64::MIN..=i64::MIN),
    };
    let reader = reader.skip_start_timestamps(!wanted.has_starts);
    let sink = StoreSink {
        wanted,
        selectors,
        recorded_names: names,
        piece_bytes: (budget.bytes / rayon::current_num_threads() / PIECE_EXPANSION).clamp(1 << 12, 8 << 20),
        store,
        spill: Spill::default(),
        recorded: Mutex::default(),
        checksums: Mutex::default(),
        has_database: AtomicBool::new(false),
    };
    let report = reader.inputs(paths)?.read_to(&sink)?;
    let checksums = std::mem::take(&mut *lock(&sink.checksums)).into_values().collect();
    let recorded = std::mem::take(&mut *lock(&sink.recorded));
    Ok(Input { report, checksums, has_database: sink.has_database.into_inner(), recorded })
}

/// Writes the wanted samples of each piece to the store, and so to disk.
struct StoreSink<'a> {
    wanted: &'a Wanted<'a>,
    /// A series is wanted if it passes all matchers of one selector.
    selectors: Vec<Vec<Matcher>>,
    /// The metric names that the rules record.
    recorded_names: BTreeSet<&'a str>,
    piece_bytes: usize,
    store: &'a Store,
    spill: Spill,
    recorded: Mutex<BTreeMap<String, StandIn>>,
    /// By the number of the file.
    checksums: Mutex<BTreeMap<usize, String>>,
    has_database: AtomicBool,
}

impl Sink for StoreSink<'_> {
    fn piece_bytes(&self, _: u64) -> usize {
        self.piece_bytes
    }

    fn keeps_pieces(&self) -> bool {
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
        self.has_database.store(true, Ordering::Relaxed);
        lock(&self.checksums).insert(file, identity);
    }

    fn write(&self, Piece { place, series: piece, .. }: Piece) -> Result<()> {
        // This comes first, since the store takes on the piece's unit even if it gets no sample.
        let mut appender =
            self.store.appender(&self.spill, Origin::Input(place.file, place.offset), piece.unit());
        let Some(times) = self.wanted.times else { return Ok(()) };
        let labels = piece.label_table();
        let per_ms = piece.unit().per_millisecond();
        let ticks = times.first.saturating_mul(per_ms)..=times.last.saturating_mul(per_ms);
        let selected =
            self.selectors.iter().flat_map(|matchers| piece.select(0..piece.len(), matchers, &ticks));
        let mut rows: Vec<u32> = selected.collect();
        rows.sort_unstable();
        rows.dedup();
        let numbers = self.store.number(labels, rows.iter().map(|&row| row as usize));
        for (&row, series) in rows.iter().zip(numbers) {
            let recorded_name = self.recorded_names.get(labels.row(row as usize).get(METRIC_NAME));
            let until = match recorded_name {
                Some(_) => self.wanted.start.saturating_mul(per_ms).saturating_sub(1),
                None => i64::MAX,
            };
            let mut span = None;
            for run in piece.mixed_runs(row as usize) {
                let run = run.between(ticks.start().saturating_sub(1), until.min(*ticks.end()));
                for end in run.timestamps().first().into_iter().chain(run.timestamps().last()) {
                    Period::at(end.div_euclid(per_ms)).add_to(&mut span);
                }
                appender
                    .push_mixed(series, if self.wanted.has_starts { run } else { run.without_starts() })?;
            }
            if let Some(&name) = recorded_name {
                lock(&self.recorded).entry(name.to_owned()).or_default().add(series, span);
            }
        }
        appender.flush()
    }
}

/// The settings of `reader` that change what is read and are not the default.
///
/// The manifest stores these names and texts, so a folder resumes only as long as they stay the same.
pub(super) fn reader_settings(reader: &Reader) -> impl Iterator<Item = (&'static str, String)> {
    let options = &reader.options;
    let list = |names: &[String]| (!names.is_empty()).then(|| names.join("\n"));
    let zone = |zone| DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default();
    let settings = [
        ("keep-nan", options.keep_nan.then(|| true.to_string())),
        ("time-column", options.time_column.clone()),
        ("value-column", options.value_column.clone()),
        ("name-column", options.name_column.clone()),
        ("label-column", list(&options.label_columns)),
        ("ignore-column", list(&options.ignored_columns)),
        ("time-unit", options.epoch_unit.map(|unit| unit.to_string())),
        ("time-zone", options.zone.as_ref().map(zone)),
        ("date-order", options.date_order.map(|order| order.to_string())),
        ("replica-label", list(&options.replica_labels)),
        ("decimal", options.decimal_mark.map(|mark| mark.to_string())),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
