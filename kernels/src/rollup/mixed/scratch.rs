//! The memory that mixed series reuse.

use super::events::Events;
use crate::histogram::Calculator;
use crate::mixed::FilteredSamples;

#[derive(Debug, Default)]
pub(crate) struct MixedScratch {
    pub(super) filtered: FilteredSamples,
    pub(super) events: Events,
    pub(super) calculator: Calculator,
}
