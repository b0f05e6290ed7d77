//! The times that each shard covers.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// For each shard, a range of whole milliseconds that holds all its samples. Shards may overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeShards {
    /// The first and the last time of each shard, sorted.
    shards: Vec<(i64, i64)>,
    /// The shards' last times, sorted on their own.
    lasts: Vec<i64>,
}

impl TimeShards {
    /// The shards that cover these times, in any order.
    pub fn new(times_ms: impl IntoIterator<Item = RangeInclusive<i64>>) -> Self {
        let mut shards: Vec<(i64, i64)> =
            times_ms.into_iter().filter(|times| !times.is_empty()).map(RangeInclusive::into_inner).collect();
        shards.sort_unstable();
        let mut lasts: Vec<i64> = shards.iter().map(|&(_, last)| last).collect();
        lasts.sort_unstable();
        Self { shards, lasts }
    }

    /// Whether most shards are alone at their middle. Otherwise the series are not divided by time.
    pub fn are_mostly_apart(&self) -> bool {
        let middles = self.shards.iter().map(|&(first, last)| first.midpoint(last));
        2 * middles.filter(|&middle| self.count_meeting(middle..=middle) == 1).count() > self.shards.len()
    }

    /// Whether each of the times that shards were `found` to cover lies within a shard of its own.
    /// Unless that is so, the partials of those shards are wrong.
    pub fn hold(&self, found: impl IntoIterator<Item = RangeInclusive<i64>>) -> bool {
        let mut shards = self.shards.iter().enumerate().peekable();
        // The shards that start early enough and are still free, by their ends.
        let mut free = BTreeSet::new();
        Self::new(found).shards.into_iter().all(|(first, last)| {
            while let Some((number, &(_, end))) = shards.next_if(|&(_, &(start, _))| start <= first) {
                free.insert((end, number));
            }
            let shortest = free.range((last, 0)..).next().copied();
            shortest.is_some_and(|shard| free.remove(&shard))
        })
    }

    /// How many shards may have a sample at `times`.
    pub(super) fn count_meeting(&self, times: RangeInclusive<i64>) -> usize {
        let begun = self.shards.partition_point(|(first, _)| first <= times.end());
        begun.saturating_sub(self.lasts.partition_point(|last| last < times.start()))
    }

    /// The last time from `time` on before a shard begins or after which one ends.
    pub(super) fn unchanged_until(&self, time: i64) -> i64 {
        let next_shard = self.shards.get(self.shards.partition_point(|&(first, _)| first <= time));
        let next_end = self.lasts.get(self.lasts.partition_point(|&last| last < time));
        let before_next_shard = next_shard.map_or(i64::MAX, |(first, _)| first - 1);
        before_next_shard.min(next_end.copied().unwrap_or(i64::MAX))
    }
}
