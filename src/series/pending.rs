//! One series of a set that is being built.

use std::ops::Range;
use std::sync::Arc;

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::{Facts, Samples, TimeUnit};

use super::copy::SampleCopy;
use super::set::{Columns, Run};
use crate::error::{Result, TIME_OVERFLOW};

/// Stands for a series' own copy where a run names its columns.
pub(super) const OWN_COPY: u32 = u32::MAX;

/// One series' samples, in order of arrival: its runs, then the copies that no run covers yet.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) runs: Vec<Run>,
    pub(super) copies: SampleCopy,
    covered_copies: usize,
    /// Its samples up to the last that is a histogram or has a start time. The runs follow these.
    pub(super) mixed: Option<Arc<MixedBuffer>>,
    /// The number of floats that the host has validated, and their facts.
    pub(super) vouched: Option<(u32, Facts)>,
}

impl Pending {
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
}

pub(super) fn checked_len(found: usize) -> Result<u32> {
    if found > Samples::MAX_LEN {
        Err(windrow_kernels::Error::TooManySamples { found }.into())
    } else {
        Ok(found as u32)
    }
}

pub(super) struct Validated {
    /// The facts of the series' floats.
    pub(super) facts: Facts,
    pub(super) span: (i64, i64),
    pub(super) len: u32,
}

impl Pending {
    fn slices<'a>(&'a self, run: Run, columns: &'a [Columns]) -> (&'a [i64], &'a [f64]) {
        let (timestamps, values) = match run.columns {
            OWN_COPY => (&self.copies.timestamps[..], &self.copies.values[..]),
            shared => columns[shared as usize].slices(),
        };
        (&timestamps[run.rows()], &values[run.rows()])
    }

    /// All its samples so far, to add some that are histograms or have start times.
    pub(super) fn make_mixed(&mut self, columns: &[Columns]) -> Result<&mut MixedBuffer> {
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
    pub(super) fn finish(&mut self, columns: &[Columns], unit: TimeUnit) -> Result<Option<Validated>> {
        self.cover_copies()?;
        let is_final = |mixed: &Arc<MixedBuffer>| self.runs.is_empty() && mixed.samples(unit).is_ok();
        if self.mixed.as_ref().is_some_and(|mixed| !is_final(mixed)) {
            self.make_mixed(columns)?.sort();
        }
        let Some(mixed) = self.mixed.take() else {
            return self.validate_or_sort(columns, unit);
        };
        let samples = mixed.samples(unit)?;
        for (time, value) in samples.iter().filter_map(|sample| Some((sample.time, sample.value.float()?))) {
            self.copies.push(time, value);
        }
        self.cover_copies()?;
        let facts = self.copies.samples(unit)?.facts();
        let span = samples.timestamps().first().copied().zip(samples.timestamps().last().copied());
        let len = samples.len() as u32;
        self.mixed = Some(mixed);
        Ok(span.map(|span| Validated { facts, span, len }))
    }

    /// Leaves runs that are in time order. `None` if there is no sample.
    fn validate_or_sort(&mut self, columns: &[Columns], unit: TimeUnit) -> Result<Option<Validated>> {
        let len = checked_len(self.runs.iter().map(|run| run.len as usize).sum())?;
        let is_fragmented =
            self.runs.len() > 1 && self.runs.iter().any(|run| run.columns == OWN_COPY && 2 * run.len > len);
        if let Some(validated) = self.validate(columns, unit, len).filter(|_| !is_fragmented) {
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

    fn validate(&self, columns: &[Columns], unit: TimeUnit, len: u32) -> Option<Validated> {
        if let Some((_, facts)) = self.vouched.filter(|&(vouched, _)| vouched == len) {
            let timestamps = |run: &Run| self.slices(*run, columns).0;
            let span = (*timestamps(self.runs.first()?).first()?, *timestamps(self.runs.last()?).last()?);
            return Some(Validated { facts, span, len });
        }
        self.runs.iter().try_fold(None, |so_far: Option<Validated>, &run| {
            let (timestamps, values) = self.slices(run, columns);
            let facts = Samples::new(timestamps, values, unit).ok()?.facts();
            let first = timestamps[0];
            let last = *timestamps.last()?;
            let Some(Validated { facts: earlier, span, .. }) = so_far else {
                return Some(Some(Validated { facts, span: (first, last), len }));
            };
            (span.1 <= first).then(|| {
                Some(Validated { facts: earlier.joined(facts, span.1 == first), span: (span.0, last), len })
            })
        })?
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
