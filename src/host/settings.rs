//! The options of a query by name, as DuckDB's and Python's keyword arguments give them.

use windrow_kernels::{Dialect, Mode};

use super::constant::Constant;
use super::range::{QueryRange, now_ms};
use super::request::QueryRequest;
use crate::error::{Error, Message, Result, Setting};
use crate::exec::Executor;
use crate::io::{DateOrder, DecimalMark, EpochUnit, Reader};
use crate::plan::PlanBuilder;
use crate::series::Duplicates;
use crate::time::parse_relative_time;

/// Samples take up to this many times their size while they are joined into series.
pub const COPIES_WHILE_LOADING: usize = 2;

const DUPLICATES: [(&str, Duplicates); 3] =
    [("first", Duplicates::First), ("last", Duplicates::Last), ("max", Duplicates::Max)];

/// All that options can change. Each option does what the command's flag of that name does.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How to read the input.
    pub reader: Reader,
    /// How to evaluate.
    pub executor: Executor,
    /// When to evaluate.
    pub range: QueryRange,
    /// How old a sample PromQL's instant selectors accept, unless it is the default.
    pub lookback_ms: Option<i64>,
    /// The step of a PromQL subquery that names none, unless it is the default.
    pub subquery_step_ms: Option<i64>,
    /// Whether the samples' start times are used.
    pub uses_starts: bool,
    now_ms: i64,
}

impl Settings {
    /// The options that say when and how to evaluate.
    pub const EVALUATION: &[&str] = &[
        "start",
        "end",
        "step",
        "instant",
        "per_point",
        "lookback",
        "subquery_step",
        "duplicates",
        "start_timestamps",
        "memory",
    ];

    /// The options that say how to read.
    pub const READING: &[&str] = &[
        "time_column",
        "value_column",
        "name_column",
        "label_columns",
        "ignore_columns",
        "time_unit",
        "time_zone",
        "date_order",
        "decimal_mark",
        "keep_nan",
        "input_memory",
        "replica_labels",
        "headers",
    ];

    /// The options that take a list, and are set once for each item.
    pub const LISTS: &[&str] = &["label_columns", "ignore_columns", "replica_labels", "headers"];

    /// The defaults, for an `executor` that may have working memory from earlier queries.
    pub fn new(executor: Executor) -> Self {
        Self {
            reader: Reader::new(),
            executor,
            range: QueryRange::default(),
            lookback_ms: None,
            subquery_step_ms: None,
            uses_starts: false,
            now_ms: now_ms(),
        }
    }

    /// The same with the option `name` set to `value`. A null changes nothing.
    ///
    /// # Errors
    ///
    /// If there is no such option, or it does not take the value.
    pub fn with(mut self, name: &str, value: &Constant) -> Result<Self> {
        let option = &format!("option {name}");
        match name {
            _ if *value == Constant::Null => {}
            "start" => self.range.start_ms = Some(self.time_ms(name, value)?),
            "end" => self.range.end_ms = Some(self.time_ms(name, value)?),
            "step" => self.range.step_ms = Some(value.duration_ms(name)?),
            "instant" => self.range.time_ms = Some(self.time_ms("time", value)?),
            "per_point" => {
                self.range.mode = if value.boolean(option)? { Mode::PerPoint } else { Mode::Range }
            }
            "lookback" => self.lookback_ms = Some(value.duration_ms(option)?),
            "subquery_step" => self.subquery_step_ms = Some(value.duration_ms(option)?),
            "duplicates" => {
                self.executor =
                    self.executor.duplicates(value.one_of(option, &DUPLICATES, |(name, _)| name)?.1);
            }
            "start_timestamps" => {
                self.uses_starts = value.boolean(option)?;
                self.executor = self.executor.start_timestamps(self.uses_starts);
            }
            "memory" => self.executor = self.executor.memory_budget(value.bytes(option)?),
            _ => self.reader = with_reading_option(self.reader, name, value)?,
        }
        Ok(self)
    }

    /// A time may count from now, as in `now-6h`.
    fn time_ms(&self, name: &str, value: &Constant) -> Result<i64> {
        let relative = value.text(name).ok().and_then(|text| parse_relative_time(text, self.now_ms));
        relative.map_or_else(|| value.time_ms(name), Ok)
    }

