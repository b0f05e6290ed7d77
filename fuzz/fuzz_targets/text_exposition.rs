#![no_main]

use windrow_fuzz::files::{self, Kind};

libfuzzer_sys::fuzz_target!(|data: &[u8]| files::text(data, Kind::Exposition));
