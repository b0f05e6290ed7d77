//! `promql_rollup` and `metricsql_rollup`.
//!
//! As an aggregate, each collects its groups' samples and sorts them only at the end, so the rows may come in
//! any order and from any partition. Where they are ordered, a `rule` puts an `operator` in its place,
//! and a `fold` in that of an aggregate of its points.

mod accumulator;
mod call;
mod columns;
mod fold;
mod fold_rule;
mod function;
mod operator;
mod points;
mod rule;

pub(crate) use function::RollupFunction;
pub(crate) use rule::UseRollupOperator;
