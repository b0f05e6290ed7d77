//! `rate` and its relatives on one window of a mixed series. Raw samples and summaries share these formulas.

use super::sample::MixedSample;
use crate::edge::Coverage;
use crate::function::Function::{self, Delta, Irate, Rate};
use crate::histogram::{Calculator, Histogram, HistogramBuf, Layout, Note, ResetHint, SchemaSet, Value};
use crate::pane::Span;
use crate::pane::states::Pairs;
use crate::simd::Scalar;
use crate::time::TimeUnit;

/// The first and the last sample of a window whose samples have one type.
pub(crate) struct MixedEnds<'a> {
    pub(crate) function: Function,
    pub(crate) window: Span,
    /// The number of samples in the window.
    pub(crate) count: u64,
    pub(crate) first: MixedSample<'a>,
    pub(crate) last: MixedSample<'a>,
}

/// What is known of the histograms in a counter's window, other than the first.
pub(crate) struct AfterFirst<'a> {
    pub(crate) schemas: SchemaSet,
    /// The layout of the second histogram, if there is a reset between the first and it.
    pub(crate) after_reset: Option<&'a Layout>,
}

impl MixedEnds<'_> {
    /// Whether the counter is known to have been 0 within the window, before its first sample.
    #[inline]
    pub(crate) fn starts_inside(&self) -> bool {
        self.function != Delta && self.first.has_start() && self.window.start < self.first.start
    }

    /// The result for floats. A counter has `dropped` this compensated sum in its resets.
    pub(crate) fn of_floats(&self, dropped: [Scalar; 2]) -> Option<f64> {
        let first = self.first.value.size();
        let last = self.last.value.size();
        let mut change = if self.count > 1 { last - first } else { 0.0 };
        if self.function != Delta {
            change = Pairs::added_to(Scalar(change), dropped).0;
        }
        if self.starts_inside() {
            change += first;
        }
        (self.count > 1 || self.starts_inside()).then(|| change * self.factor(change))
    }

    /// Loads the result for histograms into the `calculator`. For a counter, `add_dropped` adds to it the
    /// histogram before each reset from the third sample on.
    #[inline]
    pub(crate) fn of_histograms(
        &self,
        calculator: &mut Calculator,
        after_first: AfterFirst<'_>,
        add_dropped: impl FnOnce(&mut Calculator) -> Option<()>,
    ) -> Option<()> {
        let (first, last) = self.first.value.histogram().zip(self.last.value.histogram())?;
        calculator.load(last);
        if self.count < 2 {
            if !self.starts_inside() {
                return None;
            }
        } else if self.function == Delta {
            note_counters(calculator, [first, last]);
            calculator.subtract(first)?;
        } else {
            // After a reset at the second sample, the change counts from an empty histogram.
            let empty =
                after_first.after_reset.map(|second| HistogramBuf::empty(second.emptied(second.schema())));
            let base = empty.as_ref().map_or(first, HistogramBuf::view);
            let schemas = after_first.schemas.union(SchemaSet::of(base.layout.schema()));
            if schemas.has_both_kinds() {
                return calculator.notes.refuse(Note::ExponentialAndCustom);
            }
            if let Some(coarsest) = schemas.coarsest() {
                calculator.coarsen(coarsest);
            }
            calculator.subtract(base)?;
            add_dropped(calculator)?;
            if self.starts_inside() {
                calculator.add(first)?;
            }
        }
        finish_as_gauge(calculator);
        calculator.multiply(self.factor(calculator.current().count()));
        Some(())
    }

    /// The factor that extrapolates a `change` of the value or the count to the whole window.
    #[inline]
    fn factor(&self, change: f64) -> f64 {
        let seconds = |from: i64, until: i64| Scalar(self.window.unit.seconds(until.wrapping_sub(from)));
        let coverage = Coverage {
            lead: seconds(self.window.start, self.first.time),
            span: seconds(self.first.time, self.last.time),
            trail: seconds(self.last.time, self.window.end),
            gaps: Scalar((self.count - 1) as f64),
        };
        let factor = if self.starts_inside() {
            let counted = seconds(self.first.start, self.last.time);
            if self.count > 1 { (counted + coverage.limited_to_gap().trail) / counted } else { Scalar(1.0) }
        } else if self.function == Delta {
            coverage.factor()
        } else {
            coverage.counter_factor(Scalar(self.first.value.size()), Scalar(change))
        };
        if self.function == Rate {
            (factor / seconds(self.window.start, self.window.end)).0
        } else {
            factor.0
        }
    }
}

/// `irate` or `idelta` of a window's last two samples.
pub(crate) fn last_pair_change<'a>(
    calculator: &'a mut Calculator,
    function: Function,
    [previous, last]: [MixedSample<'_>; 2],
    is_reset: bool,
    unit: TimeUnit,
) -> Option<Value<'a>> {
    let is_rate = function == Irate;
    let starts_anew = is_rate && is_reset;
    let seconds = if is_rate { unit.seconds(last.time.wrapping_sub(previous.time)) } else { 1.0 };
    match (previous.value, last.value) {
        (Value::Float(before), Value::Float(now)) => {
            let change = if starts_anew { now } else { now - before };
            Some(Value::Float(change / seconds))
        }
        (Value::Histogram(before), Value::Histogram(now)) => {
            if is_rate {
                let has_gauge = [before.hint, now.hint].contains(&ResetHint::Gauge);
                calculator.notes.add_if(has_gauge, Note::NotACounter);
            } else {
                note_counters(calculator, [before, now]);
            }
            calculator.load(now);
            if !starts_anew {
                calculator.subtract(before)?;
            }
            finish_as_gauge(calculator);
            calculator.divide(seconds);
            Some(Value::Histogram(calculator.current()))
        }
        _ => calculator.notes.refuse(Note::FloatsAndHistograms),
    }
}

/// Notes that a function for gauges was given a counter, whose differences mean little across a reset.
pub(crate) fn note_counters(calculator: &mut Calculator, ends: [Histogram<'_>; 2]) {
    calculator.notes.add_if(ends.iter().any(|end| end.hint != ResetHint::Gauge), Note::NotAGauge);
}

/// Turns the current difference into what PromQL gives: a gauge without empty buckets.
#[inline]
pub(crate) fn finish_as_gauge(calculator: &mut Calculator) {
    calculator.compact();
    calculator.set_hint(ResetHint::Gauge);
}
