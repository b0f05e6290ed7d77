//! Approximate quantiles, from the `datasketches` crate.

use datasketches::common::SearchCriteria;
use datasketches::ddsketch::{DdSketch, DdSketchBuilder, StoreKind};
use datasketches::kll::KllSketch;
use windrow_kernels::pointwise::quantile_by_rank;

use crate::error::{Error, Result};
use crate::plan::StateKind;

/// A count must be below this, so that a float holds it exactly.
const COUNT_LIMIT: u64 = 1 << 53;

#[derive(Clone, Debug)]
pub(super) struct QuantileSketch {
    /// How many values are NaN, −Inf and +Inf, which is their order in PromQL. The sketches take only finite
    /// values.
    non_finite: [u64; 3],
    finite: Finite,
}

#[derive(Clone, Debug)]
enum Finite {
    /// A DDSketch with a sparse store, which never gives up the error bound to save memory.
    Relative(DdSketch<u64>),
    /// A KLL sketch of the values' [`order_key`]s.
    Ranked(KllSketch<i64>),
}

/// Turns a float's bits into an integer that orders as the float does, and back.
fn order_key(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

impl QuantileSketch {
    pub(super) fn new(kind: StateKind) -> Result<Self> {
        let finite = match kind {
            StateKind::DdSketch(error) => {
                DdSketchBuilder::new(error).store(StoreKind::Sparse).build().map(Finite::Relative)
            }
            StateKind::Kll(size) => KllSketch::new(size).map(Finite::Ranked),
            _ => return Err(Error::plan(None, format!("{kind} is no sketch of quantiles"))),
        };
        Ok(Self { non_finite: [0; 3], finite: finite.map_err(|error| Error::plan(None, error.to_string()))? })
    }

    pub(super) fn empty(&self) -> Self {
        let mut finite = self.finite.clone();
        match &mut finite {
            Finite::Relative(sketch) => sketch.reset(),
            Finite::Ranked(sketch) => sketch.reset(),
        }
        Self { non_finite: [0; 3], finite }
    }

    pub(super) fn add(&mut self, value: f64) {
        match &mut self.finite {
            _ if value.is_nan() => self.non_finite[0] += 1,
            _ if value == f64::NEG_INFINITY => self.non_finite[1] += 1,
            _ if value == f64::INFINITY => self.non_finite[2] += 1,
            Finite::Relative(sketch) => sketch.update(value),
            Finite::Ranked(sketch) => sketch.update(order_key(value.to_bits() as i64)),
        }
    }

    /// `None` if the two are of different kinds, or hold impossibly many values.
    pub(super) fn merge(&mut self, other: &Self) -> Option<()> {
        self.count()?.checked_add(other.count()?)?;
        for (count, more) in self.non_finite.iter_mut().zip(other.non_finite) {
            *count += more;
        }
        match (&mut self.finite, &other.finite) {
            (Finite::Relative(sketch), Finite::Relative(other)) => sketch.merge(other).ok(),
            (Finite::Ranked(sketch), Finite::Ranked(other)) => {
                sketch.merge(other);
                Some(())
            }
            _ => None,
        }
    }

    fn finite_count(&self) -> u64 {
        match &self.finite {
            Finite::Relative(sketch) => sketch.total_weight(),
            Finite::Ranked(sketch) => sketch.total_weight(),
        }
    }

    fn count(&self) -> Option<u64> {
        let count = self.non_finite.into_iter().try_fold(self.finite_count(), u64::checked_add)?;
        (count < COUNT_LIMIT).then_some(count)
    }

    /// Interpolates between the two ranks around the quantile, as PromQL does.
    pub(super) fn quantile(&self, quantile: f64) -> Option<f64> {
        let [nans, negative_infinities, _] = self.non_finite;
        let nth = |nth: usize| match (nth as u64).checked_sub(nans + negative_infinities) {
            None if (nth as u64) < nans => f64::NAN,
            None => f64::NEG_INFINITY,
            Some(nth) => self.nth_finite(nth).unwrap_or(f64::INFINITY),
        };
        self.count().filter(|&count| count > 0).map(|count| quantile_by_rank(quantile, count as usize, nth))
    }

    fn nth_finite(&self, nth: u64) -> Option<f64> {
        match &self.finite {
            _ if nth >= self.finite_count() => None,
            Finite::Relative(sketch) => {
                let mut passed = 0;
                let (value, _) = sketch.iter().find(|&(_, weight)| {
                    passed += weight;
                    passed > nth
                })?;
                Some(value.max(sketch.min_value().unwrap_or(value)).min(sketch.max_value().unwrap_or(value)))
            }
            Finite::Ranked(sketch) => {
                let key = sketch
                    .quantile((nth as f64 + 0.5) / sketch.total_weight() as f64, SearchCriteria::Inclusive)
                    .ok()??;
                Some(f64::from_bits(order_key(key) as u64))
            }
        }
    }

    /// The counts, then the sketch in the form that its implementations in other languages share.
    /// The crate's own form for DDSketch may still change.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let sketch = match &self.finite {
            Finite::Relative(sketch) => {
                sketch.serialize_compat().map_err(|error| Error::Value(error.to_string()))?
            }
            Finite::Ranked(sketch) => sketch.serialize(),
        };
        Ok(self.non_finite.into_iter().flat_map(u64::to_le_bytes).chain(sketch).collect())
    }

    pub(super) fn from_bytes(kind: StateKind, bytes: &[u8]) -> Option<Self> {
        let (counts, bytes) = bytes.split_first_chunk::<24>()?;
        let finite = match kind {
            StateKind::DdSketch(_) => {
                Finite::Relative(DdSketch::deserialize_compat(bytes, StoreKind::Sparse).ok()?)
            }
            StateKind::Kll(_) => Finite::Ranked(KllSketch::deserialize(bytes).ok()?),
            _ => return None,
        };
        let non_finite = [0, 1, 2].map(|nth| u64::from_le_bytes(counts.as_chunks().0[nth]));
        Some(Self { non_finite, finite }).filter(|sketch| sketch.count().is_some())
    }
}
