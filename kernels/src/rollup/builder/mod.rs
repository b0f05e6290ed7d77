//! The settings of a rollup, and their validation.

mod check;
mod mode;
mod settings;

pub use mode::{Mode, Modifier};
pub use settings::RollupBuilder;
