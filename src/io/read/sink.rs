//! Where every format writes the samples that it reads.
//!
//! A *fragment* is the series that were read from one range of a file. A series may have samples in many
//! fragments, in any order of time. Fragments arrive from several threads, so only their [`InputPosition`]
//! tells their order.
//!
//! A *table* is the fragments that were read by the same rules. Most files are one table; an export of
//! InfluxDB's Flux has one for each header. A format writes a table's last fragment after all its others,
//! and ends the table before it begins the file's next one.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use windrow_kernels::TimeUnit;

use super::partition::Partition;
use crate::error::Result;
use crate::labels::LabelTable;
use crate::series::SeriesSet;

/// Where a fragment starts in the input. Samples of one series and time count in the order of their
/// positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InputPosition {
    /// The number of the file, among all that are read.
    pub(crate) file: usize,
    /// The number of a byte in text, and of a row in Arrow and Parquet.
    pub(crate) offset: usize,
}

/// The series that were read from one range of a file.
pub(crate) struct Fragment {
    pub(crate) position: InputPosition,
    pub(crate) series: SeriesSet,
    /// How much memory it takes. Columns that lie in a mapped file take none.
    pub(crate) bytes: usize,
}

impl Fragment {
    /// A fragment none of whose columns lie in a mapped file.
    pub(crate) fn owned(position: InputPosition, series: SeriesSet) -> Self {
        Self { position, bytes: series.bytes_outside(&[]), series }
    }
}

/// A fragment whose labels have been read, and whose samples stay in their file until a scan needs them.
pub(crate) struct DeferredFragment {
    pub(crate) position: InputPosition,
    /// A row for each run of samples that belong to one series.
    pub(crate) labels: LabelTable,
    /// Where each run lies in the columns.
    pub(crate) runs: Vec<Range<u32>>,
    pub(crate) unit: TimeUnit,
    pub(crate) columns: Box<dyn DeferredColumns>,
}

/// The timestamps and values of a [`DeferredFragment`].
pub(crate) trait DeferredColumns: Send + Sync {
    /// The ascending `rows`, end to end, in a `unit` that is the fragment's own or finer.
    fn decode(&self, rows: &[Range<u32>], unit: TimeUnit) -> Result<(ScalarBuffer<i64>, ScalarBuffer<f64>)>;
}

/// Takes the fragments of the input, from any thread.
pub(crate) trait FragmentSink: Sync {
    /// About how many bytes of text, or of decoded columns, a fragment may be made from, in a file whose
    /// samples take about `file_bytes`. Each thread works on a fragment of its own, so this bounds the memory
    /// of reading.
    fn fragment_bytes(&self, file_bytes: u64) -> usize;

    /// Whether all fragments stay in memory once they are written.
    ///
    /// If so, all that a file decodes to counts against the reader's memory budget. If not, the pages of
    /// a mapped file are given back to the system as the reader passes them.
    fn keeps_fragments(&self) -> bool;

    /// Shows a file before its first fragment: its number, the partitions that it lies in, and its bytes in
    /// order. The bytes are read only if the sink asks for them. A pipe has been unpacked, and a file has
    /// not.
    fn begin_file(&self, _file: usize, _partitions: &[Partition], _content: &mut dyn Iterator<Item = &[u8]>) {
    }

    /// Announces a server or a directory of blocks, whose `identity` stays the same as it grows.
    #[cfg(any(feature = "backfill", feature = "remote-read"))]
    fn begin_database(&self, _file: usize, _identity: String) {}

    /// Takes a fragment that is not the last of its table. It may be empty.
    fn write(&self, fragment: Fragment) -> Result<()>;

    /// Takes the last fragment of a table, and returns as much of the table as is still in memory. The
    /// reader searches it for signs of a column that got the wrong role or unit.
    fn write_last(&self, fragment: Fragment) -> Result<SeriesSet> {
        let series = fragment.series.clone();
        self.write(fragment)?;
        Ok(series)
    }

    /// Whether it would rather get deferred fragments of a file whose samples take `file_bytes`.
    fn defers(&self, _file_bytes: u64) -> bool {
        false
    }

    /// Takes a deferred fragment, before any other fragment of its file.
    fn write_deferred(&self, _fragment: DeferredFragment) {}
}
