//! The `Aggregate` operator: a range function per series, or an aggregation across them.

use windrow_kernels::Function;
use windrow_kernels::summary::SummaryKind;

use super::file::{Json, unsupported};
use super::rows::{Rows, Stretch, Summary};
use super::translator::Translator;
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregate, Aggregation, Matching, Op, Operator, Scalar, StateKind, Vector};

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

impl Translator<'_> {
    pub(super) fn aggregate(&mut self, operator: Json<'_>) -> Result<Rows> {
        operator.only(&["reduction", "measures", "output_names", "filters", "child"])?;
        let filters = operator.optional("filters").map_or(Ok(Vec::new()), Json::items)?;
        let measure = match operator.get("measures")?.items()?[..] {
            [measure] if filters.iter().all(|filter| filter.value.is_null()) => measure,
            _ => return Err(unsupported("aggregate", "with filters, or with several measures")),
        };
        let (child, rows) = self.input(operator.get("child")?)?;
        let kind = measure.get("kind")?.text()?;
        let rows = rows.clone();
        if measure
            .optional("col")
            .map(|column| child.field(column))
            .transpose()?
            .is_some_and(|field| !field.is_value())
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
        let result = match (rows, child.reduction(operator)?) {
            (Rows::Window(window @ Stretch { summary: None, .. }), grouping) => {
                self.over_time(name, measure, &window, grouping)?
            }
            (Rows::Values(input), grouping) => self.over_series(name, measure, input, grouping)?,
            _ => return Err(Error::plan(None, "its input must be a range of samples, or values")),
        };
        measure.only(&MEASURE_FIELDS).map(|_| Rows::Values(result))
    }

    fn over_time(
        &mut self,
        name: &str,
        measure: Json<'_>,
        window: &Stretch,
        grouping: Option<Grouping>,
    ) -> Result<usize> {
        let function =
            Function::from_name(name).or_else(|| Function::from_name(&format!("{name}_over_time")));
        let function = function
            .filter(|&function| function == Function::AbsentOverTime || SummaryKind::of(function).is_some());
        let function = function.ok_or_else(|| unsupported("measure", name))?;
        let keys = ["q", "seconds", "smoothing", "trend"].into_iter().filter_map(|key| measure.optional(key));
        let parameters = keys.map(Json::number).collect::<Result<Vec<_>>>()?;
        let pooled = |translator: &mut Self, function| {
            let summary = Summary {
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
                let sum = Vector(pooled(self, Function::SumOverTime)?);
                let count = Vector(pooled(self, Function::CountOverTime)?);
                Ok(self.builder.binary(Operator::Divide, sum, count, Matching::default())?.0)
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
        measure: Json<'_>,
        input: usize,
        grouping: Option<Grouping>,
    ) -> Result<usize> {
        let number = |key| measure.optional(key).map(Json::number).transpose();
        let grouping = grouping.unwrap_or(Grouping::Without(Vec::new()));
        match (
            name,
            Aggregation::from_name(name)
                .filter(|function| function.row().dialects.contains(crate::Dialect::PromQl)),
        ) {
            ("absent", _) => self.absent(measure, input),
            ("math" | "time_fn", _) => {
                let function = measure.get("fn")?.text()?;
                let keys = ["min", "max", "to_nearest"].into_iter().filter_map(|key| measure.optional(key));
                let parameters = self.numbers(&keys.map(Json::number).collect::<Result<Vec<_>>>()?)?;
                self.call(function, input, parameters)
            }
            ("histogram_quantile", _) => {
                let quantile = Scalar(self.numbers(&[measure.get("q")?.number()?])?[0]);
                Ok(self.builder.histogram_quantile(quantile, Vector(input))?.0)
            }
            (_, Some(function @ Aggregation::CountValues)) => {
                let label = Some(measure.get("label")?.parse()?);
                self.builder
                    .add(Op::Aggregate(Aggregate { label, ..Aggregate::new(function, input, grouping) }))
            }
            (_, Some(function)) => self.across(function, &grouping, input, number("q")?.or(number("k")?)),
            (_, None) => Err(unsupported("measure", name)),
        }
    }

    /// Its labels are a map, or a list of pairs. Without them, they are those that the scan of a selector
    /// pins down.
    fn absent(&mut self, measure: Json<'_>, input: usize) -> Result<usize> {
        let pairs = |labels: Json<'_>| {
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
