//! Where the bounds of buckets lie.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

/// The schema of a histogram whose bounds are listed.
pub const CUSTOM_SCHEMA: i32 = -53;

pub(super) const EXPONENTIAL_SCHEMAS: RangeInclusive<i32> = COARSEST_SCHEMA..=FINEST_SCHEMA;
const COARSEST_SCHEMA: i32 = -4;
const FINEST_SCHEMA: i32 = 8;

/// The ratio of one bound to the one before, in the schemas 1 to 8. The first is one bit below √2, as
/// Prometheus has it.
#[allow(clippy::approx_constant, reason = "it is meant to differ from the constant")]
const GROWTH: [f64; FINEST_SCHEMA as usize] = [
    1.414213562373095,
    1.189207115002721,
    1.0905077326652577,
    1.0442737824274138,
    1.0218971486541166,
    1.0108892860517005,
    1.0054299011128027,
    1.0027112750502025,
];

/// The bounds of the finest schema from 1 up to 2. Each schema adds a bound after each bound of the
/// schema before.
///
/// A zero threshold may be such a bound, so its last bit decides which buckets the zero bucket takes.
static OCTAVE: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let mut bounds = vec![1.0];
    for growth in GROWTH {
        bounds = bounds.iter().flat_map(|&bound| [bound, bound * growth]).collect();
    }
    bounds
});

/// The upper bound of a positive bucket in an exponential `schema`: 2 to the power of `index / 2^schema`.
pub fn exponential_bound(schema: i32, index: i32) -> f64 {
    let finest = i64::from(index) << (FINEST_SCHEMA - schema.clamp(COARSEST_SCHEMA, FINEST_SCHEMA));
    let octaves = finest >> FINEST_SCHEMA;
    let rest = finest as usize % OCTAVE.len();
    if (octaves, rest) == (i64::from(f64::MAX_EXP), 0) {
        // The bucket after this one is for infinite observations.
        return f64::MAX;
    }
    // The power of two is applied in two halves, since the whole may lie outside the normal floats.
    let octaves = octaves.clamp(-2_000, 2_000);
    let power = |exponent: i64| f64::from_bits(((exponent + 1_023) as u64) << 52);
    OCTAVE[rest] * power(octaves / 2) * power(octaves - octaves / 2)
}

/// A *binning*: where the bounds of all buckets lie, whether or not a histogram lists them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Binning {
    pub(super) schema: i32,
    pub(super) zero_threshold: f64,
    pub(super) custom_values: Arc<[f64]>,
}

impl Binning {
    pub(super) fn is_custom(&self) -> bool {
        self.schema == CUSTOM_SCHEMA
    }

    /// The upper bound of a positive bucket, which is the lower one of the next.
    pub(super) fn bound(&self, index: i32) -> f64 {
        if !self.is_custom() {
            return exponential_bound(self.schema, index);
        }
        match usize::try_from(index) {
            Ok(index) => self.custom_values.get(index).copied().unwrap_or(f64::INFINITY),
            Err(_) => f64::NEG_INFINITY,
        }
    }

    /// The bucket of a `coarser` binning of the same kind that a bucket joins. `None` is its zero bucket.
    pub(super) fn index_in(&self, coarser: &Self, index: i32) -> Option<i32> {
        if self.is_custom() {
            let upper = self.bound(index);
            return Some(coarser.custom_values.partition_point(|&bound| bound < upper) as i32);
        }
        let joins_zero_bucket =
            self.zero_threshold < coarser.zero_threshold && self.bound(index - 1) < coarser.zero_threshold;
        (!joins_zero_bucket).then(|| ((index - 1) >> (self.schema - coarser.schema)) + 1)
    }

    /// The custom binning of the bounds that both have.
    pub(super) fn common_bounds(&self, other: &Self) -> Self {
        let is_common = |bound: &f64| {
            let found = other.custom_values.partition_point(|theirs| theirs < bound);
            other.custom_values.get(found) == Some(bound)
        };
        Self { custom_values: self.custom_values.iter().copied().filter(is_common).collect(), ..self.clone() }
    }
}

/// A set of schemas, with a bit for each from the coarsest up, and the highest for the custom one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SchemaSet(pub(crate) u16);

impl SchemaSet {
    /// How many schemas there are.
    pub(crate) const COUNT: usize = 14;
    const CUSTOM: u16 = 1 << (Self::COUNT - 1);

    /// The number of a schema's bit.
    pub(crate) fn position(schema: i32) -> usize {
        if schema == CUSTOM_SCHEMA {
            Self::COUNT - 1
        } else {
            (schema - EXPONENTIAL_SCHEMAS.start()) as usize
        }
    }

    pub(crate) fn of(schema: i32) -> Self {
        Self(1 << Self::position(schema))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the set has the custom schema and an exponential one.
    pub(crate) fn has_both_kinds(self) -> bool {
        self.0 & Self::CUSTOM != 0 && self.0 != Self::CUSTOM
    }

    /// The coarsest exponential schema in the set, if there is one.
    pub(crate) fn coarsest(self) -> Option<i32> {
        let exponential = self.0 & (Self::CUSTOM - 1);
        (exponential != 0).then(|| exponential.trailing_zeros() as i32 + EXPONENTIAL_SCHEMAS.start())
    }
}
