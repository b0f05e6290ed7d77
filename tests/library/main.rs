//! The library, through its public API.

#[cfg(feature = "arrow_60")]
mod arrow;
mod conformance;
mod consistency;
mod corners;
mod executor;
mod function_table;
mod limits;
mod naive;
mod naive_metricsql;
mod planner;
mod plans;
mod random_plans;
mod stream;
mod support;
mod syntax;
mod workloads;
