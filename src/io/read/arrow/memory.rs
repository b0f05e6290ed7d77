//! Batches that a host holds in memory.

use arrow_array::RecordBatch;

use super::table::ArrowTable;
use crate::error::Result;
use crate::io::read::reading::FileReading;

pub(in crate::io::read) fn read(reading: &mut FileReading<'_>, batches: &[RecordBatch]) -> Result<()> {
    reading.record_format("Arrow");
    let Some(first) = batches.iter().find(|batch| batch.num_rows() > 0) else { return Ok(()) };
    let mut table = ArrowTable::new(reading, first)?;
    let mut row = 0;
    for batch in batches.iter().filter(|batch| batch.num_rows() > 0) {
        if batch.schema_ref().fields() != first.schema_ref().fields() {
            return Err(reading.refuse("its batches have different columns"));
        }
        table.add_batch(reading, batch, row)?;
        row += batch.num_rows();
        reading.advance(1, batches.len())?;
    }
    table.finish(reading)
}
