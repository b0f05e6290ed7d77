//! `windrow backfill`

use std::path::PathBuf;

use clap::Args;
use windrow::Result;
use windrow::backfill::{RemoteWrite, Summary};
use windrow::host::{backfill_diagnostics, holds_only_rules};
use windrow::io::write_file;
use windrow::time::format_time;

use crate::arguments::{Engine, Language, Times, duration, misused, one_of, positive_duration};
use crate::blocks::{Blocks, SampleFormat};
use crate::console::{print, tell};
use crate::hints::{show, with_flags};
use crate::input::Input;
use crate::output::svg_path;
use crate::progress::progress;
use crate::rule_files::Choice;

#[derive(Args)]
#[command(mut_arg("memory", |arg| arg.help("The most memory that samples, labels and results may take")))]
pub struct Backfill {
    /// Rule files of Prometheus, vmalert or Mimir, PrometheusRule manifests, or folders of those; may be repeated
    #[arg(long, value_name = "YAML", required = true)]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    schedule: Schedule,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    blocks: Blocks,
    #[command(flatten)]
    engine: Engine,
}

#[derive(Args)]
#[command(next_help_heading = "Time")]
struct Schedule {
    /// Evaluate this much after the multiples of each interval
    #[arg(long, value_name = "D", default_value = "0s", value_parser = duration)]
    phase: i64,
    /// The time that one file covers [default: what DIR was begun with, or 2h; less below 256MB of --memory]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    chunk: Option<i64>,
    /// Do only part I of N, counting from 0 in time order; N/N is the same part as 0/N
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = shard)]
    shard: (usize, usize),
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Output {
    /// The folder for the files and the manifest; the same command resumes there
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The format of the files, or tsdb for blocks
    #[arg(long, default_value = "parquet", value_parser = one_of(&SampleFormat::ALL, SampleFormat::name))]
    format: SampleFormat,
    /// Have JSON lines keep markers, NaN and native histograms, which VictoriaMetrics 1.79 cannot import
    #[arg(long)]
    lossless: bool,
    /// Also send the samples here, by remote write 1.0
    #[arg(long, value_name = "URL")]
    remote_write: Option<String>,
    /// Also draw when each alert fired, as SVG
    #[arg(long, value_name = "PATH", requires = "alerts", value_parser = svg_path)]
    plot: Option<PathBuf>,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let (index, count): (usize, usize) = numbers
        .filter(|&(index, count)| index <= count && count > 0)
        .ok_or("expected a part and the number of parts, such as 2/8")?;
    Ok((index % count, count))
}

impl Backfill {
    /// Says whether no rule failed and no request was refused.
    pub fn run(&self) -> Result<bool> {
        let Self { language, times, schedule, output, .. } = self;
        let (more_rules, files): (Vec<_>, Vec<_>) = match self.input.files() {
            [only] => (Vec::new(), vec![only.clone()]),
            several => several.iter().cloned().partition(|path| holds_only_rules(path)),
        };
        if files.is_empty() {
            misused("all paths are rule files; give the samples too");
        }
        let rule_paths = [self.rules.clone(), more_rules].concat();
        let (shard, shard_count) = schedule.shard;
        let mut job = self
            .choice
            .backfill(language.dialect, &rule_paths)?
            .lookback_ms(language.lookback)
            .subquery_step_ms(language.subquery_step)
            .phase_ms(schedule.phase)
            .shard(shard, shard_count)
            .lossless(output.lossless)
            .summarise_refusals(true)
            .reader(self.input.reader_beside(output.remote_write.as_deref())?)
            .on_message(|note| tell("note", with_flags(note)))
            .on_progress(progress("evaluating"));
        if let Some(start) = times.start {
            job = job.start_ms(start);
        }
        if let Some(end) = times.end {
            job = job.end_ms(end);
        }
        if let Some(chunk) = schedule.chunk {
            job = job.chunk_ms(chunk);
        }
        job = match output.format {
            SampleFormat::Blocks => job.blocks(self.blocks.writer()),
            SampleFormat::File(format) => {
                self.blocks.expect_unused();
                job.format(format)
            }
        };
        if let Some(url) = &output.remote_write {
            let headers = self.input.headers.of_server()?;
            let mut remote = RemoteWrite::new(url)?;
            for (name, value) in headers {
                remote = remote.header(&name, &value)?;
            }
            job = job.remote_write(remote);
        }
        let summary = self.engine.run(|executor| job.executor(executor).run(&files, &output.output))?;
        // The files are written, so a closed pipe must not hide a failure.
        let printed = print(table(&summary) + &alerts(&summary));
        if output.format == SampleFormat::Blocks
            && output.remote_write.is_none()
            && let Some(range) = &summary.range_ms
        {
            let [first, last] = [*range.start(), *range.end()].map(format_time);
            tell(
                "note",
                format_args!(
                    "the results from {first} to {last} are blocks in {:?}; Prometheus serves those that are in its data directory",
                    output.output
                ),
            );
        }
        show(&backfill_diagnostics(&summary, output.format.name()));
        if let Some(path) = &output.plot {
            write_file(path, |out| summary.plot(out))?;
        }
        if summary.has_failures() || summary.refusal.is_some() { Ok(false) } else { printed.map(|()| true) }
    }
}

fn table(summary: &Summary) -> String {
    let rows = summary.rules.iter().filter(|rule| rule.is_written).map(|rule| {
        format!(
            "{:>8} {:>12}  {} ({})\n",
            rule.most_series,
            rule.points,
            rule.record.escape_debug(),
            rule.group.escape_debug()
        )
    });
    let chunks = summary.chunks;
    let resumed = summary.resumed_chunks;
    let rows: String = rows.collect();
    format!(
        "{:>8} {:>12}  rule (group)\n{rows}chunks: {} written, {resumed} finished before\n",
        "series",
        "points",
        chunks - resumed
    )
}

fn alerts(summary: &Summary) -> String {
    let rules = || summary.rules.iter().filter(|rule| rule.is_alert && rule.is_written);
    if rules().next().is_none() {
        return String::new();
    }
    let fired = rules().filter(|rule| !rule.alerts.is_empty()).count();
    format!("alerts: {fired} of {} rules fired\n{}", rules().count(), summary.timeline().unwrap_or_default())
}
