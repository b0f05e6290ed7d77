//! The sketches that count distinct items or find heavy ones.
//!
//! Distinct values of samples go into the `datasketches` crate's HLL or theta sketch. All else is answered
//! exactly. The crate has no UnivMon or CountSketch, and its Count-Min has neither a heap nor fractional
//! weights. And where the items are series or their labels, each has its own exact state anyway.

use windrow_kernels::Function;
use windrow_kernels::summary::SummaryKind;

use super::file::IDENTITY;
use super::json::{JsonField, unsupported};
use super::output::{CountedItems, NodeOutput, SummarySpec};
use super::translator::PlannerTranslator;
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregate, Aggregation, NodeIndex, Op, Operator, StateKind};

pub(super) const SKETCHES: [&str; 11] = [
    "Hll",
    "HLL",
    "Kmv",
    "KMV",
    "UnivMon",
    "Cms",
    "CountMinSketch",
    "CmsWithHeap",
    "CountMinSketchWithHeap",
    "CountSketch",
    "CountSketchWithHeap",
];

/// The base-2 logarithm of the smallest theta sketch.
const MIN_THETA_LOG_SIZE: u32 = 5;

/// A label that no series has.
const VALUE_LABEL: &str = "$value";

impl SummarySpec {
    /// The summary for a `sketch` with these `parameters`, which is updated as `input` says.
    pub(super) fn of_items(
        sketch: &str,
        parameters: JsonField<'_>,
        input: JsonField<'_>,
        grouping: Option<Grouping>,
    ) -> Result<Self> {
        let weight = match input.only(&["item", "weight"])?.get("weight")?.variant()? {
            ("Column", column) if column.value == "SampleValue" => None,
            ("Constant", number) => Some(number.number()?),
            _ => return Err(unsupported("summary input", &input.value.to_string())),
        };
        let item = match input.optional("item") {
            Some(item) if item.value["Column"] != "SampleValue" => Some(labels_of(item)?),
            None if weight.is_some() => return Err(unsupported("summary input", &input.value.to_string())),
            _ => None,
        };
        let (function, state) = match (&item, sketch) {
            (None, "Hll" | "HLL") => (
                Function::DistinctOverTime,
                StateKind::Hll(parameters.get("Hll")?.get("precision")?.parse()?),
            ),
            (None, "Kmv" | "KMV") => {
                let size: u32 = parameters.get("Kmv")?.get("k")?.parse()?;
                let log_size = u64::from(size).next_power_of_two().ilog2().max(MIN_THETA_LOG_SIZE);
                (Function::DistinctOverTime, StateKind::Theta(log_size as u8))
            }
            (None, _) => (Function::DistinctOverTime, StateKind::DistinctValues),
            (Some(_), _) => {
                let function = if weight.is_some() { Function::CountOverTime } else { Function::SumOverTime };
                (function, StateKind::Exact(SummaryKind::of(function).unwrap_or(SummaryKind::Sum)))
            }
        };
        let counted = Some(CountedItems { sketch: sketch.to_owned(), item, weight });
        Ok(Self { function: Some(function), state, grouping, counted })
    }
}

/// The labels that tell items apart.
fn labels_of(item: JsonField<'_>) -> Result<Grouping> {
    let name = |column: JsonField<'_>| column.get("Named").and_then(JsonField::parse::<String>);
    let names = match item.variant()? {
        ("EntityIdentity", identity) => {
            let excluded = identity.get("PromqlLabelSet")?.get("excluding")?.items()?;
            return excluded.into_iter().map(name).collect::<Result<Vec<_>>>().map(Grouping::without);
        }
        ("Column", column) => vec![name(column)?],
        ("Tuple", parts) => {
            parts.items()?.into_iter().map(|part| name(part.get("Column")?)).collect::<Result<_>>()?
        }
        (kind, _) => return Err(unsupported("item", kind)),
    };
    Ok(if names.iter().any(|name| name == IDENTITY) {
        Grouping::Without(Vec::new())
    } else {
        Grouping::by(names)
    })
}

