//! How the `rollup_*` functions rewrite a series before they sum up its windows.

use crate::function::Function;
use crate::samples::Samples;

/// The new value of each sample, or `None` if `function` keeps them.
pub(super) fn rewrite(function: Function, samples: &Samples<'_>) -> Option<Vec<f64>> {
    let Samples { timestamps, values, unit, .. } = *samples;
    let mut rewritten = Vec::with_capacity(values.len());
    match function {
        _ if values.is_empty() => return None,
        Function::RollupDelta | Function::RollupIncrease => {
            rewritten.extend(values.windows(2).map(|pair| pair[1] - pair[0]));
            rewritten.push(rewritten.last().copied().unwrap_or(0.0));
        }
        Function::RollupDeriv | Function::RollupRate => {
            let mut from = 0;
            let mut slope = 0.0;
            for next in 1..values.len() {
                if timestamps[next] != timestamps[from] {
                    slope = (values[next] - values[from]) / unit.seconds(timestamps[next] - timestamps[from]);
                    from = next;
                }
                rewritten.push(slope);
            }
            rewritten.push(slope);
        }
        Function::RollupScrapeInterval => {
            let intervals = timestamps.windows(2).map(|pair| unit.seconds(pair[1]) - unit.seconds(pair[0]));
            rewritten.push(intervals.clone().next().unwrap_or(f64::NAN));
            rewritten.extend(intervals);
        }
        _ => return None,
    }
    Some(rewritten)
}
