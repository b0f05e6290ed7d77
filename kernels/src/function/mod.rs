//! The rollup functions, and the table that describes them.

mod dialect;
mod names;
mod signature;
mod table;

pub use dialect::Dialect;
pub use names::Function;
pub use signature::{Argument, Class, Cost, Signature};
pub(crate) use table::{CANDLESTICK_OUTPUTS, ROLLUP_OUTPUTS};
