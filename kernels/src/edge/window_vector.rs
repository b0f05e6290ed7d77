//! Four consecutive windows, one in each lane, and the loop over all such vectors of a series.

use std::marker::PhantomData;

use super::positions::{Lockstep, Positions};
use super::seconds::SecondsConverter;
use super::{Coverage, End, WindowEnds};
use crate::asof::{Windows, evenly_rising_steps};
use crate::points::PointsMut;
use crate::prefetch::{Phase, Prefetcher};
use crate::samples::Samples;
use crate::simd::{LANES, Lanes, Ticks, inlined, per_lane, vectorized};

/// Makes the [`WindowVector`]s of some windows. A local copy of what they share stays in registers.
#[derive(Clone, Copy)]
pub(crate) struct WindowVectorReader<'a, V> {
    samples: Samples<'a>,
    starts: &'a [[u32; LANES]],
    ends: &'a [[u32; LANES]],
    first_end: i64,
    step: i64,
    width: i64,
    converter: SecondsConverter,
    lanes: PhantomData<V>,
}

impl<'a, V: Lanes> WindowVectorReader<'a, V> {
    #[inline(always)]
    pub(crate) fn new(windows: &Windows<'a>) -> Self {
        let Windows { mut samples, edges, .. } = *windows;
        // Equal lengths that the compiler can see let one bounds check serve both columns.
        samples.values = &samples.values[..samples.timestamps.len()];
        let converter = SecondsConverter::new(windows);
        let starts = windows.starts().as_chunks().0;
        let ends = windows.ends().as_chunks().0;
        let first_end = edges.end(0);
        let step = edges.step;
        let width = edges.width;
        Self { samples, starts, ends, first_end, step, width, converter, lanes: PhantomData }
    }

    /// The four windows from `point` on, a multiple of four.
    #[inline(always)]
    pub(crate) fn at(&self, point: usize) -> WindowVector<'a, V> {
        let end = self.first_end.wrapping_add((point as i64).wrapping_mul(self.step));
        self.vector(
            point,
            self.starts[point / LANES],
            self.ends[point / LANES],
            Ticks::splat(end) + Ticks::ramp(self.step),
        )
    }

    #[inline(always)]
    fn vector(
        &self,
        point: usize,
        starts: [u32; LANES],
        ends: [u32; LANES],
        end: Ticks<V>,
    ) -> WindowVector<'a, V> {
        let start = end - Ticks::splat(self.width);
        WindowVector {
            samples: self.samples,
            point,
            starts,
            ends,
            start,
            end,
            lockstep: None,
            converter: self.converter,
        }
    }

    /// Calls `visit` on every vector of windows. `visit` is compiled twice: for any windows, and for windows
    /// in [`Lockstep`], as they are when the step is a whole number of scrapes.
    #[inline(always)]
    pub(crate) fn visit_all(self, mut prefetcher: Prefetcher, mut visit: impl FnMut(&WindowVector<'a, V>)) {
        let mut end = Ticks::splat(self.first_end) + Ticks::ramp(self.step);
        let four_steps = Ticks::splat(self.step.wrapping_mul(LANES as i64));
        let mut index = 0;
        while let (Some(&starts), Some(&ends)) = (self.starts.get(index), self.ends.get(index)) {
            let stride = ends[1].wrapping_sub(ends[0]);
            let in_lockstep = self.vectors_in_lockstep(index, stride);
            for nth in 0..in_lockstep as u32 {
                let moved = inlined!(|first: u32| {
                    per_lane(|lane| first + (nth * LANES as u32 + lane as u32) * stride)
                });
                let vector = self.vector(index * LANES, moved(starts[0]), moved(ends[0]), end);
                let lockstep =
                    Lockstep { before: vector.starts[0] - 1, inner: ends[0] - starts[0] - 2, stride };
                visit(&WindowVector {
                    lockstep: Some(lockstep),
                    converter: self.converter.with_small_durations(),
                    ..vector
                });
                index += 1;
                end = end + four_steps;
                prefetcher.advance();
            }
            if in_lockstep == 0 {
                visit(&self.vector(index * LANES, starts, ends, end));
                index += 1;
                end = end + four_steps;
                prefetcher.advance();
            }
        }
    }

    /// For how many vectors from `index` on each window is the one before it moved by `stride` samples,
    /// holds at least two, and has a neighbour on both sides.
    #[inline(always)]
    fn vectors_in_lockstep(&self, index: usize, stride: u32) -> usize {
        let [start, ..] = self.starts[index];
        let [end, .., last_end] = self.ends[index];
        let is_even = stride > 0 && u64::from(last_end) == u64::from(end) + 3 * u64::from(stride);
        if !is_even || start == 0 || end < start + 2 || !self.converter.has_small_durations() {
            return 0;
        }

        let ranks = [self.starts[index..].as_flattened(), self.ends[index..].as_flattened()];
        let vectors = (evenly_rising_steps::<V, 2>(ranks, [stride; 2]) + 1) / LANES;
        let last_ends = self.ends[index..index + vectors].last();
        let last_lacks_neighbour =
            last_ends.is_some_and(|ends| ends[LANES - 1] as usize == self.samples.len());
        vectors - usize::from(last_lacks_neighbour)
    }
}

