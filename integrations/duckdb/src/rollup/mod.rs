//! One rollup of each series, as an aggregate over rows and as a function of two lists.

mod aggregate;
mod lists;
mod points;

use windrow::{Dialect, Result};

use crate::capi::{Connection, LogicalType};

/// The function, the range, the start, the end and the step.
const LEAST_CONSTANTS: usize = 5;

/// An aggregate of the C API takes a fixed number of arguments, so there is an overload for each up to this.
const MOST_CONSTANTS: usize = LEAST_CONSTANTS + 16;

pub(crate) fn register(connection: &Connection, dialect: Dialect) -> Result<()> {
    let with_constants = |columns: [LogicalType; 2], count: usize| -> Vec<LogicalType> {
        columns.into_iter().chain(std::iter::repeat_with(LogicalType::any).take(count)).collect()
    };
    connection.add_aggregate(
        &format!("{}_rollup", dialect.name()),
        (LEAST_CONSTANTS..=MOST_CONSTANTS)
            .map(|count| with_constants([LogicalType::any(), LogicalType::double()], count)),
        aggregate::RollupAggregate(points::Rollups::new(dialect)),
    )?;
    connection.add_scalar(
        &format!("{}_rollup_list", dialect.name()),
        &with_constants([LogicalType::any(), LogicalType::double().list()], LEAST_CONSTANTS),
        lists::RollupOfLists(points::Rollups::new(dialect)),
    )
}
