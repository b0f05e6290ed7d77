//! windrow's C interface. `include/windrow.h` is generated from this crate, and opens with the rules
//! for errors, ownership and threads.
//!
//! # Safety
//!
//! Every function has one contract: a pointer that is not null points to as many live values of its
//! type as the header says, and nothing else touches those that are written. Strings end with a
//! zero byte, and Arrow structs follow Arrow's specification.

#![allow(unsafe_code, reason = "this is the boundary with C")]
#![allow(clippy::missing_safety_doc, reason = "the crate's documentation states the one contract")]

mod answer;
mod cancellation;
mod constants;
mod executor;
mod plan;
mod pointer;
mod rollup;
mod series;
mod status;

/// It changes only when programs that were built against an older header would break.
pub const WINDROW_ABI_VERSION: u32 = 1;

/// The `WINDROW_ABI_VERSION` that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn windrow_abi_version() -> u32 {
    WINDROW_ABI_VERSION
}
