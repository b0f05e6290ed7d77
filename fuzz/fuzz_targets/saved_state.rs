#![no_main]

use windrow_fuzz::plans;

libfuzzer_sys::fuzz_target!(|data: &[u8]| plans::saved_state(data));
