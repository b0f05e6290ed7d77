//! The vector loops over rows, a bucket to a lane. No lane affects another, so all back ends agree.

use super::align::RowMove;
use crate::pane::states::{Sum, two_sum};
use crate::simd::{Backend, Mask, Numbers, Scalar, Vector, dispatch_widest};

/// Numbers that follow each other in a row: a vector, or a single one after the last whole vector.
trait RowItems: Numbers {
    fn read(row: &[f64], at: usize) -> Self;
    fn write(self, row: &mut [f64], at: usize);
}

impl<V: Vector> RowItems for V {
    #[inline(always)]
    fn read(row: &[f64], at: usize) -> Self {
        V::load(row, at)
    }

    #[inline(always)]
    fn write(self, row: &mut [f64], at: usize) {
        self.store(row, at);
    }
}

impl RowItems for Scalar {
    #[inline(always)]
    fn read(row: &[f64], at: usize) -> Self {
        Self(row[at])
    }

    #[inline(always)]
    fn write(self, row: &mut [f64], at: usize) {
        row[at] = self.0;
    }
}

/// Runs `$body` on `$len` numbers: first a whole vector at a time, and then on the rest one by one. `$items`
/// names the type that is read, and `$at` its position.
macro_rules! for_each_vector {
    ($vector:ty, $len:expr, |$items:ident, $at:ident| $body:expr) => {{
        let mut $at = 0;
        while $at + <$vector>::WIDTH <= $len {
            type $items = $vector;
            $body;
            $at += <$vector>::WIDTH;
        }
        while $at < $len {
            type $items = Scalar;
            $body;
            $at += 1;
        }
    }};
}

/// Adds `row` to `out`, or subtracts it if the `sign` is −1.
pub(super) fn add(backend: Backend, out: &mut [f64], moves: &[RowMove], row: &[f64], sign: f64) {
    dispatch_widest!(backend, V => for &RowMove { from, to, len } in moves {
        let out = &mut out[to..][..len];
        let row = &row[from..][..len];
        for_each_vector!(V, len, |P, at| {
            let sum = P::read(out, at) + P::read(row, at) * P::splat(sign);
            sum.write(out, at);
        });
    });
}

/// Adds `row` to `sums`, and what rounding loses to `errors`.
pub(super) fn add_compensated(
    backend: Backend,
    [sums, errors]: [&mut [f64]; 2],
    moves: &[RowMove],
    row: &[f64],
) {
    dispatch_widest!(backend, V => for &RowMove { from, to, len } in moves {
        let sums = &mut sums[to..][..len];
        let errors = &mut errors[to..][..len];
        let row = &row[from..][..len];
        for_each_vector!(V, len, |P, at| {
            let (sum, lost) = two_sum(P::read(sums, at), P::read(row, at));
            sum.write(sums, at);
            (P::read(errors, at) + lost).write(errors, at);
        });
    });
}

/// Writes each compensated sum, divided by `count`.
pub(super) fn divide_compensated(backend: Backend, out: &mut [f64], [sums, errors]: [&[f64]; 2], count: f64) {
    dispatch_widest!(backend, V => for_each_vector!(V, out.len(), |P, at| {
        let state = [P::read(sums, at), P::read(errors, at)];
        let result = if count == 1.0 { Sum::total(state) } else { Sum::mean(state, P::splat(count)) };
        result.write(out, at);
    }));
}

pub(super) fn multiply(backend: Backend, row: &mut [f64], factor: f64) {
    dispatch_widest!(backend, V => {
        for_each_vector!(V, row.len(), |P, at| (P::read(row, at) * P::splat(factor)).write(row, at));
    });
}

pub(super) fn divide(backend: Backend, row: &mut [f64], divisor: f64) {
    dispatch_widest!(backend, V => {
        for_each_vector!(V, row.len(), |P, at| (P::read(row, at) / P::splat(divisor)).write(row, at));
    });
}

/// Whether any number in `row` is further from 0 than `limit`.
pub(super) fn exceeds(backend: Backend, row: &[f64], limit: f64) -> bool {
    let mut found = 0;
    dispatch_widest!(backend, V => {
        for_each_vector!(V, row.len(), |P, at| {
            found |= P::read(row, at).abs().gt(P::splat(limit)).bits();
        });
    });
    found != 0
}
