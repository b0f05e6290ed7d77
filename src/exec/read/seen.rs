//! Noticing labels that come a second time.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::{DefaultHashBuilder, HashSet};

use crate::labels::Labels;

/// Remembers series by two hashes of their labels. One alone would collide among billions of series.
#[derive(Default)]
pub(super) struct SeenSeries {
    hashers: [DefaultHashBuilder; 2],
    hashes: HashSet<[u64; 2]>,
}

impl SeenSeries {
    /// Returns whether the labels are new.
    pub(super) fn insert(&mut self, labels: Labels<'_>) -> bool {
        let mut hashers = self.hashers.each_ref().map(BuildHasher::build_hasher);
        for label in labels.iter() {
            for hasher in &mut hashers {
                label.hash(hasher);
            }
        }
        self.hashes.insert(hashers.map(|hasher| hasher.finish()))
    }
}