impl<'a> Windows<'a> {
    /// Evaluates a formula that gives the values of four windows and the mask of those that exist.
    #[inline(always)]
    pub(crate) fn write_vectors<V: Lanes>(
        &self,
        out: &mut PointsMut<'_>,
        formula: impl Fn(&WindowVector<'a, V>) -> (V, V),
    ) {
        vectorized!(V, {
            // Owned here, what the formula captures can stay in registers while results are stored.
            let mut out = out.vector_writer(self.out_offset);
            let formula = formula;
            WindowVectorReader::new(self).visit_all(
                self.prefetch.take(Phase::Formula, self.len().div_ceil(LANES)),
                #[inline(always)]
                |windows| {
                    let (values, valid) = formula(windows);
                    out.push(values, valid);
                },
            );
            out.finish();
        });
    }
}

/// Four consecutive windows of one series.
#[derive(Clone, Copy)]
pub(crate) struct WindowVector<'a, V> {
    pub(crate) samples: Samples<'a>,
    /// The number of the first window, counted in its [`Windows`].
    pub(crate) point: usize,
    /// Each window holds the samples from its position in `starts` up to its position in `ends`.
    pub(crate) starts: [u32; LANES],
    pub(crate) ends: [u32; LANES],
    /// In time, the windows are `(start, end]`.
    pub(crate) start: Ticks<V>,
    pub(crate) end: Ticks<V>,
    lockstep: Option<Lockstep>,
    converter: SecondsConverter,
}

impl<V: Lanes> WindowVector<'_, V> {
    #[inline(always)]
    pub(crate) fn count(&self) -> V {
        if let Some(lockstep) = self.lockstep {
            return V::splat(f64::from(lockstep.inner + 2));
        }
        let starts = self.starts;
        let ends = self.ends;
        V::from_counts(per_lane(|lane| ends[lane].wrapping_sub(starts[lane])))
    }

    /// The mask of the windows with at least `samples` samples.
    #[inline(always)]
    pub(crate) fn holds_at_least(&self, samples: u32) -> V {
        if self.lockstep.is_some() && samples <= 2 {
            V::mask(true)
        } else {
            self.count().ge(V::splat(f64::from(samples)))
        }
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Positions {
        Positions { indices: self.starts, in_span: self.lockstep.map(|lockstep| (lockstep, 1)) }
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Positions {
        // `ends` are the positions just after the windows. In the span, the neighbour before the window, its
        // first sample, the inner ones and its last precede that position.
        let in_span = self.lockstep.map(|lockstep| (lockstep, lockstep.inner as usize + 3));
        Positions { indices: self.ends, in_span }.previous()
    }

    /// The mask of the positions that are samples of the series.
    #[inline(always)]
    pub(crate) fn exists(&self, position: Positions) -> V {
        if position.in_span.is_some() {
            return V::mask(true);
        }
        let len = self.samples.len() as u32;
        V::from_counts(per_lane(|lane| position.indices[lane].min(len))).lt(V::splat(f64::from(len)))
    }

    #[inline(always)]
    pub(crate) fn time(&self, position: Positions) -> Ticks<V> {
        Ticks(position.read(self.samples.timestamps))
    }

    #[inline(always)]
    pub(crate) fn value(&self, position: Positions) -> V {
        position.read(self.samples.values)
    }

    /// The seconds from `earlier` to `later`, both in the window or just before it.
    #[inline(always)]
    pub(crate) fn seconds(&self, earlier: Ticks<V>, later: Ticks<V>) -> V {
        self.converter.duration(later - earlier)
    }

    /// A sample's time in seconds since the epoch.
    #[inline(always)]
    pub(crate) fn timestamp(&self, position: Positions) -> V {
        self.converter.timestamp(self.time(position))
    }

    #[inline(always)]
    fn position(&self, sample: End) -> Positions {
        match sample {
            End::First => self.first(),
            End::SecondLast => self.last().previous(),
            End::Last => self.last(),
        }
    }
}

impl<V: Lanes> WindowEnds<V> for WindowVector<'_, V> {
    #[inline(always)]
    fn count(&self) -> V {
        WindowVector::count(self)
    }

    #[inline(always)]
    fn holds_at_least(&self, samples: u32) -> V {
        WindowVector::holds_at_least(self, samples)
    }

    #[inline(always)]
    fn value_of(&self, sample: End) -> V {
        self.value(self.position(sample))
    }

    #[inline(always)]
    fn timestamp_of(&self, sample: End) -> V {
        self.timestamp(self.position(sample))
    }

    #[inline(always)]
    fn last_gap(&self) -> V {
        self.seconds(self.time(self.last().previous()), self.time(self.last()))
    }

    #[inline(always)]
    fn coverage(&self) -> Coverage<V> {
        let first = self.time(self.first());
        let last = self.time(self.last());
        Coverage {
            lead: self.seconds(self.start, first),
            span: self.seconds(first, last),
            trail: self.seconds(last, self.end),
            gaps: self.count() - V::one(),
        }
    }
}
