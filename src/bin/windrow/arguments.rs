//! The flags that several commands share.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Args, ValueEnum};
use windrow::host::{end_for_server, now_ms};
use windrow::plan::PlanBuilder;
use windrow::{Backend, Dialect, Duplicates, Error, Executor, Plan, Result};

/// What `now` means in every flag.
pub static NOW_MS: LazyLock<i64> = LazyLock::new(now_ms);

pub fn duration(text: &str) -> Result<i64, &'static str> {
    windrow::time::parse_duration(text)
        .ok_or("expected a duration such as 15s, 1h30m or 500ms, in whole milliseconds")
}

pub fn positive_duration(text: &str) -> Result<i64, &'static str> {
    duration(text).and_then(|ms| if ms > 0 { Ok(ms) } else { Err("it must be more than zero") })
}

pub fn time(text: &str) -> Result<i64, &'static str> {
    windrow::time::parse_relative_time(text, *NOW_MS)
        .ok_or("expected RFC 3339, a date, Unix seconds, now or now-6h, in whole milliseconds")
}

pub fn bytes(text: &str) -> Result<usize, &'static str> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let unit = unit.to_ascii_uppercase();
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|&prefix| prefix == unit.trim_end_matches('B').trim_end_matches('I'));
    let size = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0).zip(power);
    let base: f64 = if unit.contains('I') { 1024.0 } else { 1000.0 };
    size.map(|(number, power)| (number * base.powi(power as i32)) as usize)
        .ok_or("expected a size such as 512MB or 2GiB")
}

/// Ends the command with the status for wrong usage.
pub fn misused(reason: &str) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{reason}\n")).exit()
}

/// Accepts the name of one of `all`.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name))
        .try_map(move |text| all.iter().copied().find(|&value| name(value) == text).ok_or("unknown name"))
}

#[derive(Args)]
pub struct Expression {
    /// The query
    #[arg(value_name = "EXPR")]
    text: String,
    #[command(flatten)]
    language: Language,
}

#[derive(Args)]
pub struct Language {
    /// Whose rules apply
    #[arg(long, default_value = "promql", value_parser = one_of(Dialect::ALL, Dialect::name))]
    pub dialect: Dialect,
    /// How old a sample PromQL's instant selectors accept
    #[arg(long, value_name = "D", default_value = "5m", value_parser = positive_duration)]
    pub lookback: i64,
    /// The step of a PromQL subquery that names none
    #[arg(long, value_name = "D", default_value = "1m", value_parser = positive_duration)]
    pub subquery_step: i64,
}

impl Expression {
    pub fn compile(&self) -> Result<Plan> {
        let Language { dialect, lookback, subquery_step } = self.language;
        let mut builder = PlanBuilder::new(dialect)
            .lookback_ms(lookback)
            .subquery_step_ms(subquery_step)
            .any_result_type(true);
        builder.query(&self.text)?;
        builder.build()
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Winner {
    First,
    Last,
    Max,
}

impl Winner {
    pub fn policy(self) -> Duplicates {
        match self {
            Self::First => Duplicates::First,
            Self::Last => Duplicates::Last,
            Self::Max => Duplicates::Max,
        }
    }
}

#[derive(Args)]
pub struct Threads {
    /// How many threads to use [default: every core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    /// Runs `work` on a pool of the chosen size.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, NonZeroUsize::get)).build();
        pool.map_err(|error| Error::Io { place: "threads".to_owned(), cause: std::io::Error::other(error) })?
            .install(work)
    }
}

/// The times of the samples to read.
#[derive(Args)]
#[command(next_help_heading = "Time")]
pub struct Times {
    /// The first time: RFC 3339, a date, Unix seconds, now or now-6h [default: the data's first]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    pub start: Option<i64>,
    /// The last time, included [default: the data's last]
    #[arg(long, value_name = "T", value_parser = time, allow_negative_numbers = true)]
    pub end: Option<i64>,
}

impl Times {
    /// `None` if neither is given.
    pub fn range_ms(&self, has_server: bool) -> Result<Option<RangeInclusive<i64>>> {
        let end = if has_server { end_for_server(self.start, self.end, *NOW_MS) } else { self.end };
        let range = self.start.unwrap_or(i64::MIN)..=end.unwrap_or(i64::MAX);
        if range.is_empty() {
            return Err(Error::input("--end", "it is before --start"));
        }
        Ok(self.start.or(self.end).map(|_| range))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Evaluation")]
pub struct Engine {
    #[command(flatten)]
    threads: Threads,
    /// Which of two values at one time PromQL keeps [default: refuse them]
    #[arg(long, value_name = "WHICH")]
    duplicates: Option<Winner>,
    /// Use the samples' start times, to find resets and to count from where a counter began
    #[arg(long)]
    pub start_timestamps: bool,
    /// The most memory that results may take at one time
    #[arg(long, value_name = "SIZE", default_value = "8GiB", value_parser = bytes)]
    pub memory: usize,
}

impl Engine {
    /// Runs `work` on a pool of the chosen size.
    pub fn run<T: Send>(&self, work: impl FnOnce(Executor) -> Result<T> + Send) -> Result<T> {
        let executor = Executor::new()
            .backend(backend())
            .duplicates(self.duplicates.map(Winner::policy).unwrap_or_default())
            .start_timestamps(self.start_timestamps)
            .memory_budget(self.memory);
        self.threads.run(|| work(executor))
    }
}

/// The back end that `WINDROW_SIMD` names if the processor has it, and else the fastest.
pub fn backend() -> Backend {
    let wanted = std::env::var_os("WINDROW_SIMD").unwrap_or_default();
    Backend::supported().find(|backend| wanted == backend.name()).unwrap_or_default()
}
