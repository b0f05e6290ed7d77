//! The aggregate behind `windrow.promql`, which gets all rows of a table and answers a query from them.
//!
//! Rows come in any order and on several threads. They are buffered, and each full buffer is read as a
//! table. The samples that the query needs are cut into pieces, each of one series.
//! Sorting the pieces at the end gives series that do not depend on that order.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int8Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use windrow::host::{
    Constant, Piece, QueryRequest, Settings, cut_into_pieces, dataset_of, join_pieces, narrowed, needed_part,
    read_table,
};
use windrow::io::{EpochUnit, Loaded, Reader};
use windrow::{Dialect, Error, Executor, METRIC_NAME, Result, SeriesSet, TimeUnit};

use super::rows::{Columns, Rows, explained};
use crate::calls::{Call, LastCall, adopt};
use crate::capi::{Aggregate, ListWriter, Vector, arrow_error};

/// The row, the table's name, the query, the two optional columns, and the options of evaluation.
pub(super) const ARGUMENTS: usize = 5 + Settings::EVALUATION.len();

/// A buffer is read at about this many rows. Until then, its labels take memory in every row.
const BUFFER_ROWS: usize = 1 << 18;

const RESULT_BATCH_ROWS: usize = 1 << 13;

pub(super) struct QueryAggregate {
    dialect: Dialect,
    last: LastCall<TableQuery>,
    row_type: DataType,
}

/// The constant arguments.
pub(super) struct TableQuery {
    table: String,
    query: String,
    columns: Columns,
    options: Vec<Constant>,
}

/// A query that has been compiled. Unlike its text, it must not be kept for another statement, where `now`
/// differs.
struct Compiled {
    request: QueryRequest,
    executor: Executor,
}

#[derive(Default)]
pub(super) struct Gathered {
    call: Option<Arc<Call<TableQuery>>>,
    buffer: Vec<RecordBatch>,
    buffered_rows: usize,
    read_buffers: Vec<ReadBuffer>,
}

/// What is left of a buffer once it is read.
#[derive(Clone)]
struct ReadBuffer {
    /// The reader's notes and the span of the rows. It has no series, since those are in the pieces.
    loaded: Loaded,
    pieces: Arc<Vec<Piece>>,
}

impl QueryAggregate {
    pub(super) fn new(dialect: Dialect) -> Result<Self> {
        Ok(Self { dialect, last: LastCall::new(), row_type: DataType::Struct(Columns::ALL.fields()?) })
    }

    fn compile(&self, call: &TableQuery) -> Result<Compiled> {
        let mut settings = Settings::new(Executor::new().sequential());
        for (name, value) in Settings::EVALUATION.iter().zip(&call.options) {
            settings = settings.with(name, value)?;
        }
        Ok(Compiled {
            request: settings.request(self.dialect, &call.query, false)?,
            executor: settings.executor,
        })
    }

    /// Turns the rows that wait into pieces.
    fn read_buffer(&self, gathered: &mut Gathered) -> Result<()> {
        let buffer = std::mem::take(&mut gathered.buffer);
        gathered.buffered_rows = 0;
        let (Some(call), Some(first)) = (&gathered.call, buffer.first()) else { return Ok(()) };
        let QueryRequest { plan, mut range } = self.compile(&call.compiled)?.request;
        if call.compiled.counts_from_now() {
            // The times of the final run are not known yet.
            range = Default::default();
        }
        let reader = narrowed(reader_of(first), &plan, &range, false)?;
        let table = format!("table {:?}", call.compiled.table);
        // The macro has no options of reading, so a message that suggests one suggests a view instead.
        let refused = |error: Error| Error::Argument(error.message().with_names(|_| Some("a view")));
        let mut loaded = needed_part(&reader, read_table(&reader, &table, &buffer).map_err(refused)?)?;
        let mut pieces = Vec::new();
        cut_into_pieces(&loaded.series, &mut |key, content| {
            pieces.push(Piece { key: key.to_vec(), content: content.to_vec() });
            Ok(())
        })?;
        loaded.series = SeriesSet::builder(loaded.series.unit()).build()?;
        gathered.read_buffers.push(ReadBuffer { loaded, pieces: Arc::new(pieces) });
        Ok(())
    }
}

impl TableQuery {
    fn new(constants: &[Constant]) -> Result<Self> {
        let [table, query, histograms, warnings, options @ ..] = constants else {
            return Err(Error::Argument("too few arguments".to_owned()));
        };
        Ok(Self {
            table: table.text("table")?.to_owned(),
            query: query.text("query")?.to_owned(),
            columns: Columns::chosen(histograms, warnings)?,
            options: options.to_vec(),
        })
    }

    fn counts_from_now(&self) -> bool {
        self.options.iter().any(|option| option.text("").is_ok_and(|text| text.contains("now")))
    }

