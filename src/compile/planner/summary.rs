//! The operators that build, merge and read state.

use windrow_kernels::Function;
use windrow_kernels::summary::SummaryKind;

use super::file::PlannerNode;
use super::items::SKETCHES;
use super::json::{JsonField, unsupported};
use super::output::{NodeOutput, SampleSource, SummarySpec};
use super::translator::PlannerTranslator;
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregation, Duration, Finish, NodeIndex, NodeKind, Op, Refresh, StateKind};

fn misplaced(what: &str) -> Error {
    Error::plan(None, format!("its input must be {what}"))
}

impl SummarySpec {
    fn of(node: &PlannerNode, operator: JsonField<'_>, child: &PlannerNode) -> Result<Self> {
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
            let parameters = JsonField::new(&node.parameters, "parameters");
            return Self::of_items(sketch, parameters, operator.get("input")?, child.reduction(operator)?);
        }
        let input = operator.get("input")?.only(&["weight"])?;
        if input.value["weight"]["Column"] != "SampleValue" {
            return Err(unsupported("summary input", &input.value.to_string()));
        }
        let parameter = |sketch, size| JsonField::new(&node.parameters, "parameters").get(sketch)?.get(size);
        let (function, state) = match operator.get("summary_type")?.variant()? {
            ("ExactAggregate", names) => {
                let function = match names.items()?.first().ok_or_else(|| names.invalid())?.variant_name()? {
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
            ("Sketch", name) => match name.variant_name()? {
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

    /// The function that reads this state, given what the reading operator names: a counter's `readout`, a
    /// `quantile`, or neither.
    fn function_read(&self, readout: Option<Function>, quantile: Option<f64>) -> Result<Function> {
        let is_counter = matches!(self.function, None | Some(Function::Rate | Function::Increase));
        let fits = (is_counter || readout.is_none()) && self.counted.is_none();
        match readout.or(self.function) {
            Some(function) if fits && (function == Function::QuantileOverTime) == quantile.is_some() => {
                Ok(function)
            }
            _ => Err(Error::plan(None, "its readout does not fit the state")),
        }
    }
}

impl PlannerTranslator<'_> {
    pub(super) fn summary(&mut self, node: &PlannerNode, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, output) = self.input(operator.get("child")?)?;
        let summary = SummarySpec::of(node, operator, child)?;
        match output {
            NodeOutput::Window(window @ SampleSource { summary: None, .. }) => {
                Ok(NodeOutput::State(vec![window.clone()], summary))
            }
            &NodeOutput::Values(vector) => Ok(NodeOutput::StateOfValues(vector, summary)),
            _ => Err(misplaced("a range of samples, or values")),
        }
    }

    pub(super) fn chain(&mut self, node: &PlannerNode, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, NodeOutput::Timeline(samples @ SampleSource { summary: None, .. })) =
            self.input(operator.get("child")?)?
        else {
            return Err(misplaced("a scan"));
        };
        if operator.get("summary_type")?.value == "CompressedSamples" {
            return Ok(NodeOutput::Timeline(samples.clone()));
        }
        let source =
            SampleSource { summary: Some(SummarySpec::of(node, operator, child)?), ..samples.clone() };
        self.store(node, operator, source)
    }

    /// A chain that merges the panes of a narrower chain. It is built straight from the same samples.
    pub(super) fn wider_chain(&mut self, node: &PlannerNode, operator: JsonField<'_>) -> Result<NodeOutput> {
        operator.only(&["child", "tumbling_window_width_ms", "pane_width_ms"])?;
        let NodeOutput::Timeline(narrower) = self.output_of(operator.get("child")?)? else {
            return Err(misplaced("a chain"));
        };
        let scan = self.builder.nodes[narrower.input].op.inputs().first().copied().unwrap_or(narrower.input);
        self.store(node, operator, SampleSource { input: scan, ..narrower.clone() })
    }

    /// Puts panes between a scan and its readers, unless the planner builds them at each query.
    fn store(
        &mut self,
        node: &PlannerNode,
        operator: JsonField<'_>,
        mut source: SampleSource,
    ) -> Result<NodeOutput> {
        let width_ms = match operator.optional("pane_width_ms") {
            Some(width) => width.parse()?,
            None => operator.get("tumbling_window_width_ms")?.parse()?,
        };
        let state = source.summary.as_ref().ok_or_else(|| misplaced("a chain"))?.state;
        if node.is_stored() {
            let refresh = if node.is_at_ingestion() { Refresh::AtIngestion } else { Refresh::OnFirstRead };
            source.input = self.panes(source.input, state, width_ms, refresh, node.retention_ms)?;
        }
        Ok(NodeOutput::Timeline(source))
    }

    pub(super) fn merge(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let children = operator.only(&["children", "group_by"])?.get("children")?;
        let ids = children.items()?;
        let states = ids.iter().map(|&id| self.state(id)).collect::<Result<Vec<_>>>()?;
        let mut states = states.into_iter();
        let mut merged = states.next().ok_or_else(|| children.invalid())?;
        for state in states {
            match (&mut merged, state) {
                (NodeOutput::State(windows, summary), NodeOutput::State(more, other))
                    if *summary == other =>
                {
                    windows.extend(more);
                }
                _ => {
                    return Err(Error::plan(
                        None,
                        "it can merge only states of one type, over ranges of samples",
                    ));
                }
            }
        }
        if let Some(columns) = operator.optional("group_by")
            && let NodeOutput::State(_, summary) | NodeOutput::StateOfValues(_, summary) = &mut merged
        {
            let (first_child, _) = self.input(ids[0])?;
            summary.grouping = Some(first_child.grouping(columns)?);
        }
        Ok(merged)
    }

    /// An input as state. A range over a chain is the state of its window.
    fn state(&self, id: JsonField<'_>) -> Result<NodeOutput> {
        match self.output_of(id)? {
            NodeOutput::Window(window @ SampleSource { summary: Some(summary), .. }) => {
                Ok(NodeOutput::State(vec![window.clone()], summary.clone()))
            }
            state @ (NodeOutput::State(..) | NodeOutput::StateOfValues(..)) => Ok(state.clone()),
            _ => Err(misplaced("state")),
        }
    }

    pub(super) fn finalize(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        operator.only(&["child", "counter_readout"])?;
        let readout = match operator.get_or("counter_readout", None)? {
            None => None,
            Some("Rate") => Some(Function::Rate),
            Some("Increase") => Some(Function::Increase),
            Some(name) => return Err(unsupported("counter readout", name)),
        };
        self.read(operator.get("child")?, readout, None)
    }

    pub(super) fn estimate(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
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

    fn read(
        &mut self,
        input: JsonField<'_>,
        readout: Option<Function>,
        quantile: Option<f64>,
    ) -> Result<NodeOutput> {
        let vector = match self.state(input)? {
            NodeOutput::State(windows, summary) => {
                let function = summary.function_read(readout, quantile)?;
                self.read_windows(function, windows, &summary, quantile)?
            }
            NodeOutput::StateOfValues(vector, summary) => {
                let function = aggregation_of(summary.function_read(readout, quantile)?)?;
                let grouping = summary.grouping.unwrap_or(Grouping::Without(Vec::new()));
                self.across_series(function, &grouping, vector, quantile)?
            }
            _ => return Err(misplaced("state")),
        };
        Ok(NodeOutput::Values(vector))
    }

    /// A function of the samples in `windows`: of each series, or of each group's together.
    pub(super) fn read_windows(
        &mut self,
        function: Function,
        mut windows: Vec<SampleSource>,
        summary: &SummarySpec,
        quantile: Option<f64>,
    ) -> Result<NodeIndex> {
        let is_distinct = function == Function::DistinctOverTime;
        // A group's quantile or count of distinct values cannot be made of those of its series.
        let pooled = if quantile.is_some() || is_distinct { summary.grouping.clone() } else { None };
        let needs_segment = |window: &SampleSource| {
            self.builder.kinds[window.input] == NodeKind::Panes
                || pooled.is_some()
                || is_distinct
                || (quantile.is_some() && self.can_be_segment(window))
        };
        let per_series = match &windows[..] {
            [window] if !needs_segment(window) => self.rollup(function, window, quantile.as_slice())?,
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
                self.across_series(Aggregation::Sum, grouping, per_series, None)
            }
            (Some(grouping), _) => self.across_series(aggregation_of(function)?, grouping, per_series, None),
        }
    }

    fn segment(&mut self, window: &SampleSource, state: StateKind) -> Result<NodeIndex> {
        let lengths =
            window.selection.window.as_ref().and_then(Duration::fixed).zip(window.selection.offset.fixed());
        match lengths {
            Some((window_ms, offset_ms)) if self.can_be_segment(window) => {
                self.builder.add(Op::Segment { input: window.input, state, window_ms, offset_ms })
            }
            _ => Err(unsupported("state", "merged under `at` or over a subquery")),
        }
    }

    fn can_be_segment(&self, window: &SampleSource) -> bool {
        window.selection.at.is_none() && self.builder.kinds[window.input] != NodeKind::Vector
    }
}

/// The aggregation that does across series what `function` does over time.
fn aggregation_of(function: Function) -> Result<Aggregation> {
    let name = function.name().strip_suffix("_over_time");
    name.and_then(Aggregation::from_name)
        .ok_or_else(|| unsupported("state across series for", function.name()))
}
