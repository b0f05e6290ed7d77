//! Whole queries, on a table and on paths.

mod paths;
mod rows;
mod table;

use windrow::host::Settings;
use windrow::{Dialect, Result};

use crate::capi::{Connection, LogicalType};

/// The database that holds the macros: the first of these names that is free.
const MACRO_DATABASES: [&str; 2] = ["windrow", "windrow_macros"];

pub(crate) fn register(connection: &Connection, dialect: Dialect) -> Result<()> {
    let parameters = std::iter::repeat_with(LogicalType::any).take(table::ARGUMENTS).collect();
    let name = dialect.name();
    connection.add_aggregate(
        &format!("__windrow_{name}"),
        [parameters],
        table::QueryAggregate::new(dialect)?,
    )?;

    let options = [Settings::EVALUATION, Settings::READING, &rows::OPTIONAL_COLUMNS].concat();
    connection.add_table_function(&format!("read_{name}"), 2, &options, paths::ReadQuery(dialect))
}

/// Adds `windrow.promql` and `windrow.metricsql`.
///
/// A table function of the C API could read a table only through a second connection, which would miss
/// temporary tables and uncommitted rows. A macro sees what its caller sees. The macros lie in a database of
/// their own in memory, so that nothing is written to the user's, which may be read-only.
pub(crate) fn create_macros(connection: &Connection) -> Result<()> {
    let attach = |name| {
        // A database would make the tables in a schema of the same name ambiguous.
        connection.execute(&format!(
            "SELECT error('{name} is a schema') FROM duckdb_schemas() WHERE lower(schema_name) = '{name}'"
        ))?;
        connection.execute(&format!("ATTACH ':memory:' AS {name} (READ_WRITE, HIDDEN)")).map(|()| name)
    };
    let [first, second] = MACRO_DATABASES;
    let database = attach(first).or_else(|_| attach(second))?;
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let sql =
            include_str!("macro.sql").replace("$database", database).replace("$dialect", dialect.name());
        connection.execute(&sql)?;
    }
    Ok(())
}
