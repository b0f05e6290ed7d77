//! From a summary to a function's result, by the formulas that the rollups of raw samples use.

use super::kind::{
    ChangeFormula, EdgeFormula, ExtremeFormula, LineFormula, SumFormula, SummaryFormula, ValuesFormula,
    VarianceFormula,
};
use super::states::{EdgeSummary, Extremes, TimedValue};
use super::{Summary, SummaryState};
use crate::edge::{Coverage, Divisor, End, WindowEnds, promql as edge};
use crate::error::{Error, Result};
use crate::function::Dialect::PromQl;
use crate::function::Function;
use crate::holistic::{mad_of, quantile_of, smooth_promql};
use crate::mergeable::common::Timeline;
use crate::pane::Span;
use crate::pane::states::{Line, Mean, Pairs, Variance};
use crate::simd::{Mask, Numbers, Scalar};

impl Summary {
    /// The result of a PromQL `function` on the `window` that this summary covers.
    ///
    /// `time` is the evaluation time, which `predict_linear` counts from whatever the offset.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the function needs [another kind](super::SummaryKind::of) of summary, or
    /// another number of `parameters`. [`Error::Parameter`] if a smoothing factor is out of range.
    #[inline]
    pub fn read(
        &self,
        function: Function,
        parameters: &[f64],
        window: Span,
        time: i64,
    ) -> Result<Option<f64>> {
        let refused = |reason| Error::Unsupported { function: function.name(), reason };
        let Some(formula) = SummaryFormula::of(function).filter(|formula| formula.kind() == self.kind())
        else {
            return Err(refused("cannot be read from this kind of summary"));
        };
        let wrong_parameters = || refused("was given the wrong number of parameters");
        Ok(match (&self.0, formula, parameters) {
            (SummaryState::Edges(edges), SummaryFormula::Edges(formula), []) => {
                SummaryEnds { edges, window }.read(formula)
            }
            (&SummaryState::Sum(state), SummaryFormula::Sum(formula), []) => {
                let value = match formula {
                    SumFormula::Total => Mean::total(state),
                    SumFormula::Mean => Mean::mean(state),
                };
                at_least(1.0, state[0], value)
            }
            (SummaryState::Extremes(extremes), SummaryFormula::Extremes(formula), []) => {
                extremes.map(|Extremes { least, greatest }| match formula {
                    ExtremeFormula::Min => least.value,
                    ExtremeFormula::Max => greatest.value,
                    ExtremeFormula::TimeOfMin => window.unit.seconds(least.time),
                    ExtremeFormula::TimeOfMax => window.unit.seconds(greatest.time),
                })
            }
            (&SummaryState::Variance(state), SummaryFormula::Variance(formula), []) => {
                let value = match formula {
                    VarianceFormula::Stdvar => Variance::variance(state),
                    VarianceFormula::Stddev => Variance::variance(state).sqrt(),
                };
                at_least(1.0, state[0], value)
            }
            (SummaryState::Changes(counts), SummaryFormula::Changes(formula), []) => {
                counts.map(|counts| match formula {
                    ChangeFormula::Changes => counts.changes,
                    ChangeFormula::Resets => counts.resets,
                })
            }
            (&SummaryState::Line(origin, state), SummaryFormula::Line(formula), _) => {
                let seconds_ahead = match (formula, parameters) {
                    (LineFormula::Deriv, []) => None,
                    (LineFormula::PredictLinear, &[seconds]) => Some(seconds),
                    (LineFormula::Deriv | LineFormula::PredictLinear, _) => return Err(wrong_parameters()),
                };
                origin.and_then(|origin| read_line(state, origin.timeline(), time, seconds_ahead))
            }
            (SummaryState::Values(values), SummaryFormula::Values(formula), _) => {
                let has_values = !values.is_empty();
                match (formula, parameters) {
                    (ValuesFormula::Quantile, &[quantile]) => {
                        has_values.then(|| quantile_of(&mut values.clone(), quantile, PromQl))
                    }
                    (ValuesFormula::Mad, []) => has_values.then(|| mad_of(&mut values.clone(), PromQl)),
                    (ValuesFormula::DoubleExponentialSmoothing, &[smoothing, trend]) => {
                        if has_values {
                            smooth_promql(values, smoothing, trend)?
                        } else {
                            None
                        }
                    }
                    (
                        ValuesFormula::Quantile
                        | ValuesFormula::Mad
                        | ValuesFormula::DoubleExponentialSmoothing,
                        _,
                    ) => {
                        return Err(wrong_parameters());
                    }
                }
            }
            // The kinds agree, so only the parameters can have failed to match.
            _ => return Err(wrong_parameters()),
        })
    }
}

