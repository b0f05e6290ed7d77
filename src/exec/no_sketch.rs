//! Replaces `sketch` when the `sketches` feature is off: a sketch cannot be made.

use crate::error::{Error, Result};
use crate::plan::StateKind;

#[derive(Clone, Debug)]
pub(crate) enum Sketch {}

impl Sketch {
    pub(super) fn new(kind: StateKind) -> Result<Self> {
        Err(Error::Unsupported(format!("without the `sketches` feature, {kind}")))
    }

    pub(super) fn from_bytes(_: StateKind, _: &[u8]) -> Option<Self> {
        None
    }

    pub(super) fn empty(&self) -> Box<Self> {
        match *self {}
    }

    pub(super) fn add(&mut self, _: impl Iterator<Item = f64>) {
        match *self {}
    }

    pub(super) fn merge(&mut self, other: &Self) -> Option<()> {
        match *other {}
    }

    pub(super) fn read(&self, _: &[f64]) -> Option<f64> {
        match *self {}
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        match *self {}
    }
}
