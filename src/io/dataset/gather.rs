//! The sink that keeps pieces in memory for as long as they fit the budget, and else on disk.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::directory::DirectoryBuilder;
use super::spilled::{SpillWriter, Spilled};
use super::streamed::{Part, Streamed};
use crate::error::Result;
use crate::io::order::Order;
use crate::io::read::collect::Collector;
use crate::io::read::options::Options;
use crate::io::read::sink::{DeferredPiece, Piece, Sink};
use crate::io::scan::Wanted;
use crate::limits::DEFAULT_SPILL_BYTES;
use crate::series::SeriesSet;
use crate::sync::lock;

/// The most memory that a byte of a piece takes while it is parsed and copied.
const PIECE_EXPANSION: usize = 8;

/// Sorted Parquet is loaded until there are this many bytes of it. Every scan would decode it again.
const MOST_LOADED_PARQUET_BYTES: usize = 64 << 20;

/// A smaller file is never streamed, since it would stay mapped for little gain.
const LEAST_STREAMED_FILE_BYTES: usize = 4 << 20;

/// Where the samples of files ended up.
pub(super) enum Gathered {
    Memory(SeriesSet),
    Streamed(Streamed),
    Spilled(Spilled),
}

pub(super) struct Gather {
    wanted: Wanted,
    budget: usize,
    most_series_bytes: usize,
    /// How many files may be read at the same time.
    files_at_once: usize,
    /// The bytes of all pieces so far. Once they pass the budget, nothing is held.
    bytes: AtomicUsize,
    parquet_bytes: AtomicU64,
    held: Collector,
    deferred: Mutex<Vec<DeferredPiece>>,
    spill: SpillWriter,
}

impl Gather {
    pub(super) fn new(options: &Options, file_count: usize) -> Self {
        let budget = options.spill_bytes.unwrap_or(DEFAULT_SPILL_BYTES);
        let most_series_bytes = options.memory_budget();
        Self {
            wanted: options.wanted(),
            budget,
            most_series_bytes,
            files_at_once: file_count.clamp(1, rayon::current_num_threads()),
            bytes: AtomicUsize::new(0),
            parquet_bytes: AtomicU64::new(0),
            held: Collector::default(),
            deferred: Mutex::default(),
            spill: SpillWriter::new(share_of_thread(budget), DirectoryBuilder::new(most_series_bytes)),
        }
    }

    /// Counts `piece`, and says whether it may stay in memory.
    fn has_room_for(&self, piece: &Piece) -> bool {
        self.bytes.fetch_add(piece.bytes, Ordering::Relaxed) + piece.bytes <= self.budget
    }

    fn spill_all_held(&self) -> Result<()> {
        self.held
            .take_all()
            .into_iter()
            .try_for_each(|(place, series)| self.spill.write(place, &series, &self.wanted))
    }

    fn spill(&self, piece: &Piece) -> Result<()> {
        self.spill.write(piece.place, &piece.series, &self.wanted).and_then(|()| self.spill_all_held())
    }

    /// All samples, with their series in `order`.
    pub(super) fn finish(self, order: Order) -> Result<Gathered> {
        let mut parts: Vec<Part> =
            std::mem::take(&mut *lock(&self.deferred)).into_iter().map(Part::Deferred).collect();
        let streamed =
            |parts| Streamed::new(parts, &self.wanted, DirectoryBuilder::new(self.most_series_bytes), order);
        if self.bytes.load(Ordering::Relaxed) > self.budget {
            self.spill_all_held()?;
            streamed(parts)?
                .copy_to(&self.wanted, |place, series| self.spill.write(place, &series, &self.wanted))?;
            return self.spill.finish(order).map(Gathered::Spilled);
        }
        if parts.is_empty() {
            return order.arrange(self.held.finish()?).map(Gathered::Memory);
        }
        parts.extend(self.held.take_all().into_iter().map(|(place, series)| Part::Held(place, series)));
        streamed(parts).map(Gathered::Streamed)
    }
}

/// How large a piece one thread may work on.
fn share_of_thread(budget: usize) -> usize {
    (budget / rayon::current_num_threads() / PIECE_EXPANSION).clamp(1 << 12, 64 << 20)
}

impl Sink for Gather {
    /// A file that fits is not cut, since a series that is cut must be joined again by every query.
    fn piece_bytes(&self, file_bytes: u64) -> usize {
        let room = self.budget.saturating_sub(self.bytes.load(Ordering::Relaxed)) / self.files_at_once;
        if file_bytes <= room as u64 { usize::MAX } else { share_of_thread(self.budget) }
    }

    fn keeps_pieces(&self) -> bool {
        false
    }

    fn write(&self, piece: Piece) -> Result<()> {
        if self.has_room_for(&piece) { self.held.write(piece) } else { self.spill(&piece) }
    }

    fn write_last(&self, piece: Piece) -> Result<SeriesSet> {
        // Merging the pieces of a file would lose their order among its deferred ones.
        let has_deferred =
            lock(&self.deferred).iter().any(|deferred| deferred.place.file == piece.place.file);
        let file = piece.place.file;
        let series = piece.series.clone();
        match self.has_room_for(&piece) {
            true if has_deferred => self.held.write(piece).and_then(|()| self.held.pieces_of(file)),
            true => self.held.write_last(piece),
            false => self.spill(&piece).map(|()| series),
        }
    }

    fn defers(&self, file_bytes: u64) -> bool {
        let earlier = self.parquet_bytes.fetch_add(file_bytes.min(1 << 48), Ordering::Relaxed);
        file_bytes > LEAST_STREAMED_FILE_BYTES.min(self.budget) as u64
            && earlier.saturating_add(file_bytes) > MOST_LOADED_PARQUET_BYTES.min(self.budget) as u64
    }

    fn write_deferred(&self, piece: DeferredPiece) {
        lock(&self.deferred).push(piece);
    }
}
