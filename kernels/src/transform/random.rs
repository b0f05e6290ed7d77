//! Random numbers that are a function of a seed and a time.
//!
//! A generator with a state would give a point another draw whenever the query starts elsewhere. Here every
//! query and every thread draws the same number at the same time.

use std::f64::consts::TAU;

crate::named_enum! {
    /// What is drawn: uniform in `[0, 1)`, standard normal, or exponential with a mean of 1.
    pub enum Distribution {
        Uniform = "rand",
        Normal = "rand_normal",
        Exponential = "rand_exponential",
    }
}

impl Distribution {
    /// The draw for this `seed` at this time.
    pub fn draw(self, seed: f64, time_ms: i64) -> f64 {
        let bits = mix(mix(mix(seed.to_bits()) ^ self as u64) ^ time_ms as u64);
        // The logarithm of one less a uniform draw is finite.
        let exponential = -(1.0 - uniform(bits)).ln();
        match self {
            Self::Uniform => uniform(bits),
            Self::Exponential => exponential,
            // The transform of Box and Muller.
            Self::Normal => (2.0 * exponential).sqrt() * (TAU * uniform(mix(bits))).cos(),
        }
    }
}

/// One round of SplitMix64. The draws must stay the same in every release, which no crate promises.
fn mix(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A number in `[0, 1)`, from the upper 53 `bits`.
fn uniform(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1_u64 << 53) as f64
}
