//! The native part of `windrow_promql`. The Python files beside it have the public names and their
//! documentation.

mod backfill;
#[allow(unsafe_code)]
mod borrowed;
mod data;
mod errors;
mod options;
mod query;
mod result;
mod rollup;
mod threads;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::backfill::backfill;
    #[pymodule_export]
    use crate::query::{Dataset, load, query};
    #[pymodule_export]
    use crate::result::QueryResponse;
    #[pymodule_export]
    use crate::rollup::rollup;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
