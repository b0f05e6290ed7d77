//! The library, through its public API.

mod architecture;
#[cfg(feature = "arrow_60")]
mod arrow;
mod chunks;
mod conformance;
mod consistency;
mod corners;
mod executor;
mod function_table;
mod fusion;
mod histogram_paths;
mod histograms;
mod labels;
mod limits;
#[path = "../../kernels/tests/kernels/mixed_cases.rs"]
mod mixed_cases;
mod mixed_support;
mod naive;
mod naive_metricsql;
mod partials;
mod planner;
mod plans;
mod random_plans;
mod random_queries;
mod shared_timestamps;
mod sources;
mod storage;
mod stream;
mod support;
mod syntax;
mod time_shards;
mod workloads;
