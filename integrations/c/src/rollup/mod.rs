//! The kernels, on the caller's memory.

mod options;

use std::ffi::{c_char, c_void};
use std::ops::ControlFlow;

use windrow::kernels::{PointsMut, Rollup, Samples, Scratch, validity_words};

use self::options::WindrowRollupOptions;
use crate::pointer::{self, create, exclusive, free, shared, slice, write, zeroed};
use crate::status::{Result, WindrowStatus, c_string, guard};

/// One rollup function on one grid, ready for any number of series.
pub struct WindrowRollup {
    rollup: Rollup,
}

/// Working memory that evaluations reuse. Keep one per thread.
pub struct WindrowScratch(Scratch);

/// Receives one output series, whose memory is valid until it returns. `label` is null for a rollup
/// with one output. Return 0 to go on, and anything else to cancel.
pub type WindrowEmit = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        label: *const c_char,
        values: *const f64,
        validity: *const u64,
        points: usize,
    ) -> i32,
>;

/// Checks `options` and makes a rollup of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_new(
    options: *const WindrowRollupOptions,
    out: *mut *mut WindrowRollup,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers, and those in the options.
    unsafe { create(out, || Ok(WindrowRollup { rollup: pointer::options(options)?.build()? })) }
}

/// The number of points on the rollup's grid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_points(
    rollup: *const WindrowRollup,
    out: *mut usize,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers.
    guard(|| unsafe { write("out", out, shared("rollup", rollup)?.rollup.grid().points()) })
}

/// The first and the last timestamp that can affect a result. You need not read any others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_reach(
    rollup: *const WindrowRollup,
    first: *mut i64,
    last: *mut i64,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers the three pointers.
    guard(|| unsafe {
        let reach = shared("rollup", rollup)?.rollup.reach();
        write("first", first, *reach.start())?;
        write("last", last, *reach.end())
    })
}

/// Rolls up one series of `count` samples in time order.
///
/// `points` must be the grid's. `out_values` has room for that many, and `out_validity` for
/// `(points + 63) / 64` words; neither may overlap another argument. Point `i` exists if bit `i % 64`
/// of word `i / 64` is set. NaN is a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_evaluate(
    rollup: *const WindrowRollup,
    scratch: *mut WindrowScratch,
    timestamps: *const i64,
    values: *const f64,
    count: usize,
    out_values: *mut f64,
    out_validity: *mut u64,
    points: usize,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers every pointer, with the lengths stated above.
    guard(|| unsafe {
        let rollup = shared("rollup", rollup)?;
        let scratch = exclusive("scratch", scratch)?;
        let samples = rollup.samples(timestamps, values, count)?;
        let out_values = zeroed("out_values", out_values, points)?;
        let out = PointsMut::new(out_values, zeroed("out_validity", out_validity, validity_words(points))?)?;
        Ok(rollup.rollup.evaluate(samples, out, &mut scratch.0)?)
    })
}

/// The same for any function, even one with several outputs: each output series that has a point goes
/// to `emit`, with the optional `context`. `emit` must not use `scratch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_evaluate_outputs(
    rollup: *const WindrowRollup,
    scratch: *mut WindrowScratch,
    timestamps: *const i64,
    values: *const f64,
    count: usize,
    emit: WindrowEmit,
    context: *mut c_void,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers every pointer. What `emit` is given outlives its call.
    guard(|| unsafe {
        let rollup = shared("rollup", rollup)?;
        let scratch = exclusive("scratch", scratch)?;
        let samples = rollup.samples(timestamps, values, count)?;
        let emit = emit.ok_or_else(|| WindrowStatus::Argument.because("`emit` is null"))?;
        Ok(rollup.rollup.evaluate_outputs(samples, &mut scratch.0, |label, points| {
            let label = label.map(c_string);
            let label = label.as_ref().map_or(std::ptr::null(), |label| label.as_ptr());
            match emit(context, label, points.values().as_ptr(), points.validity().as_ptr(), points.len()) {
                0 => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        })?)
    })
}

impl WindrowRollup {
    unsafe fn samples<'a>(
        &self,
        timestamps: *const i64,
        values: *const f64,
        count: usize,
    ) -> Result<Samples<'a>> {
        // SAFETY: by the crate's contract, both have `count` values.
        let (timestamps, values) =
            unsafe { (slice("timestamps", timestamps, count)?, slice("values", values, count)?) };
        Ok(Samples::new(timestamps, values, self.rollup.unit())?)
    }
}

/// Frees a rollup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_rollup_free(rollup: *mut WindrowRollup) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(rollup) }
}

/// Makes working memory, which grows to the largest series and grid that it serves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_scratch_new(out: *mut *mut WindrowScratch) -> WindrowStatus {
    // SAFETY: the crate's contract covers `out`.
    unsafe { create(out, || Ok(WindrowScratch(Scratch::new()))) }
}

/// Frees working memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_scratch_free(scratch: *mut WindrowScratch) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(scratch) }
}
