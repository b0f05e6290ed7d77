//! The settings of a backfill.

use std::collections::BTreeMap;
use std::sync::Arc;

use windrow_kernels::{Dialect, Mode};

#[cfg(feature = "remote-write")]
use super::remote::RemoteWrite;
use crate::error::Message;
use crate::exec::Executor;
use crate::io::{Format, Reader, TsdbWriter};
use crate::plan::PlanBuilder;

/// A backfill's rules and settings.
///
/// ```
/// use windrow::Dialect;
/// use windrow::backfill::Backfill;
///
/// let rules = "
/// groups:
///   - name: node
///     rules:
///       - record: mode:cpu:rate1m
///         expr: sum by (mode) (rate(node_cpu_seconds_total[1m]))";
/// let folder = tempfile::tempdir()?;
/// let backfill = Backfill::new(Dialect::PromQl).rules("node.yaml", rules);
/// let summary = backfill.run(["examples/node.dump.txt"], folder.path())?;
/// assert!(!summary.has_failures() && summary.rules[0].most_series == 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Backfill {
    /// A builder without nodes, which holds the settings of query text.
    pub(super) compiler: PlanBuilder,
    /// The name and the content of each rule file.
    pub(super) files: Vec<(String, String)>,
    pub(super) variables: Option<BTreeMap<String, String>>,
    pub(super) only: Option<String>,
    pub(super) has_alerts: bool,
    pub(super) interval_ms: i64,
    pub(super) phase_ms: i64,
    pub(super) start_ms: Option<i64>,
    pub(super) end_ms: Option<i64>,
    pub(super) chunk_ms: Option<i64>,
    pub(super) shard_index: usize,
    pub(super) shard_count: usize,
    pub(super) format: Format,
    pub(super) blocks: Option<TsdbWriter>,
    pub(super) is_lossless: bool,
    pub(super) reader: Reader,
    pub(super) executor: Executor,
    #[cfg(feature = "remote-write")]
    pub(super) remote: Option<RemoteWrite>,
    #[cfg(feature = "remote-write")]
    pub(super) summarises_refusals: bool,
    /// Is told the share of the evaluation that is done.
    pub(super) observer: Arc<dyn Fn(f64) + Send + Sync>,
    /// Is told each note as it arises.
    pub(super) listener: Arc<dyn Fn(&Message) + Send + Sync>,
}

