//! What a mixed summary remembers for the functions that compare neighbours.

use std::sync::Arc;

use super::SummaryKind;
use super::states::{ChangeCounts, EdgeSummary};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::histogram::{Calculator, HistogramBuf, HistogramSum, Layout, Note, ResetHint, SchemaSet, Value};
use crate::mixed::MixedSample;
use crate::mixed::change::{AfterFirst, MixedEnds, last_pair_change};
use crate::pane::Span;
use crate::pane::states::{self, StateRules, Sum};
use crate::simd::Scalar;
use crate::words::{WordReader, WordWriter};

/// An owned copy of a sample. Cloning it is cheap.
#[derive(Clone, Debug)]
struct OwnedSample {
    time: i64,
    start: i64,
    float: f64,
    histogram: Option<Arc<HistogramBuf>>,
}

impl OwnedSample {
    fn new(MixedSample { time, start, value }: MixedSample<'_>) -> Self {
        let histogram = value.histogram().map(|histogram| Arc::new(HistogramBuf::copy_of(histogram)));
        Self { time, start, float: value.size(), histogram }
    }

    fn of_float(time: i64, float: f64) -> Self {
        Self { time, start: 0, float, histogram: None }
    }

    fn sample(&self) -> MixedSample<'_> {
        let value = match &self.histogram {
            Some(histogram) => Value::Histogram(histogram.view()),
            None => Value::Float(self.float),
        };
        MixedSample { time: self.time, start: self.start, value }
    }
}

/// The ends of some samples, and what happened between them.
#[derive(Clone, Debug)]
pub(super) struct NeighbourSummary {
    count: u64,
    first: OwnedSample,
    second_last: OwnedSample,
    last: OwnedSample,
    changes: u64,
    resets: u64,
    /// The compensated sum of the floats before resets.
    dropped_floats: [Scalar; 2],
    /// The layout of the second histogram, if it follows a reset.
    after_reset: Option<Layout>,
    /// The sum of the histograms before all other resets.
    dropped: HistogramSum,
    /// The schemas of the histograms after the first.
    later_schemas: SchemaSet,
    has_gauge: bool,
    /// Whether a start time lies before the previous sample, and differs from that sample's.
    has_overlap: bool,
}

impl NeighbourSummary {
    pub(super) fn of(sample: MixedSample<'_>) -> Self {
        let owned = OwnedSample::new(sample);
        Self {
            count: 1,
            first: owned.clone(),
            second_last: owned.clone(),
            last: owned,
            changes: 0,
            resets: 0,
            dropped_floats: Default::default(),
            after_reset: None,
            dropped: HistogramSum::default(),
            later_schemas: SchemaSet::default(),
            has_gauge: sample.value.histogram().is_some_and(|histogram| histogram.hint == ResetHint::Gauge),
            has_overlap: false,
        }
    }

    pub(super) fn of_edges(edges: &EdgeSummary) -> Self {
        let [first, second_last, last] = [edges.first, edges.second_last, edges.last]
            .map(|end| OwnedSample::of_float(end.time, end.value));
        Self {
            count: edges.count.max(1),
            second_last,
            last,
            dropped_floats: edges.dropped,
            ..Self::of(first.sample())
        }
    }

    pub(super) fn of_changes(counts: ChangeCounts, last_time: i64) -> Self {
        Self {
            last: OwnedSample::of_float(last_time, counts.last),
            changes: counts.changes as u64,
            resets: counts.resets as u64,
            ..Self::of(OwnedSample::of_float(last_time, counts.first).sample())
        }
    }

    /// Adds the summary of `later` samples, for the functions of one `kind`.
    pub(super) fn append(&mut self, calculator: &mut Calculator, later: &Self, kind: SummaryKind) {
        let own_last = self.last.clone();
        let before = own_last.sample();
        let after = later.first.sample();
        let is_reset = after.is_reset_after(&before);
        if kind == SummaryKind::Changes {
            self.changes =
                self.changes.saturating_add(later.changes).saturating_add(after.differs_from(&before).into());
            self.resets = self.resets.saturating_add(later.resets).saturating_add(is_reset.into());
        } else {
            if is_reset {
                self.note_reset(calculator, before.value, after.value);
            }
            if let Some(first) = after.value.histogram() {
                self.later_schemas = self.later_schemas.union(SchemaSet::of(first.layout.schema()));
                if later.after_reset.is_some() {
                    self.dropped.add(calculator, first);
                }
            }
            self.dropped.merge(calculator, &later.dropped);
            self.dropped_floats = Sum(states::Value).merge(self.dropped_floats, later.dropped_floats);
            self.later_schemas = self.later_schemas.union(later.later_schemas);
            self.has_gauge |= later.has_gauge;
            self.has_overlap |= later.has_overlap || after.overlaps(&before);
        }
        self.second_last = if later.count > 1 { later.second_last.clone() } else { own_last };
        self.last = later.last.clone();
        self.count = self.count.saturating_add(later.count);
    }

