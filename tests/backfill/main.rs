//! Backfills, through the library and through the command.

mod agreement;
mod behaviour;
mod inputs;
mod naive;
mod remote;
mod resume;
mod rule_files;
mod support;
