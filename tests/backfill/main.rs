//! Backfills, through the library and through the command.

mod agreement;
mod alerts;
mod behaviour;
mod cycles;
mod databases;
mod histograms;
#[cfg(target_os = "linux")]
mod https;
mod inputs;
#[allow(dead_code, reason = "the kernels' tests use the rest")]
#[path = "../../kernels/tests/kernels/mixed_cases.rs"]
mod mixed_cases;
mod naive;
mod receiver;
mod refusals;
mod remote;
mod resume;
mod rule_files;
mod support;
