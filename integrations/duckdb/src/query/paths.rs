//! `read_promql`: a query on files, blocks or servers.

use arrow_array::StructArray;
use arrow_schema::Fields;
use windrow::host::{Constant, QueryRequest, Settings};
use windrow::{Dialect, Error, Executor, Result};

use super::rows::{Columns, Rows, explained};
use crate::capi::{Arguments, Session, TableFunction};

pub(super) struct ReadQuery(pub(super) Dialect);

pub(super) struct ReadCall {
    paths: Vec<String>,
    query: String,
    /// Those that were given, each with its name.
    options: Vec<(&'static str, Constant)>,
    columns: Columns,
}

impl ReadQuery {
    /// This is done again for each run of a prepared statement, in which `now` is another time.
    fn compile(&self, call: &ReadCall) -> Result<(Settings, QueryRequest)> {
        let mut settings = Settings::new(Executor::new());
        for (name, value) in &call.options {
            settings = settings.with(name, value)?;
        }
        let request = settings.request(self.0, &call.query, false)?;
        Ok((settings, request))
    }
}

impl TableFunction for ReadQuery {
    type Call = ReadCall;
    type Run = (Rows, Columns);

    fn bind(&self, arguments: &Arguments) -> Result<(ReadCall, Fields)> {
        let mut positional = arguments.positional().into_iter();
        let paths = positional.next().unwrap_or_default();
        let paths = paths.iter().map(|path| path.text("path").map(str::to_owned)).collect::<Result<_>>()?;
        let query = only(positional.next().unwrap_or_default()).text("query")?.to_owned();
        let mut options = Vec::new();
        for &name in Settings::EVALUATION.iter().chain(Settings::READING) {
            let values = arguments.named(name);
            let values = if Settings::LISTS.contains(&name) { values } else { vec![only(values)] };
            options.extend(values.into_iter().map(|value| (name, value)));
        }
        let columns =
            Columns::chosen(&only(arguments.named("histograms")), &only(arguments.named("warnings")))?;
        let call = ReadCall { paths, query, options, columns };
        self.compile(&call)?;
        Ok((call, columns.fields()?))
    }

    fn begin(&self, call: &ReadCall, session: &Session) -> Result<Self::Run> {
        expect_external_access(session)?;
        let (settings, request) = self.compile(call)?;
        let threads = session.setting("threads").and_then(|threads| threads.number("threads").ok());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(1.0) as usize).build();
        let response = (pool.map_err(|error| Error::Source(Box::new(error)))?)
            .install(|| request.run_on_paths(&settings.executor, settings.query_reader(), &call.paths));
        Ok((Rows::new(response.map_err(explained)?, call.columns)?, call.columns))
    }

    fn next(&self, (rows, columns): &mut Self::Run, most_rows: usize) -> Result<StructArray> {
        rows.next(most_rows, *columns)
    }
}

/// The constant of an argument that may not be a list.
fn only(mut constants: Vec<Constant>) -> Constant {
    if constants.len() > 1 {
        Constant::Other("a list".to_owned())
    } else {
        constants.pop().unwrap_or(Constant::Null)
    }
}

/// The library opens files and sockets itself, past DuckDB's checks. So it reads nothing in a restricted
/// session.
fn expect_external_access(session: &Session) -> Result<()> {
    let setting = if session.setting("enable_external_access") != Some(Constant::Boolean(true)) {
        "enable_external_access"
    } else if session.forbids_local_files() {
        "disabled_filesystems"
    } else {
        return Ok(());
    };
    Err(Error::Argument(format!("reading a path is disabled by the setting {setting}")))
}
