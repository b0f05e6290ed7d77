//! The rows that the stages of a query send each other: a key and some bytes.
//!
//! A row is a [`Piece`] of a series, or under the empty key a [report](super::report).

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, LargeBinaryBuilder, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::common::cast::as_large_binary_array;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use windrow::host::Piece;

pub(super) static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(
        ["series", "piece"].map(|name| Field::new(name, DataType::LargeBinary, false)).to_vec(),
    ))
});

pub(super) fn key_column() -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(SCHEMA.field(0).name(), 0))
}

pub(super) fn key_order() -> PhysicalSortExpr {
    PhysicalSortExpr::new_default(key_column())
}

/// The rows of a batch that is being made.
#[derive(Default)]
pub(super) struct Messages {
    keys: LargeBinaryBuilder,
    contents: LargeBinaryBuilder,
}

impl Messages {
    pub(super) fn push(&mut self, key: &[u8], content: &[u8]) {
        self.keys.append_value(key);
        self.contents.append_value(content);
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.values_slice().len() + self.contents.values_slice().len()
    }

    /// The batch so far, in no more memory than it needs: a sort counts the spare room too.
    pub(super) fn take(&mut self) -> Result<RecordBatch> {
        let finish = |builder: &mut LargeBinaryBuilder| {
            let mut column = builder.finish();
            column.shrink_to_fit();
            Arc::new(column) as ArrayRef
        };
        let columns = vec![finish(&mut self.keys), finish(&mut self.contents)];
        Ok(RecordBatch::try_new(Arc::clone(&SCHEMA), columns)?)
    }
}

/// A copy of one row.
pub(super) fn read(batch: &RecordBatch, row: usize) -> Result<Piece> {
    let bytes =
        |column: usize| as_large_binary_array(batch.column(column)).map(|column| column.value(row).to_vec());
    Ok(Piece { key: bytes(0)?, content: bytes(1)? })
}
