//! One rollup of one series in two arrays.

use std::ops::ControlFlow;

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use windrow::host::{Constant, RollupCall, RollupScratch};
use windrow::{Error, Executor, TimeUnit};

use crate::borrowed::Column;
use crate::options::{self, Options, Value};
use crate::threads::run;

/// What to compute, as `_rollup.py` gives it.
#[derive(FromPyObject)]
pub(crate) struct Call {
    function: String,
    window: String,
    arguments: Vec<Value>,
    dialect: String,
    /// What the timestamps count: `ms`, `us` or `ns`.
    unit: String,
    /// The start, the end and the step.
    options: Options,
}

/// The start and the step of the grid in milliseconds; a float for each point; and a byte that says if it
/// exists.
type Points<'py> = (i64, i64, Bound<'py, PyByteArray>, Bound<'py, PyByteArray>);

#[pyfunction]
pub(crate) fn rollup<'py>(
    timestamps: &Bound<'py, PyAny>,
    values: &Bound<'py, PyAny>,
    call: Call,
) -> PyResult<Points<'py>> {
    let py = timestamps.py();
    let timestamps = Column::<i64>::new(timestamps)?;
    let values = Column::<f64>::new(values)?;
    let (grid, floats, present) = run(py, move |cancellation| {
        let timestamps = timestamps.as_slice();
        let unit = match &*call.unit {
            "ns" => TimeUnit::Nanoseconds,
            "us" => TimeUnit::Microseconds,
            _ => TimeUnit::Milliseconds,
        };
        let range = options::settings(Executor::new(), call.options, cancellation)?.range;
        let grid = range.grid_over(if range.needs_span() { span_ms(timestamps, unit) } else { None })?;
        let mut constants = vec![Constant::Text(call.function), Constant::Text(call.window)];
        constants.extend([grid.start(), grid.end(), grid.step()].map(Constant::Integer));
        constants.extend(call.arguments.into_iter().map(Constant::from));
        let rollup =
            RollupCall::cancellable(options::dialect(call.dialect)?, &constants, unit, cancellation.clone())?;

        let mut floats = vec![f64::NAN.to_ne_bytes(); grid.points()];
        let mut present = vec![0; grid.points()];
        let mut outputs = 0;
        rollup.evaluate(
            timestamps,
            values.as_slice(),
            None,
            &mut RollupScratch::default(),
            |_, points| {
                outputs += 1;
                for (point, value) in points.present() {
                    floats[point] = value.to_ne_bytes();
                    present[point] = 1;
                }
                ControlFlow::Continue(())
            },
        )?;
        if outputs > 1 {
            return Err(Error::Argument(
                "this rollup has several outputs; name one in args, or use query".to_owned(),
            ));
        }
        Ok((grid, floats, present))
    })?;
    Ok((
        grid.start(),
        grid.step(),
        PyByteArray::new(py, floats.as_flattened()),
        PyByteArray::new(py, &present),
    ))
}

/// The whole milliseconds that take in all `timestamps`.
fn span_ms(timestamps: &[i64], unit: TimeUnit) -> Option<std::ops::RangeInclusive<i64>> {
    let per_ms = unit.per_millisecond();
    let last = timestamps.iter().max()?;
    Some(timestamps.iter().min()?.div_euclid(per_ms)..=last.saturating_add(per_ms - 1).div_euclid(per_ms))
}
