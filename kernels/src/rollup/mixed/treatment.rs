//! Which formula each function has for histograms.

use crate::function::{Dialect, Function};
use crate::rollup::Rollup;

/// How a function treats histograms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It reads only times.
    AnySample,
    /// It gives one sample as it is.
    Pick,
    StartTime,
    /// It counts pairs of neighbours.
    Pairs,
    /// It reads the last two samples.
    LastPair,
    /// It reads the first and the last, and the resets between them.
    Change,
    /// It has an anchored or smoothed selector, and so also reads the samples around the window.
    Extended,
    Sum,
    FloatsOnly,
}

impl Treatment {
    pub(super) fn of(rollup: &Rollup) -> Self {
        use Function::*;
        match rollup.settings.function {
            _ if rollup.settings.dialect != Dialect::PromQl => Self::FloatsOnly,
            Changes | Resets => Self::Pairs,
            _ if rollup.settings.modifier.is_some() => Self::Extended,
            CountOverTime | PresentOverTime | AbsentOverTime => Self::AnySample,
            Timestamp | TsOfFirstOverTime | TsOfLastOverTime => Self::AnySample,
            InstantSelector | FirstOverTime | LastOverTime => Self::Pick,
            StartTimestamp => Self::StartTime,
            Irate | Idelta => Self::LastPair,
            Rate | Increase | Delta => Self::Change,
            SumOverTime | AvgOverTime => Self::Sum,
            _ => Self::FloatsOnly,
        }
    }
}
