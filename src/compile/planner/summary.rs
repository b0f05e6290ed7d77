//! The operators that build, merge and read state.

use windrow_kernels::Function;
use windrow_kernels::summary::SummaryKind;

use super::file::{Json, Node, unsupported};
use super::items::SKETCHES;
use super::rows::{Rows, Stretch, Summary};
use super::translator::Translator;
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregation, Duration, Finish, Kind, Op, Refresh, Scan, StateKind};

fn misplaced(what: &str) -> Error {
    Error::plan(None, format!("its input must be {what}"))
}

impl Summary {
    fn of(node: &Node, operator: Json<'_>, child: &Node) -> Result<Self> {
        operator.only(&[
            "child",
            "summary_type",
            "input",
            "reduction",
            "tumbling_window_width_ms",
            "pane_width_ms",
        ])?;
        if let Some(sketch) =
            operator.get("summary_type")?.value["Sketch"].as_str().filter(|name| SKETCHES.contains(name))
        {
            let parameters = Json::new(&node.parameters, "parameters");
            return Self::of_items(sketch, parameters, operator.get("input")?, child.reduction(operator)?);
        }
        let input = operator.get("input")?.only(&["weight"])?;
        if input.value["weight"]["Column"] != "SampleValue" {
            return Err(unsupported("summary input", &input.value.to_string()));
        }
        let parameter = |sketch, size| Json::new(&node.parameters, "parameters").get(sketch)?.get(size);
        let (function, state) = match operator.get("summary_type")?.variant()? {
            ("ExactAggregate", names) => {
                let function = match names.items()?.first().ok_or_else(|| names.invalid())?.variant()?.0 {
                    "Sum" => Some(Function::SumOverTime),
                    "Count" => Some(Function::CountOverTime),
                    "Max" => Some(Function::MaxOverTime),
                    "Min" => Some(Function::MinOverTime),
                    "Rate" => Some(Function::Rate),
                    "Increase" => Some(Function::Increase),
                    "IRate" => Some(Function::Irate),
                    "Counter" => None,
                    name => return Err(unsupported("summary", name)),
                };
                (function, StateKind::Exact(function.and_then(SummaryKind::of).unwrap_or(SummaryKind::Edges)))
            }
            ("Sketch", name) => match name.variant()?.0 {
                "DDSketch" => (
                    Some(Function::QuantileOverTime),
                    StateKind::DdSketch(parameter("DDSketch", "alpha")?.number()?),
                ),
                "Kll" | "KLL" => {
                    (Some(Function::QuantileOverTime), StateKind::Kll(parameter("Kll", "k")?.parse()?))
                }
                name => return Err(unsupported("sketch", name)),
            },
            (name, _) => return Err(unsupported("summary", name)),
        };
        Ok(Self { function, state, grouping: child.reduction(operator)?, counted: None })
    }
}

