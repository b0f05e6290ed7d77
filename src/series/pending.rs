//! One series of a set that is being built.

use std::ops::Range;
use std::sync::Arc;

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::{Facts, Samples, TimeUnit};

use super::copy::SampleCopy;
use super::set::{Run, SampleColumns, SampleSpan};
use crate::error::{Result, TIME_OVERFLOW};

/// The `columns` of a run that lies in its series' own `copies`.
pub(super) const OWN_COPY: u32 = u32::MAX;

/// One series' samples, in order of arrival: its runs, then the copies that no run covers yet.
#[derive(Default)]
pub(super) struct PendingSeries {
    pub(super) runs: Vec<Run>,
    pub(super) copies: SampleCopy,
    /// How many of the copies lie in a run.
    covered_copies: usize,
    /// Its samples up to the last that is a histogram or has a start time. The runs follow these.
    pub(super) mixed: Option<Arc<MixedBuffer>>,
    pub(super) vouched: Option<VouchedFloats>,
}

/// Floats that the host has validated.
#[derive(Clone, Copy)]
pub(super) struct VouchedFloats {
    pub(super) len: u32,
    pub(super) facts: Facts,
}

pub(super) struct ValidatedSeries {
    /// The facts of the series' floats.
    pub(super) facts: Facts,
    pub(super) span: SampleSpan,
    pub(super) len: u32,
}

impl PendingSeries {
    /// Makes a run of the copies that are in none yet.
    pub(super) fn cover_copies(&mut self) -> Result<()> {
        let rows = self.covered_copies..self.copies.values.len();
        self.covered_copies = rows.end;
        self.add_run(OWN_COPY, rows)
    }

    pub(super) fn add_run(&mut self, columns: u32, rows: Range<usize>) -> Result<()> {
        if !rows.is_empty() {
            self.runs.push(Run { start: rows.start, len: checked_len(rows.len())?, columns });
        }
        Ok(())
    }

    fn slices<'a>(&'a self, run: Run, columns: &'a [SampleColumns]) -> (&'a [i64], &'a [f64]) {
        let (timestamps, values) = match run.columns {
            OWN_COPY => (&self.copies.timestamps[..], &self.copies.values[..]),
            shared => columns[shared as usize].slices(),
        };
        (&timestamps[run.rows()], &values[run.rows()])
    }

    /// All its samples so far, to add some that are histograms or have start times.
    pub(super) fn make_mixed(&mut self, columns: &[SampleColumns]) -> Result<&mut MixedBuffer> {
        self.cover_copies()?;
        let mut mixed = self.mixed.take().unwrap_or_default();
        for &run in &self.runs {
            let (timestamps, values) = self.slices(run, columns);
            let buffer = Arc::make_mut(&mut mixed);
            for (&time, &value) in timestamps.iter().zip(values) {
                buffer.push(MixedSample::new(time, Value::Float(value)));
            }
        }
        *self = Self::default();
        Ok(Arc::make_mut(self.mixed.insert(mixed)))
    }

    /// Puts its samples in time order. Its runs are then its floats. `None` if there is no sample.
    pub(super) fn finish(
        &mut self,
        columns: &[SampleColumns],
        unit: TimeUnit,
    ) -> Result<Option<ValidatedSeries>> {
        self.cover_copies()?;
        if let Some(mixed) = &self.mixed
            && (!self.runs.is_empty() || mixed.samples(unit).is_err())
        {
            self.make_mixed(columns)?.sort();
        }
        let Some(mixed) = self.mixed.take() else {
            return self.validate_or_sort(columns, unit);
        };
        let samples = mixed.samples(unit)?;
        for sample in samples.iter() {
            if let Value::Float(value) = sample.value {
                self.copies.push(sample.time, value);
            }
        }
        self.cover_copies()?;
        let facts = self.copies.samples(unit)?.facts();
        let span = SampleSpan::of(samples.timestamps());
        let len = samples.len() as u32;
        self.mixed = Some(mixed);
        Ok(span.map(|span| ValidatedSeries { facts, span, len }))
    }

    /// Leaves runs that are in time order. `None` if there is no sample.
    fn validate_or_sort(
        &mut self,
        columns: &[SampleColumns],
        unit: TimeUnit,
    ) -> Result<Option<ValidatedSeries>> {
        let len = checked_len(self.runs.iter().map(|run| run.len as usize).sum())?;
        // If most samples are in one copy already, the other runs are joined to it.
        let is_fragmented =
            self.runs.len() > 1 && self.runs.iter().any(|run| run.columns == OWN_COPY && 2 * run.len > len);
        if let Some(validated) = self.validate(columns, unit, len)
            && !is_fragmented
        {
            return Ok(Some(validated));
        }
        let mut sorted = SampleCopy::default();
        for &run in &self.runs {
            let (timestamps, values) = self.slices(run, columns);
            sorted.extend_from_slices(timestamps, values);
        }
        sorted.sort();
        *self = Self { copies: sorted, ..Self::default() };
        self.cover_copies()?;
        Ok(self.validate(columns, unit, len))
    }

    /// `None` if its runs are not in time order, or if there are none.
    fn validate(&self, columns: &[SampleColumns], unit: TimeUnit, len: u32) -> Option<ValidatedSeries> {
        if let Some(vouched) = self.vouched
            && vouched.len == len
        {
            let (of_first_run, _) = self.slices(*self.runs.first()?, columns);
            let (of_last_run, _) = self.slices(*self.runs.last()?, columns);
            let span = SampleSpan { first: *of_first_run.first()?, last: *of_last_run.last()? };
            return Some(ValidatedSeries { facts: vouched.facts, span, len });
        }
        let mut validated: Option<ValidatedSeries> = None;
        for &run in &self.runs {
            let (timestamps, values) = self.slices(run, columns);
            let facts = Samples::new(timestamps, values, unit).ok()?.facts();
            let span = SampleSpan::of(timestamps)?;
            match &mut validated {
                None => validated = Some(ValidatedSeries { facts, span, len }),
                Some(earlier) if earlier.span.last <= span.first => {
                    let shares_a_time = earlier.span.last == span.first;
                    earlier.facts = earlier.facts.joined(facts, shares_a_time);
                    earlier.span.last = span.last;
                }
                Some(_) => return None,
            }
        }
        validated
    }
}

/// A number of samples, unless it is more than a series may have.
pub(super) fn checked_len(found: usize) -> Result<u32> {
    if found > Samples::MAX_LEN {
        Err(windrow_kernels::Error::TooManySamples { found }.into())
    } else {
        Ok(found as u32)
    }
}

/// Adds `samples` to `out`, in a unit that is `scale` times finer.
pub(crate) fn push_scaled<'a>(
    out: &mut MixedBuffer,
    samples: impl Iterator<Item = MixedSample<'a>>,
    scale: i64,
) -> Result<()> {
    let scaled = |time: i64| time.checked_mul(scale).ok_or(TIME_OVERFLOW);
    for sample in samples {
        out.push(MixedSample::new(scaled(sample.time)?, sample.value).with_start(scaled(sample.start)?));
    }
    Ok(())
}
