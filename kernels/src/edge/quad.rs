//! A *quad*: four consecutive windows, one in each lane.
//!
//! In general each lane's samples are gathered one by one. If the windows are in *lockstep*, they hold
//! equally many samples and lie evenly apart, so that cheaper loads and fewer bounds checks will do.

use std::marker::PhantomData;

use super::clock::Clock;
use super::{End, Extent, WindowEnds};
use crate::asof::{Windows, progression};
use crate::points::PointsMut;
use crate::samples::Samples;
use crate::simd::{LANES, Lanes, Ticks, inlined, per_lane, vectorized};
use crate::upcoming::{Loader, Phase};

/// One sample of each of four windows. It may lie outside the series, and then reads as junk
/// that the formula must mask.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) indices: [u32; LANES],
    /// In lockstep, the first lane's sample is at this offset in the quad's [span](Lockstep::span).
    in_span: Option<(Lockstep, usize)>,
}

impl Position {
    #[inline(always)]
    pub(crate) fn scattered(indices: [u32; LANES]) -> Self {
        Self { indices, in_span: None }
    }

    #[inline(always)]
    pub(crate) fn next(self) -> Self {
        self.moved(1)
    }

    #[inline(always)]
    pub(crate) fn previous(self) -> Self {
        self.moved(-1)
    }

    #[inline(always)]
    fn moved(self, samples: i32) -> Self {
        Self {
            indices: per_lane(|lane| self.indices[lane].wrapping_add_signed(samples)),
            in_span: self.in_span.map(|(span, offset)| (span, offset.wrapping_add_signed(samples as isize))),
        }
    }

    /// The entries of `column` at these four positions, all of which must lie within it.
    #[inline(always)]
    pub(crate) fn entries<T: Copy>(self, column: &[T]) -> [T; LANES] {
        match self.in_span {
            Some((lockstep, offset)) => {
                let span = lockstep.span(column);
                per_lane(|lane| span[offset + lane * lockstep.stride as usize])
            }
            None => per_lane(|lane| column[self.indices[lane] as usize]),
        }
    }

    #[inline(always)]
    fn read<V: Lanes, T: bytemuck::Pod>(self, column: &[T]) -> V {
        match self.in_span {
            Some((lockstep, offset)) if lockstep.stride == 1 => V::load(lockstep.span(column), offset),
            Some(_) => V::load(&self.entries(column), 0),
            None => V::gather(column, self.indices),
        }
    }
}

/// Four windows that hold equally many samples, and each lie `stride` samples after the one before.
#[derive(Clone, Copy)]
struct Lockstep {
    /// The position of the sample before the first window.
    before: u32,
    /// How many samples lie between a window's first and its last.
    inner: u32,
    stride: u32,
}

impl Lockstep {
    /// The entries of `column` from the sample before the four windows to the one after them. The compiler
    /// sees that every position lies within this span, so one bounds check serves a whole formula.
    #[inline(always)]
    fn span<T>(self, column: &[T]) -> &[T] {
        let from = self.before as usize;
        let len = self.inner as usize + 4 + (LANES - 1) * self.stride as usize;
        &column[from..from + len]
    }
}

/// Makes the [`Quad`]s of some windows. A local copy of what they share stays in registers.
#[derive(Clone, Copy)]
pub(crate) struct QuadReader<'a, V> {
    samples: Samples<'a>,
    starts: &'a [[u32; LANES]],
    ends: &'a [[u32; LANES]],
    first_end: i64,
    step: i64,
    width: i64,
    clock: Clock,
    lanes: PhantomData<V>,
}

impl<'a, V: Lanes> QuadReader<'a, V> {
    #[inline(always)]
    pub(crate) fn new(windows: &Windows<'a>) -> Self {
        let Windows { mut samples, edges, .. } = *windows;
        // Equal lengths that the compiler can see let one bounds check serve both columns.
        samples.values = &samples.values[..samples.timestamps.len()];
        let clock = Clock::new(windows);
        let starts = windows.starts().as_chunks().0;
        let ends = windows.ends().as_chunks().0;
        let first_end = edges.end(0);
        let step = edges.step;
        let width = edges.width;
        Self { samples, starts, ends, first_end, step, width, clock, lanes: PhantomData }
    }

