//! A quantile across the series of a group, at many points at once.
//!
//! A *sorting network* is a fixed list of exchanges that sorts any values. So one pass of it over the
//! series sorts all points of a vector, with no branch on a value.

use crate::function::Dialect;
use crate::holistic::{quantile_by_rank, quantile_of};
use crate::points::{PointsMut, WORD, low_bits};
use crate::simd::{Backend, Mask, Vector, dispatch_widest};

/// The number of points in a *strip*, which are sorted together.
const STRIP: usize = 16;

/// The exchanges grow as `n log² n`. With more series, selecting at each point is faster.
const MOST_SORTED: usize = 256;

/// One series at the points of a strip.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Strip([f64; STRIP]);

/// Working memory for quantiles across series.
#[derive(Debug, Default)]
pub struct Quantiles {
    /// The series that have a point in the strip. Missing points are infinite, and so sort last.
    strips: Vec<Strip>,
    /// For each of `strips`, a bit for each point that has a value.
    valid: Vec<u16>,
    /// The values at one point, where the strips cannot be sorted.
    column: Vec<f64>,
}

impl Quantiles {
    /// Writes the quantile across `series` at up to 64 points, with one of `quantiles` for each point. Each
    /// series is its values and their validity word. In MetricsQL a NaN is no point.
    pub fn of_series(
        &mut self,
        backend: Backend,
        dialect: Dialect,
        series: &[(&[f64], u64)],
        quantiles: &[f64],
        mut out: PointsMut<'_>,
    ) {
        let points = out.values.len().min(quantiles.len()).min(WORD);
        out.clear();
        for first in (0..points).step_by(STRIP) {
            let counts = dispatch_widest!(backend, V => self.load_and_sort::<V>(series, first));
            for (lane, point) in (first..points.min(first + STRIP)).enumerate() {
                let found = match counts {
                    Some(Strip(counts)) if counts[lane] > 0.0 => {
                        let nth_smallest = |nth: usize| self.strips[nth].0[lane];
                        Some(quantile_by_rank(quantiles[point], counts[lane] as usize, nth_smallest))
                    }
                    Some(_) => None,
                    None => self.select(lane, quantiles[point], dialect),
                };
                out.set(point, found.filter(|found| dialect == Dialect::PromQl || !found.is_nan()));
            }
        }
    }

    /// Loads the strip that starts at point `first`. If it could be sorted, gives how many values each point
    /// has.
    #[inline(always)]
    fn load_and_sort<V: Vector>(&mut self, series: &[(&[f64], u64)], first: usize) -> Option<Strip> {
        self.strips.clear();
        self.valid.clear();
        let mut counts = Strip([0.0; STRIP]);
        // The exchanges use a minimum and a maximum, which cannot order NaN or tell −0 from 0.
        let mut has_nan_or_negative_zero = V::mask(false);
        for &(values, valid) in series {
            let valid = ((valid & low_bits(values.len())) >> first) as u16;
            if valid == 0 {
                continue;
            }
            let mut strip = Strip([0.0; STRIP]);
            for at in (0..STRIP).step_by(V::WIDTH) {
                let exists = V::from_bits(u64::from(valid) >> at);
                let value = exists.select(V::load_padded(values, first + at, 0.0), V::splat(f64::INFINITY));
                value.store(&mut strip.0, at);
                (V::load(&counts.0, at) + V::one().keep(exists)).store(&mut counts.0, at);
                has_nan_or_negative_zero =
                    has_nan_or_negative_zero | value.is_nan() | value.eq_integers(V::splat(-0.0));
            }
            self.strips.push(strip);
            self.valid.push(valid);
        }
        if has_nan_or_negative_zero.any() || self.strips.len() > MOST_SORTED {
            return None;
        }
        sort::<V>(&mut self.strips);
        Some(counts)
    }

    /// The `quantile` at one point of strips that are not sorted.
    fn select(&mut self, lane: usize, quantile: f64, dialect: Dialect) -> Option<f64> {
        let present = self.strips.iter().zip(&self.valid).filter(|&(_, valid)| valid >> lane & 1 == 1);
        self.column.clear();
        self.column.extend(present.map(|(strip, _)| strip.0[lane]));
        (!self.column.is_empty()).then(|| quantile_of(&mut self.column, quantile, dialect))
    }
}

/// Sorts each lane by Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2 M).
#[inline(always)]
fn sort<V: Vector>(strips: &mut [Strip]) {
    let half = strips.len().next_power_of_two() / 2;
    let mut bit = half;
    while bit > 0 {
        exchange::<V>(strips, bit, 0, bit);
        let mut reach = half;
        while reach > bit {
            exchange::<V>(strips, bit, bit, reach - bit);
            reach /= 2;
        }
        bit /= 2;
    }
}

/// For each position with `position & bit == wanted`, orders the strips there and at `position + distance`.
#[inline(always)]
fn exchange<V: Vector>(strips: &mut [Strip], bit: usize, wanted: usize, distance: usize) {
    for nth in 0.. {
        // The `nth` such position.
        let lower = nth + (nth & !(bit - 1)) + wanted;
        let Some([Strip(low), .., Strip(high)]) = strips.get_mut(lower..=lower + distance) else {
            return;
        };
        for at in (0..STRIP).step_by(V::WIDTH) {
            let a = V::load(low, at);
            let b = V::load(high, at);
            a.min(b).store(low, at);
            a.max(b).store(high, at);
        }
    }
}