impl Translator<'_> {
    pub(super) fn summary(&mut self, node: &Node, operator: Json<'_>) -> Result<Rows> {
        let (child, rows) = self.input(operator.get("child")?)?;
        let summary = Summary::of(node, operator, child)?;
        match rows {
            Rows::Window(window @ Stretch { summary: None, .. }) => {
                Ok(Rows::State(vec![window.clone()], summary))
            }
            &Rows::Values(vector) => Ok(Rows::StateOfValues(vector, summary)),
            _ => Err(misplaced("a range of samples, or values")),
        }
    }

    pub(super) fn chain(&mut self, node: &Node, operator: Json<'_>) -> Result<Rows> {
        let (child, Rows::Timeline(samples @ Stretch { summary: None, .. })) =
            self.input(operator.get("child")?)?
        else {
            return Err(misplaced("a scan"));
        };
        if operator.get("summary_type")?.value == "CompressedSamples" {
            return Ok(Rows::Timeline(samples.clone()));
        }
        let stretch = Stretch { summary: Some(Summary::of(node, operator, child)?), ..samples.clone() };
        self.store(node, operator, stretch)
    }

    /// Wider panes hold what their narrower ones do, so they are built from the same samples.
    pub(super) fn wider_chain(&mut self, node: &Node, operator: Json<'_>) -> Result<Rows> {
        let Rows::Timeline(narrower) = self
            .input(operator.only(&["child", "tumbling_window_width_ms", "pane_width_ms"])?.get("child")?)?
            .1
        else {
            return Err(misplaced("a chain"));
        };
        let scan = self.builder.nodes[narrower.input].op.inputs().first().copied().unwrap_or(narrower.input);
        self.store(node, operator, Stretch { input: scan, ..narrower.clone() })
    }

    /// Puts panes between a scan and its readers, unless the planner builds them at each query.
    fn store(&mut self, node: &Node, operator: Json<'_>, mut stretch: Stretch) -> Result<Rows> {
        let width = operator
            .optional("pane_width_ms")
            .map_or_else(|| operator.get("tumbling_window_width_ms"), Ok)?
            .parse()?;
        let state = stretch.summary.as_ref().ok_or_else(|| misplaced("a chain"))?.state;
        if node.is_stored() {
            let refresh = if node.is_at_ingestion() { Refresh::AtIngestion } else { Refresh::OnFirstRead };
            let panes = self.builder.panes(Scan(stretch.input), state, width, refresh)?;
            self.builder.retain(panes, node.retention_ms.unwrap_or(0));
            stretch.input = panes.0;
        }
        Ok(Rows::Timeline(stretch))
    }

    pub(super) fn merge(&mut self, operator: Json<'_>) -> Result<Rows> {
        let children = operator.only(&["children", "group_by"])?.get("children")?;
        let states =
            children.items()?.into_iter().map(|child| self.state(child)).collect::<Result<Vec<_>>>()?;
        let mut merged = states.into_iter().try_fold(None, |merged, state| match (merged, state) {
            (None, state) => Ok(Some(state)),
            (Some(Rows::State(windows, summary)), Rows::State(more, same)) if summary == same => {
                Ok(Some(Rows::State([windows, more].concat(), summary)))
            }
            _ => Err(Error::plan(None, "it can merge only states of one type, over ranges of samples")),
        })?;
        if let (Some(columns), Some(Rows::State(_, summary) | Rows::StateOfValues(_, summary))) =
            (operator.optional("group_by"), &mut merged)
        {
            summary.grouping = Some(self.input(children.items()?[0])?.0.grouping(columns)?);
        }
        merged.ok_or_else(|| children.invalid())
    }

    /// An input as state. A range over a chain is the state of its window.
    fn state(&self, id: Json<'_>) -> Result<Rows> {
        match self.input(id)?.1 {
            Rows::Window(window @ Stretch { summary: Some(summary), .. }) => {
                Ok(Rows::State(vec![window.clone()], summary.clone()))
            }
            state @ (Rows::State(..) | Rows::StateOfValues(..)) => Ok(state.clone()),
            _ => Err(misplaced("state")),
        }
    }

    pub(super) fn finalize(&mut self, operator: Json<'_>) -> Result<Rows> {
        let readout = match operator
            .only(&["child", "counter_readout"])?
            .optional("counter_readout")
            .map(Json::text)
            .transpose()?
        {
            None => None,
            Some("Rate") => Some(Function::Rate),
            Some("Increase") => Some(Function::Increase),
            Some(name) => return Err(unsupported("counter readout", name)),
        };
        self.read(operator.get("child")?, readout, None)
    }

    pub(super) fn estimate(&mut self, operator: Json<'_>) -> Result<Rows> {
        match operator.only(&["summary_input", "query"])?.get("query")?.variant()? {
            ("Quantile", query) => {
                self.read(operator.get("summary_input")?, None, Some(query.get("q")?.number()?))
            }
            ("Cardinality", _) => self.read_items(self.state(operator.get("summary_input")?)?, None),
            ("TopK", query) => {
                self.read_items(self.state(operator.get("summary_input")?)?, Some(query.get("k")?.number()?))
            }
            (name, _) => Err(unsupported("readout", name)),
        }
    }

    fn read(&mut self, input: Json<'_>, readout: Option<Function>, quantile: Option<f64>) -> Result<Rows> {
        let function_of = |summary: &Summary| {
            let is_counter = matches!(summary.function, None | Some(Function::Rate | Function::Increase));
            let function = readout
                .or(summary.function)
                .filter(|&function| (function == Function::QuantileOverTime) == quantile.is_some())
                .filter(|_| (is_counter || readout.is_none()) && summary.counted.is_none());
            function.ok_or_else(|| Error::plan(None, "its readout does not fit the state"))
        };
        match self.state(input)? {
            Rows::State(windows, summary) => {
                self.read_windows(function_of(&summary)?, windows, &summary, quantile)
            }
            Rows::StateOfValues(vector, summary) => {
                let grouping = summary.grouping.clone().unwrap_or(Grouping::Without(Vec::new()));
                self.across(aggregation_of(function_of(&summary)?)?, &grouping, vector, quantile)
            }
            _ => Err(misplaced("state")),
        }
        .map(Rows::Values)
    }

    /// A function of the samples in `windows`: of each series, or of each group's together.
    pub(super) fn read_windows(
        &mut self,
        function: Function,
        mut windows: Vec<Stretch>,
        summary: &Summary,
        quantile: Option<f64>,
    ) -> Result<usize> {
        let is_distinct = function == Function::DistinctOverTime;
        let pooled = summary.grouping.clone().filter(|_| quantile.is_some() || is_distinct);
        let per_series = match &windows[..] {
            [window]
                if self.builder.kinds[window.input] != Kind::Panes
                    && pooled.is_none()
                    && !is_distinct
                    && (quantile.is_none() || !is_plain(self, window)) =>
            {
                self.rollup(function, window, quantile.as_slice())?
            }
            _ => {
                windows.sort_by_key(|window| std::cmp::Reverse(window.selection.offset.fixed()));
                let segments = windows
                    .iter()
                    .map(|window| self.segment(window, summary.state))
                    .collect::<Result<_>>()?;
                let parameters = self.numbers(quantile.as_slice())?;
                self.builder.add(Op::Finish(Finish { function, segments, parameters, grouping: pooled }))?
            }
        };
        match (&summary.grouping, function) {
            (None, _) | (_, Function::QuantileOverTime | Function::DistinctOverTime) => Ok(per_series),
            (Some(grouping), Function::CountOverTime) => {
                self.across(Aggregation::Sum, grouping, per_series, None)
            }
            (Some(grouping), _) => self.across(aggregation_of(function)?, grouping, per_series, None),
        }
    }

    fn segment(&mut self, window: &Stretch, state: StateKind) -> Result<usize> {
        let lengths =
            window.selection.window.as_ref().and_then(Duration::fixed).zip(window.selection.offset.fixed());
        let (window_ms, offset_ms) = lengths
            .filter(|_| is_plain(self, window))
            .ok_or_else(|| unsupported("state", "merged under `at` or over a subquery"))?;
        self.builder.add(Op::Segment { input: window.input, state, window_ms, offset_ms })
    }
}

/// Whether a window can be a segment.
fn is_plain(translator: &Translator<'_>, window: &Stretch) -> bool {
    window.selection.at.is_none() && translator.builder.kinds[window.input] != Kind::Vector
}

/// The aggregation that does across series what `function` does over time.
fn aggregation_of(function: Function) -> Result<Aggregation> {
    let name = function.name().strip_suffix("_over_time");
    name.and_then(Aggregation::from_name)
        .ok_or_else(|| unsupported("state across series for", function.name()))
}
