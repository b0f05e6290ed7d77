//! `promql_rollup_list`: each row is a series, with its samples in two lists.

use arrow_schema::DataType;
use windrow::host::RollupScratch;
use windrow::{Error, Result};

use super::points::Rollups;
use crate::capi::{ListFunction, ListWriter, Vector};

pub(super) struct RollupOfLists(pub(super) Rollups);

impl ListFunction for RollupOfLists {
    fn item_type(&self) -> &DataType {
        &self.0.point_type
    }

    fn prepare<'a>(
        &'a self,
        arguments: &'a [Vector<'a>],
    ) -> Result<impl FnMut(usize, &mut ListWriter<'_>) -> Result<()> + 'a> {
        let no_lists = || {
            Error::Argument(
                "the timestamps and the values must be lists, such as TIMESTAMP[] and DOUBLE[]".to_owned(),
            )
        };
        let (time_rows, time_items) = arguments[0].lists().ok_or_else(no_lists)?;
        let (value_rows, value_items) = arguments[1].lists().ok_or_else(no_lists)?;
        let (timestamps, unit) = time_items.timestamps()?;
        let values = value_items.floats()?;
        let mut calls = self.0.calls(&arguments[2..], unit);
        let mut scratch = RollupScratch::default();
        Ok(move |row: usize, list: &mut ListWriter<'_>| {
            let call = &calls.at(row)?.0.compiled;
            if arguments[0].is_null(row) || arguments[1].is_null(row) {
                return Ok(());
            }
            let when = time_rows[row].clone();
            let what = value_rows[row].clone();
            if when.len() != what.len() {
                return Err(Error::Argument(format!(
                    "a row has {} values for {} timestamps",
                    what.len(),
                    when.len()
                )));
            }
            if time_items.nulls().is_none() && value_items.nulls().is_none() {
                return self.0.write(call, (&timestamps[when], &values[what]), &mut scratch, list);
            }
            let (kept_timestamps, kept_values): (Vec<i64>, Vec<f64>) = (when.zip(what))
                .filter(|&(time, value)| !time_items.is_null(time) && !value_items.is_null(value))
                .map(|(time, value)| (timestamps[time], values[value]))
                .unzip();
            self.0.write(call, (&kept_timestamps, &kept_values), &mut scratch, list)
        })
    }
}