impl Backfill {
    /// A backfill of rules in `dialect`, with the default settings. Rule files in PromQL are read as
    /// Prometheus reads them, and those in MetricsQL as vmalert does.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            compiler: PlanBuilder::new(dialect),
            files: Vec::new(),
            variables: None,
            only: None,
            has_alerts: false,
            interval_ms: 60_000,
            phase_ms: 0,
            start_ms: None,
            end_ms: None,
            chunk_ms: None,
            shard_index: 0,
            shard_count: 1,
            format: Format::Parquet,
            blocks: None,
            is_lossless: false,
            reader: Reader::new(),
            executor: Executor::new().mode(Mode::PerPoint),
            #[cfg(feature = "remote-write")]
            remote: None,
            #[cfg(feature = "remote-write")]
            summarises_refusals: false,
            observer: Arc::new(|_| ()),
            listener: Arc::new(|_| ()),
        }
    }

    /// Adds a rule file's content. Messages call it `name`.
    pub fn rules(mut self, name: impl Into<String>, yaml: impl Into<String>) -> Self {
        self.files.push((name.into(), yaml.into()));
        self
    }

    /// Replaces each `%{NAME}` in the rule files of MetricsQL by the value of one of these, such as those of
    /// [`std::env::vars`], and refuses a file that names another. By default such text stays as it is.
    pub fn variables(self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { variables: Some(variables.into_iter().collect()), ..self }
    }

    /// Writes only the rules whose whole name matches the regular expression `pattern`. The rules that those
    /// read are evaluated too.
    pub fn only(self, pattern: impl Into<String>) -> Self {
        Self { only: Some(pattern.into()), ..self }
    }

    /// Also evaluates alerting rules, and writes `ALERTS` and `ALERTS_FOR_STATE`. No alert is active before
    /// the start.
    pub fn alerts(self, has_alerts: bool) -> Self {
        Self { has_alerts, ..self }
    }

    /// The interval of groups that name none. One minute by default.
    pub fn interval_ms(self, interval_ms: i64) -> Self {
        Self { interval_ms, ..self }
    }

    /// Evaluates each group this much after the multiples of its interval.
    pub fn phase_ms(self, phase_ms: i64) -> Self {
        Self { phase_ms, ..self }
    }

    /// See [`PlanBuilder::lookback_ms`].
    pub fn lookback_ms(self, lookback_ms: i64) -> Self {
        Self { compiler: self.compiler.lookback_ms(lookback_ms), ..self }
    }

    /// See [`PlanBuilder::subquery_step_ms`].
    pub fn subquery_step_ms(self, subquery_step_ms: i64) -> Self {
        Self { compiler: self.compiler.subquery_step_ms(subquery_step_ms), ..self }
    }

    /// The first time that may be written. By default the input's first.
    pub fn start_ms(self, start_ms: i64) -> Self {
        Self { start_ms: Some(start_ms), ..self }
    }

    /// The last time that may be written. By default the input's last.
    pub fn end_ms(self, end_ms: i64) -> Self {
        Self { end_ms: Some(end_ms), ..self }
    }

    /// The length of a chunk. By default the one that the folder was begun with; or else two hours, and
    /// less if the memory budget is below 256 MB.
    pub fn chunk_ms(self, chunk_ms: i64) -> Self {
        Self { chunk_ms: Some(chunk_ms), ..self }
    }

    /// Does only part `index`, from 0, of `count` consecutive parts of the chunks.
    pub fn shard(self, index: usize, count: usize) -> Self {
        Self { shard_index: index, shard_count: count, ..self }
    }

    /// The format of the files: any but the table. Parquet by default.
    pub fn format(self, format: Format) -> Self {
        Self { format, blocks: None, ..self }
    }

    /// Writes blocks for Prometheus, Thanos or Mimir, in place of files.
    pub fn blocks(self, writer: TsdbWriter) -> Self {
        Self { format: Format::Parquet, blocks: Some(writer), ..self }
    }

    /// Makes JSON lines keep staleness markers, NaN and native histograms, for which VictoriaMetrics 1.79
    /// would drop the whole line.
    pub fn lossless(self, is_lossless: bool) -> Self {
        Self { is_lossless, ..self }
    }

    /// How to read the input.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// How to evaluate. Its memory budget is that of the whole backfill, and its mode is ignored.
    /// The input is read on the current rayon pool, even if the executor is sequential.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor: executor.mode(Mode::PerPoint), ..self }
    }

    /// Also sends each chunk to a database, unless an earlier run has sent it there.
    ///
    /// After a refused request the run goes on with the others, and fails at its end. The next run
    /// tries the refused ones again.
    #[cfg(feature = "remote-write")]
    pub fn remote_write(self, remote: RemoteWrite) -> Self {
        Self { remote: Some(remote), ..self }
    }

    /// Makes a run that reaches its end report refused requests in
    /// [`Summary::refusal`](super::Summary::refusal), and not fail.
    #[cfg(feature = "remote-write")]
    pub fn summarise_refusals(self, summarises_refusals: bool) -> Self {
        Self { summarises_refusals, ..self }
    }

    /// Tells `observer` the share of the evaluation that is done, from 0 to 1. It begins once the
    /// input is read, whose progress the [`Reader`] tells.
    pub fn on_progress(self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Tells `listener` each of the [`Summary::notes`](super::Summary::notes) as it arises: those about the
    /// rules and the input before anything is written. It also hears of each retry of a remote write.
    pub fn on_note(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_message(move |note| listener(&note.to_string()))
    }

    /// Like [`on_note`](Self::on_note), but each note tells which settings it names. A backfill has
    /// one listener, so the later of the two calls counts.
    pub fn on_message(self, listener: impl Fn(&Message) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }
}

impl std::fmt::Debug for Backfill {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Backfill")
            .field("start_ms", &self.start_ms)
            .field("end_ms", &self.end_ms)
            .finish_non_exhaustive()
    }
}
