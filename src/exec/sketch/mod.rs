//! The states that are no exact summaries of the kernels: sketches from the `datasketches` crate, and sets.

mod distinct;
mod quantiles;

use self::distinct::DistinctSketch;
use self::quantiles::QuantileSketch;
use crate::error::Result;
use crate::plan::StateKind;

#[derive(Clone, Debug)]
pub(crate) struct Sketch {
    family: Family,
}

#[derive(Clone, Debug)]
enum Family {
    Quantiles(QuantileSketch),
    Distinct(DistinctSketch),
}

impl Sketch {
    pub(super) fn new(kind: StateKind) -> Result<Self> {
        let family = if kind.counts_distinct_values() {
            Family::Distinct(DistinctSketch::new(kind)?)
        } else {
            Family::Quantiles(QuantileSketch::new(kind)?)
        };
        Ok(Self { family })
    }

    pub(super) fn empty(&self) -> Box<Self> {
        let family = match &self.family {
            Family::Quantiles(sketch) => Family::Quantiles(sketch.empty()),
            Family::Distinct(sketch) => Family::Distinct(sketch.empty()),
        };
        Box::new(Self { family })
    }

    pub(super) fn add(&mut self, values: impl Iterator<Item = f64>) {
        match &mut self.family {
            Family::Quantiles(sketch) => {
                for value in values {
                    sketch.add(value);
                }
            }
            Family::Distinct(sketch) => sketch.add(values),
        }
    }

    /// `None` if the two are of different kinds, or hold impossibly many values.
    pub(super) fn merge(&mut self, other: &Self) -> Option<()> {
        match (&mut self.family, &other.family) {
            (Family::Quantiles(sketch), Family::Quantiles(other)) => sketch.merge(other),
            (Family::Distinct(sketch), Family::Distinct(other)) => sketch.merge(other),
            _ => None,
        }
    }

    /// The quantile that `parameters` name, or the number of distinct values. `None` if it has no value.
    pub(super) fn read(&self, parameters: &[f64]) -> Option<f64> {
        match &self.family {
            Family::Quantiles(sketch) => sketch.quantile(*parameters.first()?),
            Family::Distinct(sketch) => Some(sketch.count()).filter(|&count| count > 0.0),
        }
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        match &self.family {
            Family::Quantiles(sketch) => sketch.to_bytes(),
            Family::Distinct(sketch) => Ok(sketch.to_bytes()),
        }
    }

    pub(super) fn from_bytes(kind: StateKind, bytes: &[u8]) -> Option<Self> {
        let family = if kind.counts_distinct_values() {
            Family::Distinct(DistinctSketch::from_bytes(kind, bytes)?)
        } else {
            Family::Quantiles(QuantileSketch::from_bytes(kind, bytes)?)
        };
        Some(Self { family })
    }
}
