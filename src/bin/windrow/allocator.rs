//! Ending with a message when the system has no more memory, where Rust would abort.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

const MESSAGE: &[u8] = b"error: out of memory
note: a lower --input-memory sends more of the input to disk, and a lower --memory refuses large results early
";

/// The system's allocator, but it never fails.
pub struct Explaining;

/// Nothing here allocates. Temporary files have no name, so the process leaves none behind.
#[inline]
fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // The lock is kept, so that other threads wait here and the message comes once.
        let mut stderr = std::io::stderr().lock();
        let _ = stderr.write_all(MESSAGE);
        std::process::exit(1);
    }
    memory
}

// SAFETY: every call goes to the system's allocator with the same arguments, and returns what that returns.
unsafe impl GlobalAlloc for Explaining {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract, and `memory` came from the system's allocator.
        or_exit(unsafe { System.realloc(memory, layout, new_size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract, and `memory` came from the system's allocator.
        unsafe { System.dealloc(memory, layout) }
    }
}
