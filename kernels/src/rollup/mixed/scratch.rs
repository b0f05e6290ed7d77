//! The memory that mixed series reuse.

use super::marks::Marks;
use crate::histogram::Calculator;
use crate::mixed::Selection;

#[derive(Debug, Default)]
pub(crate) struct MixedScratch {
    pub(super) selection: Selection,
    pub(super) marks: Marks,
    pub(super) calculator: Calculator,
}
