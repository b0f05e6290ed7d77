//! The keys of series: bytes that compare as the rows are ordered.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, NullArray, RecordBatch, UInt32Array, UInt64Array, downcast_run_array,
};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use serde::{Deserialize, Serialize};

use super::changes::run_starts;

/// A column that tells series apart, or by which their samples are ordered.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct KeyColumn {
    pub(crate) index: usize,
    descending: bool,
    nulls_first: bool,
}

impl KeyColumn {
    pub(crate) fn new(index: usize, SortOptions { descending, nulls_first }: SortOptions) -> Self {
        Self { index, descending, nulls_first }
    }

    fn options(self) -> SortOptions {
        SortOptions::new(self.descending, self.nulls_first)
    }

    pub(crate) fn sort_expression(self, schema: &Schema) -> PhysicalSortExpr {
        PhysicalSortExpr::new(
            Arc::new(Column::new(schema.field(self.index).name(), self.index)),
            self.options(),
        )
    }
}

/// The type of a column's values, without their dictionary or run-end encoding.
pub(crate) fn plain_type(column: &DataType) -> &DataType {
    match column {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::RunEndEncoded(_, values) => plain_type(values.data_type()),
        _ => column,
    }
}

/// Whether runs can be found in a column of this type.
pub(crate) fn is_key_type(column: &DataType) -> bool {
    plain_type(column).is_string() || plain_type(column).is_integer()
}

/// Encodes and decodes the keys of one input.
pub(crate) struct Keys {
    columns: Vec<usize>,
    converter: RowConverter,
}

impl Keys {
    pub(crate) fn new(schema: &Schema, columns: &[KeyColumn]) -> Result<Self> {
        let field = |column: &KeyColumn| {
            SortField::new_with_options(
                plain_type(schema.field(column.index).data_type()).clone(),
                column.options(),
            )
        };
        let mut fields: Vec<SortField> = columns.iter().map(field).collect();
        // A table without labels is one series, and the converter needs a column to count rows by.
        if fields.is_empty() {
            fields.push(SortField::new(DataType::Null));
        }
        Ok(Self {
            columns: columns.iter().map(|column| column.index).collect(),
            converter: RowConverter::new(fields)?,
        })
    }

    /// The first row of each run in `batch`, and its key.
    pub(crate) fn runs(&self, batch: &RecordBatch) -> Result<(UInt32Array, Rows)> {
        let columns: Vec<ArrayRef> =
            self.columns.iter().map(|&index| Arc::clone(batch.column(index))).collect();
        let starts = UInt32Array::from(run_starts(&columns, batch.num_rows())?);
        let mut values =
            columns.iter().map(|column| plain_values(column, &starts)).collect::<Result<Vec<_>>>()?;
        if values.is_empty() {
            values.push(Arc::new(NullArray::new(starts.len())));
        }
        Ok((starts, self.converter.convert_columns(&values)?))
    }

    /// The values of some `keys`: an array of the [plain type](plain_type) for each column.
    pub(crate) fn decode<'a>(&self, keys: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let parser = self.converter.parser();
        let keys: Vec<&[u8]> = keys.into_iter().collect();
        let mut columns = self.converter.convert_rows(keys.iter().map(|key| parser.parse(key)))?;
        columns.truncate(self.columns.len());
        Ok(columns)
    }
}

/// The values at `rows`. Given a dictionary, the converter would encode all of it for each batch.
pub(super) fn plain_values(column: &dyn Array, rows: &dyn Array) -> Result<ArrayRef> {
    if let Some(dictionary) = column.as_any_dictionary_opt() {
        return plain_values(dictionary.values(), &take(dictionary.keys(), rows, None)?);
    }
    downcast_run_array!(
        column => {
            let rows = datafusion::arrow::compute::cast(rows, &DataType::UInt64)?;
            let rows: &UInt64Array = rows.as_primitive();
            let runs: UInt64Array =
                rows.iter().map(|row| Some(column.get_physical_index(row? as usize) as u64)).collect();
            plain_values(column.values(), &runs)
        },
        _ => Ok(take(column, rows, None)?),
    )
}
