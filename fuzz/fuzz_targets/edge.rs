#![no_main]

use windrow_fuzz::kernels;
use windrow_kernels::Class;

libfuzzer_sys::fuzz_target!(|data: &[u8]| kernels::check(data, &[Class::Edge]));
