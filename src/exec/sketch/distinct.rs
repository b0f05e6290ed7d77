//! Counting distinct values: approximately with the `datasketches` crate, or exactly.

use std::collections::BTreeSet;

use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::theta::{CompactThetaSketch, ThetaSketchBuilder, ThetaSketchView, ThetaUnionBuilder};

use crate::error::{Error, Result};
use crate::plan::StateKind;

#[derive(Clone, Debug)]
pub(super) enum DistinctSketch {
    Hll(HllUnion),
    /// A theta sketch, with the binary logarithm of how many hashes it keeps.
    Theta(CompactThetaSketch, u8),
    Exact(BTreeSet<u64>),
}

/// Values that are equal have one key, and so have all NaNs.
fn key(value: f64) -> u64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits()
}

fn theta_union<'a>(
    log_size: u8,
    sketches: impl IntoIterator<Item = ThetaSketchView<'a>>,
) -> Option<CompactThetaSketch> {
    let mut union = ThetaUnionBuilder::default().lg_k(log_size).build().ok()?;
    for sketch in sketches {
        union.update(sketch).ok()?;
    }
    Some(union.to_sketch(true))
}

impl DistinctSketch {
    pub(super) fn new(kind: StateKind) -> Result<Self> {
        let sketch = match kind {
            StateKind::Hll(precision) => HllUnion::new(precision).ok().map(Self::Hll),
            StateKind::Theta(log_size) => {
                theta_union(log_size, []).map(|sketch| Self::Theta(sketch, log_size))
            }
            _ => Some(Self::Exact(BTreeSet::new())),
        };
        sketch.ok_or_else(|| Error::plan(None, format!("there can be no sketch of {kind}")))
    }

    pub(super) fn empty(&self) -> Self {
        let kind = match self {
            Self::Hll(sketch) => StateKind::Hll(sketch.lg_max_k()),
            Self::Theta(_, log_size) => StateKind::Theta(*log_size),
            Self::Exact(_) => StateKind::DistinctValues,
        };
        Self::new(kind).expect("a sketch of this size exists")
    }

    pub(super) fn add(&mut self, values: impl Iterator<Item = f64>) {
        match self {
            Self::Hll(sketch) => {
                for value in values {
                    sketch.update_value(key(value));
                }
            }
            Self::Theta(sketch, log_size) => {
                let mut added = ThetaSketchBuilder::default()
                    .lg_k(*log_size)
                    .build()
                    .expect("a sketch of this size exists");
                for value in values {
                    added.update(key(value));
                }
                *sketch = theta_union(*log_size, [sketch.as_view(), added.as_view()])
                    .expect("both have the default seed");
            }
            Self::Exact(keys) => keys.extend(values.map(key)),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) -> Option<()> {
        match (self, other) {
            (Self::Hll(sketch), Self::Hll(other)) => sketch.update(&other.to_sketch(HllType::Hll8)),
            (Self::Theta(sketch, log_size), Self::Theta(other, _)) => {
                *sketch = theta_union(*log_size, [sketch.as_view(), other.as_view()])?;
            }
            (Self::Exact(keys), Self::Exact(other)) => keys.extend(other),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn count(&self) -> f64 {
        match self {
            // The other estimate depends on the order of the values, and so on where panes are cut.
            Self::Hll(sketch) => sketch.composite_estimate().round(),
            Self::Theta(sketch, _) => sketch.estimate().round(),
            Self::Exact(keys) => keys.len() as f64,
        }
    }

    /// A sketch has the form that its implementations in other languages share.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Hll(sketch) => sketch.serialize(HllType::Hll8),
            Self::Theta(sketch, _) => sketch.serialize(),
            Self::Exact(keys) => keys.iter().copied().flat_map(u64::to_le_bytes).collect(),
        }
    }

    pub(super) fn from_bytes(kind: StateKind, bytes: &[u8]) -> Option<Self> {
        let mut distinct = Self::new(kind).ok()?;
        match (&mut distinct, bytes.as_chunks()) {
            (Self::Hll(sketch), _) => sketch.update(&HllSketch::deserialize(bytes).ok()?),
            (Self::Theta(sketch, log_size), _) => {
                *sketch = theta_union(*log_size, [CompactThetaSketch::deserialize(bytes).ok()?.as_view()])?;
            }
            (Self::Exact(keys), (words, [])) => keys.extend(words.iter().copied().map(u64::from_le_bytes)),
            (Self::Exact(_), _) => return None,
        }
        Some(distinct)
    }
}