/// The grouping by the labels of `group` and of `item` together.
fn refined(group: &Grouping, item: &Grouping) -> Grouping {
    match (group, item) {
        (Grouping::By(some), Grouping::By(more)) => Grouping::by(some.iter().chain(more)),
        (Grouping::Without(dropped), other) | (other, Grouping::Without(dropped)) => {
            Grouping::without(dropped.iter().filter(|name| !other.keeps(name)))
        }
    }
}

impl PlannerTranslator<'_> {
    /// The number of distinct items in each group of `state`, or with a `limit`, so many of the heaviest.
    pub(super) fn read_items(&mut self, state: NodeOutput, limit: Option<f64>) -> Result<NodeOutput> {
        let (NodeOutput::State(_, summary) | NodeOutput::StateOfValues(_, summary)) = &state else {
            return Err(Error::plan(None, "its input must be state"));
        };
        let counted =
            summary.counted.clone().ok_or_else(|| Error::plan(None, "its readout does not fit the state"))?;
        let group = summary.grouping.clone().unwrap_or(Grouping::Without(Vec::new()));
        let result = match (&counted.item, limit, &state) {
            (Some(item), _, _) => {
                let weights = self.weights(&state, &counted, refined(&group, item))?;
                let function = if limit.is_some() { Aggregation::Topk } else { Aggregation::Count };
                self.across_series(function, &group, weights, limit)?
            }
            (None, Some(_), _) => return Err(unsupported("readout", "TopK of values")),
            (None, None, &NodeOutput::StateOfValues(input, _)) => {
                let label = Some(VALUE_LABEL.to_owned());
                let counts = self.builder.add(Op::Aggregate(Aggregate {
                    label,
                    ..Aggregate::new(Aggregation::CountValues, input, group.clone())
                }))?;
                let group = match group {
                    Grouping::Without(names) => {
                        Grouping::without(names.iter().map(String::as_str).chain([VALUE_LABEL]))
                    }
                    by => by,
                };
                self.across_series(Aggregation::Count, &group, counts, None)?
            }
            (None, None, NodeOutput::State(windows, _)) => {
                let result = self.read_windows(Function::DistinctOverTime, windows.clone(), summary, None)?;
                if summary.state != StateKind::DistinctValues {
                    return Ok(NodeOutput::Values(result));
                }
                result
            }
            _ => return Err(Error::plan(None, "its input must be state")),
        };
        self.builder.nodes[result].in_place_of = Some(counted.sketch);
        Ok(NodeOutput::Values(result))
    }

    /// The weight of each item of each group, which `grouping` tells apart.
    fn weights(
        &mut self,
        state: &NodeOutput,
        counted: &CountedItems,
        grouping: Grouping,
    ) -> Result<NodeIndex> {
        let is_each_series = grouping == Grouping::Without(Vec::new());
        let sums = match state {
            NodeOutput::State(windows, summary) => {
                let grouping = if is_each_series { None } else { Some(grouping) };
                let summary = SummarySpec { grouping, ..summary.clone() };
                let function = summary.function.unwrap_or(Function::SumOverTime);
                self.read_windows(function, windows.clone(), &summary, None)?
            }
            &NodeOutput::StateOfValues(input, _) if counted.weight.is_some() => {
                self.across_series(Aggregation::Count, &grouping, input, None)?
            }
            &NodeOutput::StateOfValues(input, _) if is_each_series => input,
            &NodeOutput::StateOfValues(input, _) => {
                self.across_series(Aggregation::Sum, &grouping, input, None)?
            }
            _ => return Err(Error::plan(None, "its input must be state")),
        };
        let Some(weight) = counted.weight.filter(|&weight| weight != 1.0) else { return Ok(sums) };
        let weight = self.number(weight)?;
        self.builder.add(Op::binary(Operator::Multiply, sums, weight))
    }
}
