//! Which formula each function has for histograms.

use crate::function::{Dialect, Function};
use crate::rollup::Rollup;

/// How a function treats histograms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    /// Reads only timestamps, so the kernels for floats give the result.
    TimesOnly,
    /// Gives one of the window's samples as it is.
    OneSample,
    /// Gives the start time of the newest sample.
    StartTime,
    /// Counts the neighbouring samples that differ, or that have a reset between them.
    CountPairs,
    /// Reads the last two samples.
    LastPair,
    /// Reads the first and the last sample, and the resets between them.
    Change,
    /// Has an anchored or smoothed selector, and so also reads the samples around the window.
    Extended,
    /// Adds up all samples.
    Sum,
    /// Ignores histograms.
    FloatsOnly,
}

impl Treatment {
    pub(super) fn of(rollup: &Rollup) -> Self {
        use Function::*;
        match rollup.settings.function {
            _ if rollup.settings.dialect != Dialect::PromQl => Self::FloatsOnly,
            Changes | Resets => Self::CountPairs,
            _ if rollup.settings.modifier.is_some() => Self::Extended,
            CountOverTime | PresentOverTime | AbsentOverTime => Self::TimesOnly,
            Timestamp | TsOfFirstOverTime | TsOfLastOverTime => Self::TimesOnly,
            InstantSelector | FirstOverTime | LastOverTime => Self::OneSample,
            StartTimestamp => Self::StartTime,
            Irate | Idelta => Self::LastPair,
            Rate | Increase | Delta => Self::Change,
            SumOverTime | AvgOverTime => Self::Sum,
            _ => Self::FloatsOnly,
        }
    }
}
