//! The functions that make a number out of no series.

use windrow_kernels::TimeUnit;

use crate::error::{Error, Result};
use crate::exec::ops::task::TaskContext;
use crate::labels::LabelTable;
use crate::plan::Generator;
use crate::series::Matrix;
use crate::time::zone_named;

pub(super) fn generate(
    task: TaskContext<'_>,
    function: Generator,
    parameters: &[Vec<f64>],
    texts: &[String],
) -> Result<Matrix> {
    let single = |value: &dyn Fn(usize, i64) -> Option<f64>| {
        task.single(LabelTable::blank(1), |point| value(point, task.grid.time(point)?))
    };
    match function {
        Generator::Now => {
            let now = TimeUnit::Milliseconds.seconds(jiff::Timestamp::now().as_millisecond());
            single(&|_, _| Some(now))
        }
        Generator::TimezoneOffset => {
            let zone = zone_named(&texts[0]).map_err(Error::Value)?;
            single(&|_, time| {
                Some(zone.to_offset(jiff::Timestamp::from_millisecond(time).ok()?).seconds().into())
            })
        }
        Generator::Random(distribution) => single(&|point, time| {
            // The seed is the parameter's value at the first point of the query.
            let query_start = if task.is_per_point() { point } else { 0 };
            Some(distribution.draw(parameters[0][query_start], time))
        }),
    }
}
