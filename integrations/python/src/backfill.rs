//! Recomputing rules over history.

use std::path::PathBuf;

use pyo3::prelude::*;
use windrow::backfill::{Backfill, RemoteWrite};
use windrow::host::{Constant, Diagnostic, Level, backfill_diagnostics, with_rule_files};
use windrow::io::{Format, TsdbWriter};
use windrow::{Executor, Message, Result};

use crate::errors::{Diagnostics, spelled};
use crate::options::{self, Options};
use crate::threads::run;

/// The formats of the output. `None` stands for blocks.
const FORMATS: [Option<Format>; 7] = [
    Some(Format::Parquet),
    Some(Format::Arrow),
    Some(Format::OpenMetrics),
    Some(Format::JsonLines),
    Some(Format::Csv),
    Some(Format::Json),
    None,
];

/// What to do, as `_backfill.py` gives and describes it.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Job {
    rules: Vec<PathBuf>,
    data: Vec<PathBuf>,
    output: PathBuf,
    dialect: String,
    format: String,
    only: Option<String>,
    alerts: bool,
    interval: Option<String>,
    chunk: Option<String>,
    lossless: bool,
    remote_write: Option<String>,
    remote_write_headers: Vec<(String, String)>,
    block_duration: Option<String>,
    external_labels: Vec<(String, String)>,
    allow_live: bool,
    allow_recent: bool,
    options: Options,
}

/// For each rule that was written: its name, its group, its most series, its points, and why it failed.
type Rules = Vec<(String, String, usize, usize, Option<String>)>;

/// Returns the rules, how many chunks there are, how many of them were finished before, and the diagnostics.
#[pyfunction]
pub(crate) fn backfill(py: Python<'_>, mut job: Job) -> PyResult<(Rules, usize, usize, Diagnostics)> {
    run(py, move |cancellation| {
        let settings = options::settings(Executor::new(), std::mem::take(&mut job.options), cancellation)?;
        let mut backfill = job.configure()?.reader(settings.reader).executor(settings.executor);
        if let Some(start_ms) = settings.range.start_ms {
            backfill = backfill.start_ms(start_ms);
        }
        if let Some(end_ms) = settings.range.end_ms {
            backfill = backfill.end_ms(end_ms);
        }
        if let Some(lookback_ms) = settings.lookback_ms {
            backfill = backfill.lookback_ms(lookback_ms);
        }
        if let Some(subquery_step_ms) = settings.subquery_step_ms {
            backfill = backfill.subquery_step_ms(subquery_step_ms);
        }

        let (sender, notes) = std::sync::mpsc::channel();
        let summary = with_rule_files(backfill, &job.rules, |note| drop(sender.send(Message::from(note))))?
            .on_message(move |note| drop(sender.send(note.clone())))
            .run(&job.data, &job.output)?;

        let mut diagnostics: Vec<_> =
            notes.try_iter().map(|message| Diagnostic { level: Level::Note, message }).collect();
        diagnostics.extend(backfill_diagnostics(&summary, &job.format));
        let written = summary.rules.into_iter().filter(|rule| rule.is_written);
        let rules =
            written.map(|rule| (rule.record, rule.group, rule.most_series, rule.points, rule.failure));
        Ok((rules.collect(), summary.chunks, summary.resumed_chunks, spelled(&diagnostics)))
    })
}

impl Job {
    /// A backfill with the choice of rules and the output.
    fn configure(&self) -> Result<Backfill> {
        let duration = |name: &str, text: &Option<String>| {
            text.clone().map(|text| Constant::Text(text).duration_ms(name)).transpose()
        };
        let mut backfill = Backfill::new(options::dialect(self.dialect.clone())?)
            .alerts(self.alerts)
            .lossless(self.lossless)
            .summarise_refusals(true);
        if let Some(pattern) = &self.only {
            backfill = backfill.only(pattern);
        }
        if let Some(interval) = duration("interval", &self.interval)? {
            backfill = backfill.interval_ms(interval);
        }
        if let Some(chunk) = duration("chunk", &self.chunk)? {
            backfill = backfill.chunk_ms(chunk);
        }
        if let Some(url) = &self.remote_write {
            let mut remote = RemoteWrite::new(url)?;
            for (name, value) in &self.remote_write_headers {
                remote = remote.header(name, value)?;
            }
            backfill = backfill.remote_write(remote);
        }
        let spell = |format: Option<Format>| format.map_or("tsdb", Format::name);
        if let Some(format) = Constant::Text(self.format.clone()).one_of("format", &FORMATS, spell)? {
            return Ok(backfill.format(format));
        }
        let mut blocks = TsdbWriter::new().allow_live(self.allow_live).allow_recent(self.allow_recent);
        blocks = duration("block_duration", &self.block_duration)?
            .into_iter()
            .fold(blocks, TsdbWriter::block_duration_ms);
        for (name, value) in &self.external_labels {
            blocks = blocks.external_label(name, value);
        }
        Ok(backfill.blocks(blocks))
    }
}