    /// Compiles a query. With `any_result_type`, an instant query may give raw samples or a string.
    ///
    /// # Errors
    ///
    /// If the query is wrong, or there are both a single time and a range.
    pub fn request(&self, dialect: Dialect, query: &str, any_result_type: bool) -> Result<QueryRequest> {
        let range = self.range;
        if range.time_ms.is_some() && range.start_ms.or(range.end_ms).or(range.step_ms).is_some() {
            return Err(Error::Argument(
                "give one time, or a start, an end and a step, but not both".to_owned(),
            ));
        }
        let mut builder = PlanBuilder::new(dialect).any_result_type(any_result_type);
        if let Some(lookback_ms) = self.lookback_ms {
            builder = builder.lookback_ms(lookback_ms);
        }
        if let Some(subquery_step_ms) = self.subquery_step_ms {
            builder = builder.subquery_step_ms(subquery_step_ms);
        }
        builder.query(query)?;
        Ok(QueryRequest { plan: builder.build()?, range })
    }

    /// A reader for one query, which skips the start times unless they are used.
    pub fn query_reader(&self) -> Reader {
        self.reader.clone().skip_start_timestamps(!self.uses_starts)
    }
}

/// `reader`, with its samples kept within `bytes` of memory.
pub fn with_input_memory(reader: Reader, bytes: usize) -> Reader {
    reader.memory_budget(bytes).spill_above(bytes / COPIES_WHILE_LOADING)
}

fn with_reading_option(reader: Reader, name: &str, value: &Constant) -> Result<Reader> {
    let option = &format!("option {name}");
    Ok(match name {
        "time_column" => reader.time_column(value.text(option)?),
        "value_column" => reader.value_column(value.text(option)?),
        "name_column" => reader.name_column(value.text(option)?),
        "label_columns" => reader.label_column(value.text(option)?),
        "ignore_columns" => reader.ignore_column(value.text(option)?),
        "time_unit" => reader.epoch_unit(value.one_of(option, EpochUnit::ALL, EpochUnit::name)?),
        "time_zone" => reader.time_zone(value.text(option)?)?,
        "date_order" => reader.date_order(value.one_of(option, DateOrder::ALL, DateOrder::name)?),
        "decimal_mark" => reader.decimal_mark(value.one_of(option, DecimalMark::ALL, DecimalMark::name)?),
        "keep_nan" => reader.keep_nan(value.boolean(option)?),
        "input_memory" => with_input_memory(reader, value.bytes(option)?),
        "replica_labels" => reader.replica_label(value.text(option)?),
        #[cfg(feature = "remote-read")]
        "headers" => {
            // The text is not shown, since it may be a credential.
            let header = value.text(option).ok().and_then(|header| header.split_once(':'));
            let (name, value) =
                header.ok_or(Error::Argument("a header must be like 'Name: value'".to_owned()))?;
            reader.header(name.trim(), value.trim())
        }
        _ => return Err(Error::Argument(format!("there is no {option}"))),
    })
}

/// The text of `message`, with each setting called by its option.
pub fn with_option_names(message: &Message) -> String {
    message.with_names(|setting| {
        Some(match setting {
            Setting::TimeColumn => "the option time_column",
            Setting::ValueColumn => "the option value_column",
            Setting::NameColumn => "the option name_column",
            Setting::LabelColumn => "the option label_columns",
            Setting::IgnoreColumn => "the option ignore_columns",
            Setting::EpochUnit => "the option time_unit",
            Setting::DateOrder => "the option date_order",
            Setting::DecimalMark => "the option decimal_mark",
            Setting::KeepNan => "the option keep_nan",
            Setting::InputMemory => "the option input_memory",
            Setting::Start => "the option start",
            Setting::End => "the option end",
            Setting::Lossless => "the option lossless",
            Setting::AllowLive => "the option allow_live",
            Setting::AllowRecent => "the option allow_recent",
            Setting::BlockDuration => "the option block_duration",
            Setting::OutputName => return None,
        })
    })
}

/// The text of `error` for a user who has options.
pub fn explain(error: &Error) -> String {
    let remedy = match error {
        Error::ConflictingSamples { .. } => "; the option duplicates settles it as 'first', 'last' or 'max'",
        Error::Memory { .. } => "; the option memory raises the budget, and a longer step needs less",
        _ => "",
    };
    with_option_names(&error.message()) + remedy
}
