//! From query text, workloads and ASAPPlanner's files to plans.

mod planner;
mod text;
pub mod workload;
