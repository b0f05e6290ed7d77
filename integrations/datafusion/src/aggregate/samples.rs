//! The samples of one group.

use windrow::Duplicates;

#[derive(Clone, Debug, Default)]
pub(super) struct GroupSamples {
    pub(super) timestamps: Vec<i64>,
    pub(super) values: Vec<f64>,
}

impl GroupSamples {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.timestamps.capacity() * size_of::<i64>() + self.values.capacity() * size_of::<f64>()
    }

    pub(super) fn extend(&mut self, timestamps: &[i64], values: &[f64]) {
        self.timestamps.extend_from_slice(timestamps);
        self.values.extend_from_slice(values);
    }

    /// By time, and then by value, so that nothing is left of the order of arrival.
    pub(super) fn sort(&mut self) {
        if !self.timestamps.is_sorted_by(|earlier, later| earlier < later) {
            // The stable sort merges the sorted runs that partitions contribute in linear time.
            self.rewrite(|samples| samples.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.total_cmp(&b.1))));
        }
    }

    /// Counts identical samples once, as PromQL does. They must be sorted.
    pub(super) fn remove_repeats(&mut self) {
        let is_same = |a: f64, b: f64| Duplicates::Refuse.choose(a, b).is_some();
        if !self.timestamps.is_sorted_by(|earlier, later| earlier < later) {
            self.rewrite(|samples| samples.dedup_by(|a, b| a.0 == b.0 && is_same(a.1, b.1)));
        }
    }

    fn rewrite(&mut self, change: impl FnOnce(&mut Vec<(i64, f64)>)) {
        let mut samples = self.timestamps.drain(..).zip(self.values.drain(..)).collect();
        change(&mut samples);
        self.timestamps.extend(samples.iter().map(|sample| sample.0));
        self.values.extend(samples.iter().map(|sample| sample.1));
    }
}
