//! Running a plan on several nodes: the lower part where the series are, and the rest on one.

mod by_time;
mod run;
mod state;
mod wire;

pub use by_time::{Division, TimeShards};
pub use state::Partial;