/// The `value`, if the `count` of samples is at least `least`.
#[inline]
fn at_least(least: f64, count: Scalar, value: Scalar) -> Option<f64> {
    (count.0 >= least).then_some(value.0)
}

/// The fitted line's value `seconds_ahead` of `time`, or its slope per second if `seconds_ahead` is `None`.
#[inline]
fn read_line(state: [Scalar; 7], timeline: Timeline, time: i64, seconds_ahead: Option<f64>) -> Option<f64> {
    let slope = Line::slope(state);
    let per_second = slope * Scalar(timeline.per_second);
    let value = match seconds_ahead {
        Some(seconds) => per_second * Scalar(seconds) + Line::at(state, slope, Scalar(timeline.time(time))),
        None => per_second,
    };
    at_least(2.0, state[0], value)
}

/// A summary's samples at the ends of the window that it covers.
struct SummaryEnds<'a> {
    edges: &'a EdgeSummary,
    window: Span,
}

impl SummaryEnds<'_> {
    #[inline]
    fn read(&self, formula: EdgeFormula) -> Option<f64> {
        // The formulas would mask this too, but only after their divisions.
        if self.edges.count == 0 {
            return None;
        }
        let (value, exists) = match formula {
            EdgeFormula::Rate => self.extrapolated(Some(self.seconds(self.window.start, self.window.end).0)),
            EdgeFormula::Increase => self.extrapolated(None),
            EdgeFormula::Delta => edge::delta(self),
            EdgeFormula::Irate => edge::irate(self),
            EdgeFormula::Idelta => edge::idelta(self),
            EdgeFormula::First => edge::value(self, End::First),
            EdgeFormula::Last => edge::value(self, End::Last),
            EdgeFormula::TimeOfFirst => edge::timestamp(self, End::First),
            EdgeFormula::TimeOfLast => edge::timestamp(self, End::Last),
            EdgeFormula::Count => edge::count(self),
            EdgeFormula::Present => edge::present(self),
        };
        exists.any().then_some(value.0)
    }

    /// `increase`, or `rate` if there are `window_seconds`.
    #[inline(always)]
    fn extrapolated(&self, window_seconds: Option<f64>) -> (Scalar, Scalar) {
        let change = Pairs::added_to(edge::change(self), self.edges.dropped);
        edge::extrapolated(self, change, Divisor::new(window_seconds.unwrap_or(1.0)))
    }

    #[inline(always)]
    fn sample(&self, sample: End) -> TimedValue {
        match sample {
            End::First => self.edges.first,
            End::SecondLast => self.edges.second_last,
            End::Last => self.edges.last,
        }
    }

    #[inline(always)]
    fn seconds(&self, from: i64, until: i64) -> Scalar {
        Scalar(self.window.unit.seconds(until.wrapping_sub(from)))
    }
}

impl WindowEnds<Scalar> for SummaryEnds<'_> {
    #[inline(always)]
    fn count(&self) -> Scalar {
        Scalar(self.edges.count as f64)
    }

    #[inline(always)]
    fn holds_at_least(&self, samples: u32) -> Scalar {
        Scalar::mask(self.edges.count >= u64::from(samples))
    }

    #[inline(always)]
    fn value_of(&self, sample: End) -> Scalar {
        Scalar(self.sample(sample).value)
    }

    #[inline(always)]
    fn timestamp_of(&self, sample: End) -> Scalar {
        self.seconds(0, self.sample(sample).time)
    }

    #[inline(always)]
    fn last_gap(&self) -> Scalar {
        self.seconds(self.edges.second_last.time, self.edges.last.time)
    }

    #[inline(always)]
    fn coverage(&self) -> Coverage<Scalar> {
        let EdgeSummary { first, last, .. } = self.edges;
        Coverage {
            lead: self.seconds(self.window.start, first.time),
            span: self.seconds(first.time, last.time),
            trail: self.seconds(last.time, self.window.end),
            gaps: self.count() - Scalar::one(),
        }
    }
}
