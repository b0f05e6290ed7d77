//! From query text, workloads and ASAPPlanner's files to plans.

mod planner;
mod syntax;
mod text;
pub mod workload;
