//! Backfills, through the library and through the command.

mod agreement;
mod behaviour;
#[cfg(target_os = "linux")]
mod https;
mod inputs;
mod naive;
mod receiver;
mod refusals;
mod remote;
mod resume;
mod rule_files;
mod support;
