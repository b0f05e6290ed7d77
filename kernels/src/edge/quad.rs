//! Four consecutive windows, one in each lane.

use std::marker::PhantomData;

use crate::asof::Windows;
use crate::points::PointsMut;
use crate::samples::Samples;
use crate::simd::{LANES, Lanes, Ticks, inlined, per_lane, vectorized};
use crate::time::TimeUnit;
use crate::upcoming::Upcoming;

/// One sample of each of four windows. It may lie outside the series, and then reads as junk
/// that the formula must mask.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) indices: [u32; LANES],
    /// Set if the four samples exist and are this far apart, so that one check serves them all.
    stride: Option<u32>,
}

impl Position {
    #[inline(always)]
    pub(crate) fn scattered(indices: [u32; LANES]) -> Self {
        Self { indices, stride: None }
    }

    #[inline(always)]
    pub(crate) fn next(self) -> Self {
        Self { indices: per_lane(|lane| self.indices[lane].wrapping_add(1)), ..self }
    }

    #[inline(always)]
    pub(crate) fn previous(self) -> Self {
        Self { indices: per_lane(|lane| self.indices[lane].wrapping_sub(1)), ..self }
    }

    #[inline(always)]
    fn read<V: Lanes, T: bytemuck::Pod>(self, column: &[T]) -> V {
        match self.stride {
            Some(1) => V::load(column, self.indices[0] as usize),
            Some(stride) => V::load_strided(column, self.indices[0], stride),
            None => V::gather(column, self.indices),
        }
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
        let small = Ticks::<V>::SMALL.unsigned_abs();
        let is_small = |time: Option<&i64>| time.is_none_or(|time| time.unsigned_abs() < small);
        let clock = Clock {
            unit: samples.unit,
            per_second: samples.unit.per_second(),
            per_tick: samples.unit.per_tick(),
            // MetricsQL's previous sample may lie before the window, but not before the series.
            small_spans: edges.width.unsigned_abs() < small
                && samples.timestamps.first().is_none_or(|&first| first.abs_diff(edges.last_end()) < small),
            small_times: is_small(samples.timestamps.first()) && is_small(samples.timestamps.last()),
        };
        let (starts, ends) = (windows.starts().as_chunks().0, windows.ends().as_chunks().0);
        let (first_end, step, width) = (edges.end(0), edges.step, edges.width);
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
    pub(crate) fn for_each(self, upcoming: Upcoming, mut visit: impl FnMut(&Quad<'a, V>)) {
        let mut loader = upcoming.over(self.starts.len());
        let (mut end, four_steps) = (
            Ticks::splat(self.first_end) + Ticks::ramp(self.step),
            Ticks::splat(self.step.wrapping_mul(LANES as i64)),
        );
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
                    lockstep: Some(Lockstep { samples: ends[0] - starts[0], stride }),
                    clock: Clock { small_spans: true, ..self.clock },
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
        let ([start, ..], [end, .., last_end]) = (self.starts[index], self.ends[index]);
        let is_even = stride > 0 && u64::from(last_end) == u64::from(end) + 3 * u64::from(stride);
        if !is_even || start == 0 || end < start + 2 || !self.clock.small_spans {
            return 0;
        }
        // Two ranks to a word: as vectors, the compiler would compare them through memory.
        let words = |ranks: [u32; LANES]| bytemuck::cast::<_, [u64; 2]>(ranks);
        let spaced = |first: u32| per_lane(|lane| first + lane as u32 * stride);
        let ([a, b], [c, d]) = (words(spaced(start)), words(spaced(end)));
        let (mut run, mut moved) = (0, 0);
        for (&starts, &ends) in self.starts[index..].iter().zip(&self.ends[index..]) {
            let (is_last, starts, ends) =
                (ends[LANES - 1] as usize >= self.samples.len(), words(starts), words(ends));
            if is_last
                || starts[0] != a.wrapping_add(moved)
                || starts[1] != b.wrapping_add(moved)
                || ends[0] != c.wrapping_add(moved)
                || ends[1] != d.wrapping_add(moved)
            {
                break;
            }
            (run, moved) = (run + 1, moved.wrapping_add(words([LANES as u32 * stride; LANES])[0]));
        }
        run
    }
}

impl<'a> Windows<'a> {
    /// Evaluates a formula that gives the values of four windows and the mask of those that exist.
    #[inline(always)]
    pub(crate) fn map<V: Lanes>(&self, out: &mut PointsMut<'_>, formula: impl Fn(&Quad<'a, V>) -> (V, V)) {
        vectorized!(V, {
            // Owned here, what the formula captures can stay in registers while results are stored.
            let (mut out, formula) = (out.quads_from(self.slot), formula);
            QuadReader::new(self).for_each(
                self.upcoming,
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
    /// The first of them, counted in their [`Windows`].
    pub(crate) point: usize,
    pub(crate) starts: [u32; LANES],
    pub(crate) ends: [u32; LANES],
    /// The windows are `(start, end]`.
    pub(crate) start: Ticks<V>,
    pub(crate) end: Ticks<V>,
    lockstep: Option<Lockstep>,
    clock: Clock,
}

/// Windows that each hold as many `samples`, and lie `stride` samples after the one before.
#[derive(Clone, Copy)]
struct Lockstep {
    samples: u32,
    stride: u32,
}

impl<V: Lanes> Quad<'_, V> {
    #[inline(always)]
    pub(crate) fn count(&self) -> V {
        if let Some(lockstep) = self.lockstep {
            return V::splat(f64::from(lockstep.samples));
        }
        let (starts, ends) = (self.starts, self.ends);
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
        Position { indices: self.starts, stride: self.lockstep.map(|lockstep| lockstep.stride) }
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> Position {
        Position { indices: self.ends, stride: self.lockstep.map(|lockstep| lockstep.stride) }.previous()
    }

    /// The mask of the positions that are samples of the series.
    #[inline(always)]
    pub(crate) fn exists(&self, position: Position) -> V {
        if position.stride.is_some() {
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
        self.clock.seconds(later - earlier, self.clock.small_spans)
    }

    /// A sample's time in seconds since the epoch.
    #[inline(always)]
    pub(crate) fn timestamp(&self, position: Position) -> V {
        self.clock.seconds(self.time(position), self.clock.small_times)
    }
}

/// Converts ticks to seconds, with the bits of [`TimeUnit::seconds`].
#[derive(Clone, Copy)]
struct Clock {
    unit: TimeUnit,
    per_second: f64,
    per_tick: f64,
    small_spans: bool,
    small_times: bool,
}

impl Clock {
    #[inline(always)]
    fn seconds<V: Lanes>(&self, ticks: Ticks<V>, small: bool) -> V {
        if small {
            ticks.small_to_floats().div_power_of_ten(self.per_second, self.per_tick)
        } else {
            V::new(large_seconds(ticks.to_array(), self.unit))
        }
    }
}

#[cold]
#[inline(never)]
fn large_seconds(ticks: [i64; LANES], unit: TimeUnit) -> [f64; LANES] {
    ticks.map(|ticks| unit.seconds(ticks))
}
