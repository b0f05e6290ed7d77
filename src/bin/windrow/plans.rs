//! `windrow plan`, `windrow explain` and `windrow run`

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::Value;
use windrow::host::read_text;
use windrow::io::Reader;
use windrow::workload::{Report, Workload};
use windrow::{Plan, Result};

use crate::answer::{answer, reader_for};
use crate::arguments::{Engine, Language};
use crate::console::tell;
use crate::input::Input;
use crate::output::{Output, TextOutput};
use crate::range::Range;
use crate::rule_files::Choice;

fn load(path: &Path) -> Result<(Plan, Report)> {
    parse(&read_text(path)?)
}

fn has_key(text: &str, key: &str) -> bool {
    text.split(key).skip(1).any(|after| after.trim_start_matches(['"', '\'']).trim_start().starts_with(':'))
}

/// Reads a plan file, an ASAPPlanner plan file or a workload, told apart by their content.
fn parse(text: &str) -> Result<(Plan, Report)> {
    // A workload may be written in JSON too, but has no DAG.
    let is_plan =
        text.trim_start().starts_with('{') && (has_key(text, "\"wire_version\"") || has_key(text, "\"dag\""));
    if is_plan {
        Ok((Plan::from_any_json(text)?, Report::default()))
    } else {
        Workload::from_yaml(text)?.plan()
    }
}

#[derive(Args)]
pub struct Compile {
    /// A workload in YAML, or an ASAPPlanner plan file
    workload: PathBuf,
    #[command(flatten)]
    output: TextOutput,
}

impl Compile {
    pub fn run(&self) -> Result<()> {
        let (plan, _) = load(&self.workload)?;
        self.output.write(plan.to_json())
    }
}

#[derive(Args)]
pub struct Explain {
    /// A plan file, an ASAPPlanner plan file, a workload, or a rule file or a folder of those
    plan: PathBuf,
    /// How to show it [default: from the extension of PATH, or table]
    #[arg(long)]
    format: Option<Explanation>,
    #[command(flatten)]
    output: TextOutput,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Explanation {
    /// A tree per query
    #[value(alias = "tree")]
    Table,
    Json,
    /// For Graphviz
    Dot,
}

impl Explain {
    pub fn run(&self) -> Result<()> {
        let format = self.output.format(self.format).unwrap_or(Explanation::Table);
        if self.plan.is_dir() {
            return self.explain_rules(format);
        }
        let text = read_text(&self.plan)?;
        let (plan, report) = match parse(&text) {
            Err(_) if has_key(&text, "groups") || has_key(&text, "rules") => {
                return self.explain_rules(format);
            }
            parsed => parsed?,
        };
        match format {
            Explanation::Table => self.output.write(format_args!("{plan}{report}")),
            Explanation::Dot => self.output.write(plan.explain_dot()),
            Explanation::Json => {
                let [mut explained, layout] = [plan.explain_json(), report.to_json()]
                    .map(|json| json.parse::<Value>().unwrap_or_default());
                explained["layout"] = layout;
                self.output.write(format_args!("{explained}\n"))
            }
        }
    }

    fn explain_rules(&self, format: Explanation) -> Result<()> {
        let Language { dialect, lookback, subquery_step } = self.language;
        let backfill = self.choice.backfill(dialect, std::slice::from_ref(&self.plan))?;
        let explanation = backfill.lookback_ms(lookback).subquery_step_ms(subquery_step).explain()?;
        match format {
            Explanation::Table => self.output.write(explanation),
            Explanation::Dot => self.output.write(explanation.plan().explain_dot()),
            Explanation::Json => self.output.write(explanation.to_json()),
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// A plan file, an ASAPPlanner plan file or a workload
    plan: PathBuf,
    /// Only the query with this number, counted from 0
    #[arg(long, value_name = "I")]
    query: Option<usize>,
    /// Feed the files through the ingestion runtime, which keeps only what the plan says to keep; implies --per-point
    #[arg(long)]
    stream: bool,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    engine: Engine,
}

impl Run {
    /// Files are replayed whole. Of a database, only what the queries read at each point is loaded.
    fn replay_reader(&self, plan: &Plan) -> Result<Reader> {
        if self.input.has_only_files() {
            return self.input.reader();
        }
        reader_for(&self.input, &self.engine, plan, &self.range.per_point())
    }

    pub fn run(mut self) -> Result<()> {
        self.range = self.range.for_input(self.input.has_server());
        let (whole, _) = load(&self.plan)?;
        let plan = self.query.map_or_else(|| Ok(whole.clone()), |query| whole.only(query))?;
        self.output.format();
        self.engine.run(|executor| {
            let answer = if self.stream {
                let (series, span_ms) = self.input.load(&self.replay_reader(&plan)?)?;
                let grid = self.range.times().grid_over(span_ms)?;
                for note in self.range.blind_spots(grid, || Some(series.clone())) {
                    tell("note", note);
                }
                windrow::stream::replay(&executor.mode(self.range.times().mode), &plan, &series, grid)?
            } else {
                answer(&self.input, &self.engine, &executor, &plan, &self.range)?
            };
            self.output.report(&answer);
            self.output.write(&plan, answer.into_results())
        })
    }
}
