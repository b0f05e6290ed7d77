//! The aggregations that have no accumulator. Most take their series a few at a time.

mod collector;
mod count_values;
mod limit;
mod quantiles;
mod ranking;
mod tiles;

pub(in crate::exec) use self::collector::Collector;
use self::count_values::ValueCounts;
pub(super) use self::limit::{limit_ratio, limitk};
use self::quantiles::Quantiles;
use self::ranking::Ranking;
use super::parameters::{numbers, warn_of_bad_quantile};
use super::step::StepContext;
use crate::error::{Error, Result};
use crate::labels::{Grouping, Groups};
use crate::plan::{Aggregate, Aggregation};
use crate::series::Matrix;

/// What computes `aggregate`, before it has any series.
pub(in crate::exec) fn collector(
    step: StepContext<'_>,
    aggregate: &Aggregate,
    parameter: Option<&Matrix>,
) -> Result<Box<dyn Collector>> {
    let grouping = aggregate.grouping.clone();
    let parameters = parameter.map_or_else(|| vec![0.5; step.grid.points()], numbers);
    Ok(match aggregate.function {
        Aggregation::Topk | Aggregation::Bottomk => {
            Box::new(Ranking::new(step, grouping, parameters, aggregate.function == Aggregation::Topk)?)
        }
        Aggregation::CountValues => {
            Box::new(ValueCounts::new(step, grouping, aggregate.label.clone().unwrap_or_default()))
        }
        Aggregation::Quantile | Aggregation::Median => {
            if let Some(quantiles) = parameter {
                warn_of_bad_quantile(step.context, quantiles);
            }
            Box::new(Quantiles::new(grouping, parameters))
        }
        Aggregation::Any
        | Aggregation::Limitk
        | Aggregation::LimitRatio
        | Aggregation::Sum
        | Aggregation::Avg
        | Aggregation::Min
        | Aggregation::Max
        | Aggregation::Count
        | Aggregation::Group
        | Aggregation::Stddev
        | Aggregation::Stdvar
        | Aggregation::Sum2
        | Aggregation::Geomean => {
            return Err(Error::plan(None, format!("{} has no collector", aggregate.function)));
        }
    })
}

/// The first series of each group that has a point.
pub(super) fn any(step: StepContext<'_>, grouping: &Grouping, input: &Matrix) -> Result<Matrix> {
    let members = Groups::of(&input.labels, &input.labels.all_rows(), |name| grouping.keeps(name)).members();
    let chosen = members
        .iter()
        .filter_map(|members| members.iter().copied().find(|&row| input.row(row as usize).any()));
    step.take_rows(input, &chosen.collect::<Vec<_>>(), |_, _| u64::MAX)
}
