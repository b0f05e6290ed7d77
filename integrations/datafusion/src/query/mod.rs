//! The table functions `promql` and `metricsql`: a whole query over a table of samples.
//!
//! | Module | Job |
//! |---|---|
//! | `function`, `call` | From the arguments to a compiled query |
//! | `table`, `filter`, `scan` | A scan of the table for each selector |
//! | `placement`, `plan` | Where the series lie, and the operators that follow from that |
//! | `exec` | Those operators |
//! | `output` | The result as rows |

mod call;
pub(crate) mod exec;
mod filter;
mod function;
mod output;
mod placement;
mod plan;
mod scan;
mod table;

pub(crate) use call::{Call, Query};
pub(crate) use function::{QueryFunction, QueryTable};
pub(crate) use output::result_schema;
pub(crate) use table::find_table;