    /// The `columns` as a batch. Unless one of them can name the metrics, those are named after the table.
    fn batch_of(&self, mut columns: Vec<(String, ArrayRef)>, len: usize) -> Result<RecordBatch> {
        if !columns.iter().any(|(name, array)| name == METRIC_NAME || is_map(array)) {
            let name = self.table.rsplit('.').next().unwrap_or_default().trim_matches('"');
            let names = DictionaryArray::try_new(
                Int8Array::from_value(0, len),
                Arc::new(StringArray::from(vec![name])),
            );
            columns.push((METRIC_NAME.to_owned(), Arc::new(names.map_err(arrow_error)?)));
        }
        let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
        RecordBatch::try_from_iter_with_nullable(nullable).map_err(arrow_error)
    }
}

/// DuckDB's maps arrive as lists of structs.
fn is_map(array: &ArrayRef) -> bool {
    let DataType::List(item) = array.data_type() else { return false };
    matches!(item.data_type(), DataType::Struct(_))
}

/// A reader that guesses nothing, so that all buffers are read alike. Every column without a fixed role is
/// a label.
fn reader_of(batch: &RecordBatch) -> Reader {
    let mut reader = Reader::new().time_column("timestamp").epoch_unit(EpochUnit::Milliseconds);
    let schema = batch.schema_ref();
    if schema.column_with_name("histogram").is_none() || schema.column_with_name("value").is_some() {
        reader = reader.value_column("value");
    }
    for field in schema.fields() {
        let name = field.name();
        let has_role = match field.data_type() {
            _ if name.eq_ignore_ascii_case("timestamp") || name.eq_ignore_ascii_case("value") => true,
            DataType::Struct(_) => name == "histogram",
            DataType::Timestamp(..) => name == "start_timestamp",
            _ => name == METRIC_NAME,
        };
        if !has_role {
            reader = reader.label_column(name);
        }
    }
    reader
}

/// The series of all `buffers`.
fn join(buffers: &[ReadBuffer]) -> Result<Loaded> {
    let mut all = match buffers.first() {
        Some(first) => first.loaded.clone(),
        None => read_table(&Reader::new(), "", &[])?,
    };
    let spans = buffers.iter().filter_map(|buffer| buffer.loaded.span_ms.clone());
    all.span_ms = spans.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
    let mut units =
        buffers.iter().filter(|buffer| !buffer.pieces.is_empty()).map(|buffer| buffer.loaded.series.unit());
    let unit = units.next().unwrap_or(TimeUnit::Milliseconds);
    if units.any(|other| other != unit) {
        return Err(Error::Argument("the timestamps differ in precision; cast them to TIMESTAMP".to_owned()));
    }
    let mut pieces: Vec<&Piece> = buffers.iter().flat_map(|buffer| buffer.pieces.iter()).collect();
    pieces.sort_by_key(|piece| &piece.key);
    let sets = join_pieces(pieces.into_iter().cloned().map(Ok), unit).collect::<Result<Vec<_>>>()?;
    all.series = SeriesSet::merge(&sets)?;
    Ok(all)
}

impl Aggregate for QueryAggregate {
    type State = Gathered;

    fn item_type(&self) -> &DataType {
        &self.row_type
    }

    fn prepare<'a>(
        &'a self,
        arguments: &'a [Vector<'a>],
    ) -> Result<impl FnMut(Range<usize>, &mut Gathered) -> Result<()> + 'a> {
        let table = &arguments[0];
        let columns = table
            .fields(&["timestamp", "value", "histogram"])
            .unwrap_or_else(|| Err(Error::Argument("expected whole rows".to_owned())))?;
        let mut calls = self.last.finder(&arguments[1..], TimeUnit::default(), |constants| {
            let call = TableQuery::new(constants)?;
            self.compile(&call).map(|_| call)
        });
        Ok(move |rows: Range<usize>, gathered: &mut Gathered| {
            let call = calls.assign(rows.clone(), &mut gathered.call)?;
            if rows.clone().all(|row| table.is_null(row)) {
                return Ok(());
            }
            gathered.buffer.push(call.batch_of(columns.clone(), table.len())?.slice(rows.start, rows.len()));
            gathered.buffered_rows += rows.len();
            if gathered.buffered_rows >= BUFFER_ROWS { self.read_buffer(gathered) } else { Ok(()) }
        })
    }

    fn combine(&self, source: &mut Gathered, target: &mut Gathered) -> Result<()> {
        if let Some(call) = &source.call {
            adopt(&mut target.call, call)?;
        }
        self.read_buffer(source)?;
        target.read_buffers.extend_from_slice(&source.read_buffers);
        Ok(())
    }

    fn finish(&self, gathered: &mut Gathered, list: &mut ListWriter<'_>) -> Result<()> {
        self.read_buffer(gathered)?;
        let Some(call) = &gathered.call else { return Ok(()) };
        let Compiled { request, executor } = self.compile(&call.compiled)?;
        let response =
            request.run(&executor, &dataset_of(join(&gathered.read_buffers)?)).map_err(explained)?;
        let mut rows = Rows::new(response, call.compiled.columns)?;
        loop {
            let batch = rows.next(RESULT_BATCH_ROWS, Columns::ALL)?;
            if arrow_array::Array::is_empty(&batch) {
                return Ok(());
            }
            list.append(&batch)?;
        }
    }
}