    /// The four windows from `point` on, a multiple of four.
    #[inline(always)]
    pub(crate) fn at(&self, point: usize) -> Quad<'a, V> {
        let end = self.first_end.wrapping_add((point as i64).wrapping_mul(self.step));
        self.quad(
            point,
            self.starts[point / LANES],
            self.ends[point / LANES],
            Ticks::splat(end) + Ticks::ramp(self.step),
        )
    }

    #[inline(always)]
    fn quad(&self, point: usize, starts: [u32; LANES], ends: [u32; LANES], end: Ticks<V>) -> Quad<'a, V> {
        let start = end - Ticks::splat(self.width);
        Quad { samples: self.samples, point, starts, ends, start, end, lockstep: None, clock: self.clock }
    }

    /// Calls `visit` on every quad. It is compiled twice: once for runs of quads in
    /// lockstep, as they are when the step is a whole number of scrapes.
    #[inline(always)]
    pub(crate) fn for_each(self, mut loader: Loader, mut visit: impl FnMut(&Quad<'a, V>)) {
        let mut end = Ticks::splat(self.first_end) + Ticks::ramp(self.step);
        let four_steps = Ticks::splat(self.step.wrapping_mul(LANES as i64));
        let mut index = 0;
        while let (Some(&starts), Some(&ends)) = (self.starts.get(index), self.ends.get(index)) {
            let stride = ends[1].wrapping_sub(ends[0]);
            let run = self.lockstep_run(index, stride);
            for nth in 0..run as u32 {
                let moved = inlined!(|first: u32| per_lane(
                    |lane| first + (nth * LANES as u32 + lane as u32) * stride
                ));
                let quad = self.quad(index * LANES, moved(starts[0]), moved(ends[0]), end);
                visit(&Quad {
                    lockstep: Some(Lockstep {
                        before: quad.starts[0] - 1,
                        inner: ends[0] - starts[0] - 2,
                        stride,
                    }),
                    clock: self.clock.with_small_spans(),
                    ..quad
                });
                (index, end) = (index + 1, end + four_steps);
                loader.step();
            }
            if run == 0 {
                visit(&self.quad(index * LANES, starts, ends, end));
                (index, end) = (index + 1, end + four_steps);
                loader.step();
            }
        }
    }

    /// For how many quads from `index` on each window is the one before it moved by `stride` samples,
    /// holds at least two, and has a neighbour on both sides.
    #[inline(always)]
    fn lockstep_run(&self, index: usize, stride: u32) -> usize {
        let [start, ..] = self.starts[index];
        let [end, .., last_end] = self.ends[index];
        let is_even = stride > 0 && u64::from(last_end) == u64::from(end) + 3 * u64::from(stride);
        if !is_even || start == 0 || end < start + 2 || !self.clock.has_small_spans() {
            return 0;
        }

        let ranks = [self.starts[index..].as_flattened(), self.ends[index..].as_flattened()];
        let run = (progression::<V, 2>(ranks, [stride; 2]) + 1) / LANES;
        let last_ends = self.ends[index..index + run].last();
        run - usize::from(last_ends.is_some_and(|ends| ends[LANES - 1] as usize == self.samples.len()))
    }
}

impl<'a> Windows<'a> {
    /// Evaluates a formula that gives the values of four windows and the mask of those that exist.
    #[inline(always)]
    pub(crate) fn map<V: Lanes>(&self, out: &mut PointsMut<'_>, formula: impl Fn(&Quad<'a, V>) -> (V, V)) {
        vectorized!(V, {
            // Owned here, what the formula captures can stay in registers while results are stored.
            let mut out = out.quads_from(self.slot);
            let formula = formula;
            QuadReader::new(self).for_each(
                self.upcoming.take(Phase::Formula, self.len().div_ceil(LANES)),
                #[inline(always)]
                |quad| {
                    let (values, valid) = formula(quad);
                    out.push(values, valid);
                },
            );
            out.finish();
        });
    }
}

/// Four consecutive windows of one series.
#[derive(Clone, Copy)]
pub(crate) struct Quad<'a, V> {
    pub(crate) samples: Samples<'a>,
    /// The number of the first window, counted in its [`Windows`].
    pub(crate) point: usize,
    pub(crate) starts: [u32; LANES],
    pub(crate) ends: [u32; LANES],
    /// The windows are `(start, end]`.
    pub(crate) start: Ticks<V>,
    pub(crate) end: Ticks<V>,
    lockstep: Option<Lockstep>,
    clock: Clock,
}

impl<V: Lanes> Quad<'_, V> {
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
    pub(crate) fn holds(&self, samples: u32) -> V {
        if self.lockstep.is_some() && samples <= 2 {
            V::mask(true)
        } else {
            self.count().ge(V::splat(f64::from(samples)))
        }
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Position {
        Position { indices: self.starts, in_span: self.lockstep.map(|lockstep| (lockstep, 1)) }
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Position {
        let in_span = self.lockstep.map(|lockstep| (lockstep, lockstep.inner as usize + 3));
        Position { indices: self.ends, in_span }.previous()
    }

    /// The mask of the positions that are samples of the series.
    #[inline(always)]
    pub(crate) fn exists(&self, position: Position) -> V {
        if position.in_span.is_some() {
            return V::mask(true);
        }
        let len = self.samples.len() as u32;
        V::from_counts(per_lane(|lane| position.indices[lane].min(len))).lt(V::splat(f64::from(len)))
    }

    #[inline(always)]
    pub(crate) fn time(&self, position: Position) -> Ticks<V> {
        Ticks(position.read(self.samples.timestamps))
    }

    #[inline(always)]
    pub(crate) fn value(&self, position: Position) -> V {
        position.read(self.samples.values)
    }

    /// The seconds from `earlier` to `later`, both in the window or just before it.
    #[inline(always)]
    pub(crate) fn seconds(&self, earlier: Ticks<V>, later: Ticks<V>) -> V {
        self.clock.duration(later - earlier)
    }

    /// A sample's time in seconds since the epoch.
    #[inline(always)]
    pub(crate) fn timestamp(&self, position: Position) -> V {
        self.clock.timestamp(self.time(position))
    }

    #[inline(always)]
    fn position(&self, sample: End) -> Position {
        match sample {
            End::First => self.first(),
            End::SecondLast => self.last().previous(),
            End::Last => self.last(),
        }
    }
}

impl<V: Lanes> WindowEnds<V> for Quad<'_, V> {
    #[inline(always)]
    fn count(&self) -> V {
        Quad::count(self)
    }

    #[inline(always)]
    fn holds(&self, samples: u32) -> V {
        Quad::holds(self, samples)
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
    fn extent(&self) -> Extent<V> {
        let first = self.time(self.first());
        let last = self.time(self.last());
        Extent {
            lead: self.seconds(self.start, first),
            span: self.seconds(first, last),
            trail: self.seconds(last, self.end),
            gaps: self.count() - V::one(),
        }
    }
}
