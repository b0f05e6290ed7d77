//! `windrow backfill`

use std::path::PathBuf;

use clap::Args;
use windrow::backfill::{Backfill as Job, RemoteWrite, Summary};
use windrow::io::Format;
use windrow::{Error, Result};

use crate::arguments::{Engine, Language, duration, one_of, positive_duration, time};
use crate::console::{print, tell};
use crate::hints::with_flags;
use crate::input::{Input, read_text};
use crate::progress::progress;

const HEADER_VARIABLE: &str = "WINDROW_REMOTE_HEADER";

const FORMATS: [Format; 6] =
    [Format::Parquet, Format::Arrow, Format::OpenMetrics, Format::JsonLines, Format::Csv, Format::Json];

#[derive(Args)]
#[command(mut_arg("memory", |arg| arg.help("The most memory that samples and results may take")))]
pub struct Backfill {
    /// A rule file of Prometheus or vmalert, or a PrometheusRule manifest; may be repeated
    #[arg(long, value_name = "YAML", required = true)]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    engine: Engine,
}

#[derive(Args)]
#[command(next_help_heading = "Time")]
struct Times {
    /// The first time: RFC 3339, a date, or Unix seconds [default: the data's first]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    start: Option<i64>,
    /// The last time, included [default: the data's last]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    end: Option<i64>,
    /// The interval of groups that name none
    #[arg(long, value_name = "D", default_value = "1m", value_parser = positive_duration)]
    interval: i64,
    /// Evaluate this much after the multiples of each interval
    #[arg(long, value_name = "D", default_value = "0s", value_parser = duration)]
    phase: i64,
    /// The time that one file covers [default: what DIR was begun with, or 2h; less below 256MB of --memory]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    chunk: Option<i64>,
    /// Do only part I of N; part 0 is the earliest, and N is another name for it
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = shard)]
    shard: (usize, usize),
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Output {
    /// The folder for the files and the manifest; the same command resumes there
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The format of the files
    #[arg(long, default_value = "parquet", value_parser = one_of(&FORMATS, Format::name))]
    format: Format,
    /// Have JSON lines keep markers, NaN and native histograms, which VictoriaMetrics 1.79 cannot import
    #[arg(long)]
    lossless: bool,
    /// Also send the samples here, by remote write 1.0
    #[arg(long, value_name = "URL")]
    remote_write: Option<String>,
    /// A header for remote write, such as 'Authorization: Bearer …'; may be repeated, and adds to $WINDROW_REMOTE_HEADER
    #[arg(long, value_name = "HEADER", requires = "remote_write")]
    remote_header: Vec<String>,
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
        let Self { language, times, output, .. } = self;
        let mut job = Job::new(language.dialect)
            .lookback_ms(language.lookback)
            .subquery_step_ms(language.subquery_step)
            .interval_ms(times.interval)
            .phase_ms(times.phase)
            .shard(times.shard.0, times.shard.1)
            .format(output.format)
            .lossless(output.lossless)
            .summarise_refusals(true)
            .reader(self.input.reader()?)
            .on_message(|note| tell("note", with_flags(note)))
            .on_progress(progress("evaluating"));
        job = times.start.into_iter().fold(job, Job::start_ms);
        job = times.end.into_iter().fold(job, Job::end_ms);
        job = times.chunk.into_iter().fold(job, Job::chunk_ms);
        job = output.remote()?.into_iter().fold(job, Job::remote_write);
        for path in &self.rules {
            job = job.rules(path.display().to_string(), read_text(path)?);
        }
        let summary =
            self.engine.run(|executor| job.executor(executor).run(self.input.files(), &output.output))?;
        // The files are written, so a closed pipe must not hide a failure.
        let printed = print(table(&summary));
        report(&summary, output.format);
        if summary.has_failures() || summary.refusal.is_some() { Ok(false) } else { printed.map(|()| true) }
    }
}

impl Output {
    /// These are not parsed by clap, whose messages would repeat the credentials.
    fn remote(&self) -> Result<Option<RemoteWrite>> {
        let variable = std::env::var_os(HEADER_VARIABLE).filter(|header| !header.is_empty());
        let from_variable = variable.iter().map(|header| (HEADER_VARIABLE, header.to_str()));
        let mut headers =
            from_variable.chain(self.remote_header.iter().map(|header| ("--remote-header", Some(&**header))));
        let with_header = |remote: RemoteWrite, (place, header): (&str, Option<&str>)| {
            let (name, value) = (header.and_then(|header| header.split_once(':')))
                .ok_or_else(|| Error::input(place, "expected a name, a colon and a value"))?;
            remote.header(name.trim(), value.trim())
        };
        let remote = |url| headers.try_fold(RemoteWrite::new(url)?, with_header);
        self.remote_write.as_deref().map(remote).transpose()
    }
}

fn table(summary: &Summary) -> String {
    let rows = summary.rules.iter().map(|rule| {
        format!(
            "{:>8} {:>12}  {} ({})\n",
            rule.most_series,
            rule.points,
            rule.record.escape_debug(),
            rule.group.escape_debug()
        )
    });
    let (chunks, resumed) = (summary.chunks, summary.resumed_chunks);
    let rows: String = rows.collect();
    format!(
        "{:>8} {:>12}  rule (group)\n{rows}chunks: {} written, {resumed} finished before\n",
        "series",
        "points",
        chunks - resumed
    )
}

fn report(summary: &Summary, format: Format) {
    let (markers, values) = (summary.markers_left_out, summary.nans_left_out);
    if format == Format::JsonLines && markers + values > 0 {
        tell(
            "note",
            format_args!(
                "left out {markers} staleness markers and {values} NaN values, which VictoriaMetrics cannot import; --lossless keeps them"
            ),
        );
    } else if markers > 0 {
        tell("note", format_args!("left out {markers} staleness markers, which {format} cannot hold"));
    }
    if summary.histograms_left_out > 0 {
        let remedy = match format {
            Format::JsonLines => "VictoriaMetrics cannot import; --lossless keeps them".to_owned(),
            _ => format!("{format} cannot hold; parquet, arrow and --remote-write take them"),
        };
        tell(
            "warning",
            format_args!(
                "the files leave out {} native histograms, which {remedy}",
                summary.histograms_left_out
            ),
        );
    }
    if summary.conflicts > 0 {
        tell(
            "warning",
            format_args!(
                "dropped {} values for which an earlier rule has another at the same series and time",
                summary.conflicts
            ),
        );
    }
    if summary.doubtful_requests > 0 {
        let count = summary.doubtful_requests;
        tell(
            "warning",
            format_args!(
                "{count} repeated requests were refused as out of order; if their first try was lost, so are their samples"
            ),
        );
    }
    for rule in &summary.rules {
        let name = format!("{}, group {:?}, rule {:?}", rule.file, rule.group, rule.record);
        match &rule.failure {
            Some(reason) => tell(
                "error",
                format_args!("{name} failed at {} of its evaluations: {reason}", rule.failed_evaluations),
            ),
            None if rule.points == 0 && summary.chunks > 0 => {
                tell("warning", format_args!("{name} gave no points"))
            }
            None => {}
        }
    }
    if let Some(refusal) = &summary.refusal {
        tell("error", refusal);
    }
    // This comes last, where it is hardest to miss.
    if let Some(warning) = &summary.import_message {
        tell("warning", with_flags(warning));
    }
}
