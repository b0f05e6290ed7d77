//! Turning rows into samples.

use csv::StringRecord;
use hashbrown::HashMap;

use super::header::Header;
use super::records::{Piece, Refusal};
use crate::error::Message;
use crate::io::formula;
use crate::io::read::cells::{Numbers, Times};
use crate::io::read::layout::Layout;
use crate::io::read::piece::PieceBuilder;
use crate::io::read::text::quoted;
use crate::series::SeriesId;

/// What all pieces of a file share.
pub(super) struct Table<'a> {
    pub(super) header: &'a Header,
    pub(super) layout: &'a Layout,
    pub(super) times: Times<'a>,
    pub(super) numbers: Numbers<'a>,
}

/// The samples of one piece.
pub(super) struct Rows {
    pub(super) samples: PieceBuilder,
    /// How many rows of the last piece had no time, and how many samples the others gave.
    pub(super) timeless: usize,
    pub(super) added: usize,
    /// For each set of label cells, a series per column of values.
    series: Vec<SeriesId>,
    /// Where in `series` a set of label cells starts.
    known: HashMap<Vec<u8>, usize>,
    key: Vec<u8>,
}

impl Rows {
    /// No rows, of a piece that starts at `offset`.
    pub(super) fn new(offset: usize) -> Self {
        let samples = PieceBuilder::new(offset);
        Self { samples, timeless: 0, added: 0, series: Vec::new(), known: HashMap::new(), key: Vec::new() }
    }
}

impl Table<'_> {
    /// Adds `piece` to `rows`, which are of a table with the same layout.
    pub(super) fn read(&self, piece: &Piece<'_>, mut rows: Rows) -> Result<Rows, Refusal> {
        (rows.timeless, rows.added) = (0, 0);
        piece.visit(|record| match self.read_row(record, &mut rows) {
            Err(reason) if !self.header.is_filler(record) => Err(reason),
            _ => Ok(false),
        })?;
        Ok(rows)
    }

    #[inline]
    fn read_row(&self, record: &StringRecord, rows: &mut Rows) -> Result<(), Message> {
        let Header { names, width, .. } = self.header;
        if record.len() != names.len() {
            let has_extra = record.iter().skip(names.len()).any(|cell| !cell.is_empty());
            if record.len() < *width || has_extra {
                return Err(format!("the row has {} cells, and the header {width}", record.len()).into());
            }
        }
        let cell = |column: usize| record.get(column).unwrap_or_default();
        let in_column = |column: usize, reason: Message| {
            Message::from(format!("column {}: ", quoted(&names[column]))).and(reason)
        };
        let time =
            self.times.parse(cell(self.layout.time)).map_err(|reason| in_column(self.layout.time, reason))?;
        let Some(time) = time else {
            let has_value = self.layout.values.iter().any(|&(column, _)| !cell(column).is_empty());
            rows.timeless += usize::from(has_value && !self.header.is_filler(record));
            return Ok(());
        };
        let first = self.first_series(record, rows)?;
        for (&(column, _), &series) in self.layout.values.iter().zip(&rows.series[first..]) {
            if let Some(value) =
                self.numbers.parse(cell(column)).map_err(|reason| in_column(column, reason))?
            {
                rows.samples.push(series, time, value)?;
                rows.added += 1;
            }
        }
        Ok(())
    }

    /// Where the row's series start in `rows.series`.
    #[inline]
    fn first_series(&self, record: &StringRecord, rows: &mut Rows) -> Result<usize, String> {
        let cells = self
            .layout
            .labels
            .iter()
            .map(|(column, name)| (name.as_str(), record.get(*column).unwrap_or_default()));
        rows.key.clear();
        for (_, cell) in cells.clone() {
            rows.key.extend_from_slice(cell.as_bytes());
            // No UTF-8 has this byte.
            rows.key.push(0xff);
        }
        if let Some(&first) = rows.known.get(&rows.key) {
            return Ok(first);
        }
        let first = rows.series.len();
        for (_, constants) in &self.layout.values {
            let labels = cells.clone().map(|(name, cell)| (name, formula::unguarded(cell)));
            let labels = labels.chain(constants.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            rows.series.push(rows.samples.series(labels)?);
        }
        rows.known.insert(rows.key.clone(), first);
        Ok(first)
    }
}