    /// Takes note of a reset between its `last` value and the `next`.
    fn note_reset(&mut self, calculator: &mut Calculator, last: Value<'_>, next: Value<'_>) {
        match last {
            Value::Float(last) => {
                self.dropped_floats =
                    Sum(states::Value).merge(self.dropped_floats, [Scalar(last), Scalar(0.0)]);
            }
            Value::Histogram(_) if self.count == 1 => {
                self.after_reset = next.histogram().map(|next| next.layout.clone())
            }
            Value::Histogram(last) => self.dropped.add(calculator, last),
        }
    }

    /// The result of a function that its kind answers, for samples that may have both types.
    pub(super) fn read<'a>(
        &'a self,
        calculator: &'a mut Calculator,
        function: Function,
        window: Span,
        has_both_types: bool,
    ) -> Option<Value<'a>> {
        let first = self.first.sample();
        let last = self.last.sample();
        let number = |number: f64| Some(Value::Float(number));
        match function {
            Function::Changes => number(self.changes as f64),
            Function::Resets => number(self.resets as f64),
            Function::CountOverTime => number(self.count as f64),
            Function::PresentOverTime => number(1.0),
            Function::TsOfFirstOverTime => number(window.unit.seconds(first.time)),
            Function::TsOfLastOverTime => number(window.unit.seconds(last.time)),
            Function::FirstOverTime => Some(first.value),
            Function::LastOverTime => Some(last.value),
            Function::Irate | Function::Idelta if self.count < 2 => None,
            Function::Irate | Function::Idelta => {
                let previous = self.second_last.sample();
                let is_reset = last.is_reset_after(&previous);
                last_pair_change(calculator, function, [previous, last], is_reset, window.unit)
            }
            _ => self.change(
                calculator,
                MixedEnds { function, window, count: self.count, first, last },
                has_both_types,
            ),
        }
    }

    /// `rate`, `increase` and `delta`.
    fn change<'a>(
        &self,
        calculator: &'a mut Calculator,
        ends: MixedEnds<'_>,
        has_both_types: bool,
    ) -> Option<Value<'a>> {
        let is_counter = ends.function != Function::Delta;
        calculator.notes.add_if(is_counter && self.has_overlap, Note::OverlappingStart);
        if has_both_types {
            return calculator.notes.refuse(Note::FloatsAndHistograms);
        }
        if self.first.histogram.is_none() {
            return ends.of_floats(self.dropped_floats).map(Value::Float);
        }
        let dropped = if is_counter { self.dropped.to_buf(calculator) } else { None };
        let after_first = AfterFirst { schemas: self.later_schemas, after_reset: self.after_reset.as_ref() };
        ends.of_histograms(calculator, after_first, |calculator| match dropped {
            Some(sum) => calculator.add(sum.view()),
            None => Some(()),
        })?;
        calculator.notes.add_if(is_counter && self.has_gauge, Note::NotACounter);
        Some(Value::Histogram(calculator.current()))
    }

    pub(super) fn encode(&self, out: &mut WordWriter) {
        out.words.extend([self.count, self.changes, self.resets]);
        for owned in [&self.first, &self.second_last, &self.last] {
            owned.sample().encode(out);
        }
        out.floats(&self.dropped_floats.map(|number| number.0));
        self.dropped.encode(out);
        let has_layout = self.after_reset.is_some();
        out.fields([self.later_schemas.0, self.has_gauge.into(), self.has_overlap.into(), has_layout.into()]);
        if let Some(layout) = &self.after_reset {
            out.layout(layout);
        }
    }

    pub(super) fn decode(reader: &mut WordReader<'_>) -> Result<Self> {
        let &[count @ 1..=u64::MAX, changes, resets] = reader.words(3)? else {
            return Err(Error::InvalidSummary);
        };
        let first = MixedSample::decode(reader, OwnedSample::new)?;
        let second_last = MixedSample::decode(reader, OwnedSample::new)?;
        let last = MixedSample::decode(reader, OwnedSample::new)?;
        let floats = reader.floats(2)?;
        let dropped = HistogramSum::decode(reader)?;
        let [later_schemas, has_gauge, has_overlap, has_layout] = reader.fields()?;
        Ok(Self {
            count,
            first,
            second_last,
            last,
            changes,
            resets,
            dropped_floats: [Scalar(floats[0]), Scalar(floats[1])],
            after_reset: if has_layout != 0 { Some(reader.layout()?) } else { None },
            dropped,
            later_schemas: SchemaSet(later_schemas),
            has_gauge: has_gauge != 0,
            has_overlap: has_overlap != 0,
        })
    }
}
