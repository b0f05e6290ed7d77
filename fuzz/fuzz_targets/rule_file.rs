#![no_main]

use windrow_fuzz::files;

libfuzzer_sys::fuzz_target!(|data: &[u8]| files::rules(data));
