//! From a summary to a function's result.

use super::{Edges, State, Summary, SummaryKind};
use crate::edge::promql::{Extent, counter_step};
use crate::error::{Error, Result};
use crate::function::Dialect::PromQl;
use crate::function::Function::{self, *};
use crate::holistic::{mad_of, quantile_of, smooth_promql};
use crate::mergeable::common::Timeline;
use crate::pane::Span;
use crate::pane::states::{Line, Mean, Pairs, Variance};
use crate::simd::{Floats, Scalar};

impl Summary {
    /// The result of a PromQL `function` on the `window` that this summary covers.
    ///
    /// `time` is the evaluation time, which `predict_linear` counts from whatever the offset.
    #[inline]
    pub fn read(
        &self,
        function: Function,
        parameters: &[f64],
        window: Span,
        time: i64,
    ) -> Result<Option<f64>> {
        let refused = |reason| Error::Unsupported { function: function.name(), reason };
        if SummaryKind::of(function) != Some(self.kind()) {
            return Err(refused("cannot be read from this kind of summary"));
        }
        let at_least = |least: f64, count: Scalar, value: Scalar| (count.0 >= least).then_some(value.0);
        let seconds = |time| window.unit.seconds(time);
        Ok(match (&self.0, function, parameters) {
            (State::Edges(edges), _, []) => edges.read(function, window),
            (&State::Sum(state), SumOverTime, []) => at_least(1.0, state[0], Mean::total(state)),
            (&State::Sum(state), _, []) => at_least(1.0, state[0], Mean::mean(state)),
            (State::Extremes(extremes), _, []) => extremes.map(|[least, greatest]| match function {
                MinOverTime => least.value,
                MaxOverTime => greatest.value,
                TsOfMinOverTime => seconds(least.time),
                _ => seconds(greatest.time),
            }),
            (&State::Variance(state), StdvarOverTime, []) => {
                at_least(1.0, state[0], Variance::variance(state))
            }
            (&State::Variance(state), _, []) => at_least(1.0, state[0], Variance::variance(state).sqrt()),
            (State::Changes(counts), Changes, []) => counts.map(|counts| counts.changes),
            (State::Changes(counts), _, []) => counts.map(|counts| counts.resets),
            (&State::Line(origin, state), Deriv, []) | (&State::Line(origin, state), PredictLinear, [_]) => {
                origin.and_then(|(origin, unit)| {
                    let (timeline, slope) = (Timeline::at(origin, unit), Line::slope(state));
                    let per_second = slope * Scalar(timeline.per_second);
                    let predict = |&ahead| {
                        per_second * Scalar(ahead) + Line::at(state, slope, Scalar(timeline.time(time)))
                    };
                    at_least(2.0, state[0], parameters.first().map_or(per_second, predict))
                })
            }
            (State::Values(values), ..) if values.is_empty() => None,
            (State::Values(values), QuantileOverTime, &[quantile]) => {
                Some(quantile_of(&mut values.clone(), quantile, PromQl))
            }
            (State::Values(values), MadOverTime, []) => Some(mad_of(&mut values.clone(), PromQl)),
            (State::Values(values), DoubleExponentialSmoothing, &[smoothing, trend]) => {
                smooth_promql(values, smoothing, trend)?
            }
            _ => return Err(refused("was given the wrong number of parameters")),
        })
    }
}

impl Edges {
    #[inline]
    fn read(&self, function: Function, window: Span) -> Option<f64> {
        let Self { count, first, second_last, last, dropped } = *self;
        let seconds = |from: i64, until: i64| Scalar(window.unit.seconds(until.wrapping_sub(from)));
        let extent = || Extent {
            lead: seconds(window.start, first.time),
            span: seconds(first.time, last.time),
            trail: seconds(last.time, window.end),
            gaps: Scalar(count as f64 - 1.0),
        };
        let change = Scalar(last.value - first.value);
        let increase = Pairs::added_to(change, dropped);
        let counter_factor = || extent().counter_factor(Scalar(first.value), increase);
        let Scalar(value) = match function {
            _ if count == 0 => return None,
            FirstOverTime => Scalar(first.value),
            LastOverTime => Scalar(last.value),
            TsOfFirstOverTime => seconds(0, first.time),
            TsOfLastOverTime => seconds(0, last.time),
            CountOverTime => Scalar(count as f64),
            PresentOverTime => Scalar::one(),
            _ if count == 1 => return None,
            Rate => increase * (counter_factor() / seconds(window.start, window.end)),
            Increase => increase * counter_factor(),
            Delta => change * extent().gauge_factor(),
            Irate => {
                counter_step(Scalar(second_last.value), Scalar(last.value))
                    / seconds(second_last.time, last.time)
            }
            _ => Scalar(last.value - second_last.value),
        };
        Some(value)
    }
}
