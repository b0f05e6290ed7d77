//! The `Aggregate` operator: a range function per series, or an aggregation across them.

use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function};

use super::json::{JsonField, unsupported};
use super::output::{NodeOutput, SampleSource, SummarySpec};
use super::translator::PlannerTranslator;
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregate, Aggregation, Histogram, HistogramFunction, NodeIndex, Op, Operator, StateKind};

const MEASURE_FIELDS: [&str; 15] = [
    "kind",
    "col",
    "q",
    "k",
    "population",
    "seconds",
    "smoothing",
    "trend",
    "le",
    "labels",
    "label",
    "fn",
    "min",
    "max",
    "to_nearest",
];

impl PlannerTranslator<'_> {
    pub(super) fn aggregate(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        operator.only(&["reduction", "measures", "output_names", "filters", "child"])?;
        let filters = match operator.optional("filters") {
            Some(filters) => filters.items()?,
            None => Vec::new(),
        };
        let measure = match operator.get("measures")?.items()?[..] {
            [measure] if filters.iter().all(|filter| filter.value.is_null()) => measure,
            _ => return Err(unsupported("aggregate", "with filters, or with several measures")),
        };
        let (child, output) = self.input(operator.get("child")?)?;
        let kind = measure.get("kind")?.text()?;
        let output = output.clone();
        if let Some(column) = measure.optional("col")
            && !child.field(column)?.is_value()
        {
            return Err(unsupported("measure of a label,", kind));
        }
        let name = match kind {
            "std_dev" | "variance" if !measure.flag("population")? => {
                return Err(unsupported("measure of a sample's", kind));
            }
            "std_dev" => "stddev",
            "variance" => "stdvar",
            "top_k" => "topk",
            "i_rate" => "irate",
            "i_delta" => "idelta",
            "double_exp_smoothing" => "double_exponential_smoothing",
            _ => kind,
        };
        let result = match (output, child.reduction(operator)?) {
            (NodeOutput::Window(window @ SampleSource { summary: None, .. }), grouping) => {
                self.over_time(name, measure, &window, grouping)?
            }
            (NodeOutput::Values(input), grouping) => self.over_series(name, measure, input, grouping)?,
            _ => return Err(Error::plan(None, "its input must be a range of samples, or values")),
        };
        measure.only(&MEASURE_FIELDS)?;
        Ok(NodeOutput::Values(result))
    }

    fn over_time(
        &mut self,
        name: &str,
        measure: JsonField<'_>,
        window: &SampleSource,
        grouping: Option<Grouping>,
    ) -> Result<NodeIndex> {
        let function =
            Function::from_name(name).or_else(|| Function::from_name(&format!("{name}_over_time")));
        let function = function
            .filter(|&function| function == Function::AbsentOverTime || SummaryKind::of(function).is_some());
        let function = function.ok_or_else(|| unsupported("measure", name))?;
        let parameters = numbers_in(measure, &["q", "seconds", "smoothing", "trend"])?;
        let pooled = |translator: &mut Self, function| {
            let summary = SummarySpec {
                function: None,
                state: StateKind::Exact(SummaryKind::Values),
                grouping: grouping.clone(),
                counted: None,
            };
            translator.read_windows(function, vec![window.clone()], &summary, parameters.first().copied())
        };
        match function {
            Function::AbsentOverTime => {
                let input = self.rollup(Function::PresentOverTime, window, &[])?;
                self.absent(measure, input)
            }
            _ if grouping.is_none() => self.rollup(function, window, &parameters),
            Function::AvgOverTime => {
                let sum = pooled(self, Function::SumOverTime)?;
                let count = pooled(self, Function::CountOverTime)?;
                self.builder.add(Op::binary(Operator::Divide, sum, count))
            }
            Function::SumOverTime
            | Function::CountOverTime
            | Function::MinOverTime
            | Function::MaxOverTime
            | Function::QuantileOverTime => pooled(self, function),
            _ => Err(unsupported("measure of several series' samples,", name)),
        }
    }

    fn over_series(
        &mut self,
        name: &str,
        measure: JsonField<'_>,
        input: NodeIndex,
        grouping: Option<Grouping>,
    ) -> Result<NodeIndex> {
        let grouping = grouping.unwrap_or(Grouping::Without(Vec::new()));
        let aggregation =
            Aggregation::from_name(name).filter(|function| function.row().dialects.contains(Dialect::PromQl));
        match (name, aggregation) {
            ("absent", _) => self.absent(measure, input),
            ("math" | "time_fn", _) => {
                let function = measure.get("fn")?.text()?;
                let parameters = self.numbers(&numbers_in(measure, &["min", "max", "to_nearest"])?)?;
                self.call(function, input, parameters)
            }
            ("histogram_quantile", _) => {
                let function = HistogramFunction::Quantile;
                let parameters = vec![self.number(measure.get("q")?.number()?)?];
                self.builder.add(Op::Histogram(Histogram { function, input, parameters, label: None }))
            }
            (_, Some(function @ Aggregation::CountValues)) => {
                let label = Some(measure.get("label")?.parse()?);
                self.builder
                    .add(Op::Aggregate(Aggregate { label, ..Aggregate::new(function, input, grouping) }))
            }
            (_, Some(function)) => {
                let parameter = numbers_in(measure, &["q", "k"])?.first().copied();
                self.across_series(function, &grouping, input, parameter)
            }
            (_, None) => Err(unsupported("measure", name)),
        }
    }

    /// The measure gives the result's labels as a map, or as a list of pairs. If it gives none, the result
    /// has the labels that the scan of a selector pins down.
    fn absent(&mut self, measure: JsonField<'_>, input: NodeIndex) -> Result<NodeIndex> {
        let pairs = |labels: JsonField<'_>| {
            labels.parse::<std::collections::BTreeMap<_, _>>().map(Vec::from_iter).or_else(|_| labels.parse())
        };
        let nodes = &self.builder.nodes;
        let op = match (measure.optional("labels").map(pairs).transpose()?, &nodes[input].op) {
            (None, Op::Rollup(rollup))
                if matches!(rollup.function, Function::InstantSelector | Function::PresentOverTime)
                    && let Op::Scan { matchers } = &nodes[rollup.input].op =>
            {
                Op::absent(self.builder.dialect, input, matchers)
            }
            (labels, _) => Op::Absent { input, labels: labels.unwrap_or_default() },
        };
        self.builder.add(op)
    }
}

/// The numbers that `measure` has under any of these `keys`, in their order.
fn numbers_in(measure: JsonField<'_>, keys: &[&'static str]) -> Result<Vec<f64>> {
    keys.iter().filter_map(|key| measure.optional(key)).map(JsonField::number).collect()
}
