//! Workload files.

use serde::Deserialize;
use windrow_kernels::Dialect;

use super::queries::{Query, Workload, refused};
use crate::error::{Error, Result};
use crate::time::parse_duration;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    dialect: Option<String>,
    keep_raw_data: Option<bool>,
    scrape_interval: Option<String>,
    queries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    expr: String,
    every: Option<String>,
    phase: Option<String>,
    error: Option<f64>,
}

fn duration(key: &str, text: Option<String>) -> Result<Option<i64>, String> {
    let Some(text) = text else { return Ok(None) };
    match parse_duration(&text) {
        Some(ms) => Ok(Some(ms)),
        None => Err(format!("`{key}` must be a duration such as 15s, not {text:?}")),
    }
}

impl Workload {
    /// Reads a workload file. An unknown key is refused by name.
    ///
    /// ```
    /// let yaml = "{keep_raw_data: false, queries: [{expr: 'rate(m[5m])', every: 1m}]}";
    /// let (plan, _report) = windrow::workload::Workload::from_yaml(yaml)?.plan()?;
    /// assert_eq!(plan.materialized_views().len(), 1);
    /// # Ok::<(), windrow::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if the text is not one YAML document with the known keys, or its dialect or scrape
    /// interval is not valid. [`Error::Workload`] if a query's `every` or `phase` is no duration. The queries
    /// themselves are checked only by [`plan`](Self::plan).
    pub fn from_yaml(yaml: &str) -> Result<Self> {
        let invalid = |reason: String| Error::input("workload", reason);
        let documents: Vec<File> = crate::yaml::documents(yaml).map_err(invalid)?;
        let [file] =
            documents.try_into().map_err(|_| invalid("expected one document, with `queries`".to_owned()))?;
        let name = file.dialect.as_deref().unwrap_or(Dialect::PromQl.name());
        let dialect = Dialect::from_name(name).ok_or_else(|| invalid(format!("unknown dialect {name:?}")))?;
        let mut workload = Self::new(dialect).keep_raw_data(file.keep_raw_data.unwrap_or(true));
        if let Some(interval) = duration("scrape_interval", file.scrape_interval).map_err(invalid)? {
            workload = workload.scrape_interval_ms(interval);
        }
        for (number, Entry { expr, every, phase, error }) in file.queries.into_iter().enumerate() {
            let every_ms = duration("every", every).map_err(|reason| refused(number, reason))?;
            let phase_ms = duration("phase", phase).map_err(|reason| refused(number, reason))?.unwrap_or(0);
            workload = workload.query(Query { text: expr, every_ms, phase_ms, error });
        }
        Ok(workload)
    }
}
