//! Turning rows into samples.

use csv::StringRecord;
use hashbrown::HashMap;

use super::header::CsvHeader;
use super::records::{RecordRefusal, TextSplit};
use crate::error::Message;
use crate::io::formula;
use crate::io::read::cells::{NumberParser, TimeParser};
use crate::io::read::fragment::FragmentBuilder;
use crate::io::read::layout::TableLayout;
use crate::io::read::text::quoted;
use crate::series::SeriesId;

/// Parses the rows of one table. All its splits share it.
pub(super) struct RowParser<'a> {
    pub(super) header: &'a CsvHeader,
    pub(super) layout: &'a TableLayout,
    pub(super) times: TimeParser<'a>,
    pub(super) numbers: NumberParser<'a>,
}

/// The samples of one split.
pub(super) struct ParsedRows {
    pub(super) samples: FragmentBuilder,
    /// How many rows of the last split had no time.
    pub(super) rows_without_time: usize,
    /// How many samples the last split gave.
    pub(super) added: usize,
    /// For each set of label cells, a series per column of values.
    series: Vec<SeriesId>,
    /// Where in `series` a set of label cells starts.
    known: HashMap<Vec<u8>, usize>,
    /// The label cells of the current row, as a key of `known`.
    key: Vec<u8>,
}

impl ParsedRows {
    /// No rows, of a split that starts at `offset`.
    pub(super) fn new(offset: usize) -> Self {
        let samples = FragmentBuilder::new(offset);
        Self {
            samples,
            rows_without_time: 0,
            added: 0,
            series: Vec::new(),
            known: HashMap::new(),
            key: Vec::new(),
        }
    }
}

impl RowParser<'_> {
    /// Adds `split` to `rows`, which are of a table with the same layout.
    pub(super) fn read(
        &self,
        split: &TextSplit<'_>,
        mut rows: ParsedRows,
    ) -> Result<ParsedRows, RecordRefusal> {
        rows.rows_without_time = 0;
        rows.added = 0;
        split.visit(|record| match self.read_row(record, &mut rows) {
            Err(reason) if !self.header.is_filler(record) => Err(reason),
            _ => Ok(false),
        })?;
        Ok(rows)
    }

    #[inline]
    fn read_row(&self, record: &StringRecord, rows: &mut ParsedRows) -> Result<(), Message> {
        let CsvHeader { names, width, .. } = self.header;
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
            rows.rows_without_time += usize::from(has_value && !self.header.is_filler(record));
            return Ok(());
        };
        let first = self.first_series(record, rows)?;
        for (&(column, _), &series) in self.layout.values.iter().zip(&rows.series[first..]) {
            let value = self.numbers.parse(cell(column)).map_err(|reason| in_column(column, reason))?;
            if let Some(value) = value {
                rows.samples.push(series, time, value)?;
                rows.added += 1;
            }
        }
        Ok(())
    }

    /// Where the row's series start in `rows.series`.
    #[inline]
    fn first_series(&self, record: &StringRecord, rows: &mut ParsedRows) -> Result<usize, String> {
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
