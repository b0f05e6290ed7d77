//! Finding the series that have the same timestamps, as those of one scrape target do.

use std::cmp::Reverse;

use hashbrown::HashMap;

/// For a shorter series, finding its column costs about as much as sharing it saves.
const LEAST_SAMPLES: usize = 32;

/// Which series share a *column* of timestamps. A column is the timestamps of its longest series, which
/// is its *owner*. The others may have any stretch of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sharing {
    /// For each series. It is empty if no column is shared.
    shares: Vec<Option<Share>>,
    /// The owner of each column.
    pub(crate) owners: Vec<u32>,
}

/// One series' part in a column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub(crate) column: u32,
    /// How many of the column's timestamps come before its own.
    pub(crate) skipped: u32,
}

impl Sharing {
    #[inline]
    pub(crate) fn of(&self, series: u32) -> Option<Share> {
        self.shares.get(series as usize).copied().flatten()
    }

    /// Compares the `timestamps` of this many `series`.
    ///
    /// A series is tried against the columns that start as it does, end as it does, or are as long, and
    /// against those of its neighbours. Where nothing is shared, only a few timestamps of each are read.
    pub(super) fn by_content<'a>(series: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Self {
        let mut longest_first = long_enough(series, &timestamps);
        longest_first.sort_by_key(|&one| Reverse(timestamps(one).len()));
        let mut found = Found::new(series, &longest_first);
        let mut owner_by_key = HashMap::new();
        for one in longest_first {
            let own = timestamps(one);
            let last = own.len() - 1;
            let keys = [
                [own.len() as i64, own[0], own[last / 2], own[last]],
                [0, own[0], own[1], own[2]],
                [1, own[last - 2], own[last - 1], own[last]],
            ];
            let alike = keys.iter().filter_map(|key| owner_by_key.get(key).copied());
            let neighbours =
                [one.wrapping_sub(1), one + 1].into_iter().filter_map(|other| found.owner_of(other));
            let shared =
                alike.chain(neighbours).find_map(|owner| Some((owner, position_in(timestamps(owner), own)?)));
            if shared.is_none() {
                for key in keys {
                    owner_by_key.entry(key).or_insert(one);
                }
            }
            found.set(one, shared.unwrap_or((one, 0)));
        }
        found.into_sharing()
    }

    /// Finds the series whose `timestamps` lie in the memory of another's. It reads none of them.
    pub(crate) fn by_address<'a>(series: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Self {
        let mut in_order = long_enough(series, &timestamps);
        in_order.sort_by_cached_key(|&one| (timestamps(one).as_ptr(), Reverse(timestamps(one).len())));
        let mut found = Found::new(series, &in_order);
        let mut owner = (0, &[][..]);
        for one in in_order {
            let own = timestamps(one);
            let skipped =
                owner.1.element_offset(&own[0]).filter(|skipped| skipped + own.len() <= owner.1.len());
            if skipped.is_none() {
                owner = (one, own);
            }
            found.set(one, (owner.0, skipped.unwrap_or(0)));
        }
        found.into_sharing()
    }
}

fn long_enough<'a>(series: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Vec<u32> {
    (0..series as u32).filter(|&one| timestamps(one).len() >= LEAST_SAMPLES).collect()
}

/// Where `part` starts in `column`, if it is a stretch of it.
fn position_in(column: &[i64], part: &[i64]) -> Option<usize> {
    let skipped = if column[0] == part[0] { 0 } else { column.binary_search(&part[0]).ok()? };
    let stretch = column.get(skipped..skipped + part.len())?;
    (std::ptr::eq(stretch, part) || stretch == part).then_some(skipped)
}

/// The owner of each series so far, and how many of the owner's timestamps it skips.
struct Found(Vec<Option<(u32, u32)>>);

impl Found {
    fn new(series: usize, candidates: &[u32]) -> Self {
        Self(vec![None; if candidates.len() > 1 { series } else { 0 }])
    }

    fn owner_of(&self, series: u32) -> Option<u32> {
        Some((*self.0.get(series as usize)?)?.0)
    }

    fn set(&mut self, series: u32, (owner, skipped): (u32, usize)) {
        if let Some(found) = self.0.get_mut(series as usize) {
            *found = Some((owner, skipped as u32));
        }
    }

    /// Numbers the columns that have more than their owner.
    fn into_sharing(self) -> Sharing {
        let mut sharing = Sharing::default();
        for (series, &found) in self.0.iter().enumerate() {
            let Some((owner, skipped)) = found.filter(|&(owner, _)| owner as usize != series) else {
                continue;
            };
            sharing.shares.resize(self.0.len(), None);
            let whole = sharing.shares[owner as usize].get_or_insert_with(|| {
                sharing.owners.push(owner);
                Share { column: sharing.owners.len() as u32 - 1, skipped: 0 }
            });
            sharing.shares[series] = Some(Share { column: whole.column, skipped });
        }
        sharing
    }
}

#[cfg(test)]
mod tests {
    use super::Sharing;

    /// The owner of each series' column, and how much of it the series skips.
    fn places(sharing: &Sharing, series: u32) -> Vec<Option<(u32, u32)>> {
        (0..series)
            .map(|one| sharing.of(one).map(|share| (sharing.owners[share.column as usize], share.skipped)))
            .collect()
    }

    #[test]
    fn stretches_of_a_column_are_found_and_near_misses_are_not() {
        let target: Vec<i64> = (0..100).map(|scrape| scrape * 15).collect();
        let mut with_a_gap = target.clone();
        with_a_gap.remove(30);
        let series =
            [&target[40..], &with_a_gap, &target[..60], &with_a_gap, &target[10..50], &target, &target[..5]];
        let copies = series.map(<[i64]>::to_vec);
        let want =
            [Some((5, 40)), Some((1, 0)), Some((5, 0)), Some((1, 0)), Some((5, 10)), Some((5, 0)), None];
        assert_eq!(places(&Sharing::by_content(7, |one| &copies[one as usize]), 7), want);
        assert_eq!(places(&Sharing::by_address(7, |one| series[one as usize]), 7), want);
        assert_eq!(places(&Sharing::by_address(7, |one| &copies[one as usize]), 7), [None; 7]);
    }
}
