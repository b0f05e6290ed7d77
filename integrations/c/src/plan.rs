//! Compiled queries.

use std::ffi::c_char;

use windrow::Plan;

use crate::constants;
use crate::pointer::{create, free, text, texts};
use crate::status::WindrowStatus;

/// Compiled queries, numbered from 0.
pub struct WindrowPlan(pub(crate) Plan);

/// Compiles `count` queries of one `WINDROW_DIALECT_` to a plan, in which they share work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_plan_compile(
    dialect: u32,
    queries: *const *const c_char,
    count: usize,
    out: *mut *mut WindrowPlan,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers, and the strings.
    unsafe {
        create(out, || {
            Ok(WindrowPlan(Plan::compile(constants::dialect(dialect)?, texts("queries", queries, count)?)?))
        })
    }
}

/// Reads the content of a plan file, as `windrow plan` writes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_plan_from_json(
    json: *const c_char,
    out: *mut *mut WindrowPlan,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers.
    unsafe { create(out, || Ok(WindrowPlan(Plan::from_json(text("json", json)?)?))) }
}

/// Frees a plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_plan_free(plan: *mut WindrowPlan) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(plan) }
}
