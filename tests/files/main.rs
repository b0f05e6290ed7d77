//! Reading and writing files, through the library and through the command.

mod blocks;
mod command;
mod convert;
mod damage;
mod defaults;
mod errors;
mod exports;
mod formats;
mod histograms;
mod large;
mod libraries;
#[allow(dead_code, reason = "the kernels' tests use the rest")]
#[path = "../../kernels/tests/kernels/mixed_cases.rs"]
mod mixed_cases;
mod round_trip;
mod servers;
mod support;
mod tables;
mod text;
