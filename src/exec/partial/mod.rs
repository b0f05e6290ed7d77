//! Running a plan on several nodes: the lower part where the series are, and the rest on one.

mod run;
mod state;
mod wire;

pub use state::Partial;
