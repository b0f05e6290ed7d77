#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| windrow_fuzz::arguments::arguments(data));
