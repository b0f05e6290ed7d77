#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| windrow_fuzz::files::arrow(data));
