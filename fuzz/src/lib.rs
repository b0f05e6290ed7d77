//! What the fuzz targets do with their bytes. A refusal is fine; a panic or a wrong answer is a finding.

pub mod arguments;
pub mod databases;
pub mod files;
pub mod histograms;
pub mod kernels;
pub mod partials;
pub mod plans;

// The kernels' own tests say what agreement means.
#[path = "../../kernels/tests/kernels/bounds.rs"]
mod bounds;
#[allow(dead_code)]
#[path = "../../kernels/tests/kernels/cases.rs"]
mod cases;
#[path = "../../kernels/tests/kernels/check.rs"]
mod check;
#[path = "../../kernels/tests/kernels/mixed_cases.rs"]
mod mixed_cases;
#[path = "../../kernels/tests/kernels/mixed_check.rs"]
mod mixed_check;
