//! The aggregations that have no accumulator. Most take their series a few at a time.

mod collector;
mod count_values;
mod group_words;
mod limit;
mod quantiles;
mod ranking;

pub(in crate::exec) use self::collector::Collector;
use self::count_values::ValueCounts;
pub(super) use self::limit::{hash, limit_ratio, limitk};
use self::quantiles::QuantileCollector;
use self::ranking::Ranking;
use super::parameters::{numbers, warn_of_bad_quantile};
use super::task::TaskContext;
use crate::error::{Error, Result};
use crate::plan::{Aggregate, Aggregation};
use crate::series::Matrix;

/// What computes `aggregate`, before it has any series.
pub(in crate::exec) fn collector(
    task: TaskContext<'_>,
    aggregate: &Aggregate,
    parameter: Option<&Matrix>,
) -> Result<Box<dyn Collector>> {
    let grouping = aggregate.grouping.clone();
    let parameters = match parameter {
        Some(parameter) => numbers(parameter),
        // `median` has no parameter.
        None => vec![0.5; task.grid.points()],
    };
    Ok(match aggregate.function {
        Aggregation::Topk | Aggregation::Bottomk => {
            Box::new(Ranking::new(task, grouping, parameters, aggregate.function == Aggregation::Topk)?)
        }
        Aggregation::CountValues => {
            Box::new(ValueCounts::new(task, grouping, aggregate.label.clone().unwrap_or_default()))
        }
        Aggregation::Quantile | Aggregation::Median => {
            if let Some(quantiles) = parameter {
                warn_of_bad_quantile(task.context, quantiles);
            }
            Box::new(QuantileCollector::new(grouping, parameters))
        }
        _ => return Err(Error::plan(None, format!("{} has no collector", aggregate.function))),
    })
}
