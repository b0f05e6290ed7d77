//! Finding the series that have the same timestamps, as those of one scrape target do.

use std::cmp::Reverse;

use hashbrown::HashMap;

/// For a series with fewer samples, finding its column costs about as much as sharing it saves.
const LEAST_SAMPLES: usize = 32;

/// Which series share a *column* of timestamps. A column is the timestamps of its longest series, which
/// is its *owner*. The others may have any range of it.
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

    /// Compares the `timestamps` of this many series.
    ///
    /// A series is tried against the columns that start as it does, end as it does, or are as long, and
    /// against those of its neighbours. Where nothing is shared, only a few timestamps of each are read.
    pub(super) fn by_content<'a>(series_count: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Self {
        let mut longest_first = long_enough(series_count, &timestamps);
        longest_first.sort_by_key(|&series| Reverse(timestamps(series).len()));
        let mut owners = OwnerTable::new(series_count, &longest_first);
        let mut owner_by_fingerprint = HashMap::new();
        for series in longest_first {
            let own = timestamps(series);
            let fingerprints = fingerprints(own);
            let alike = fingerprints.iter().filter_map(|key| owner_by_fingerprint.get(key).copied());
            let neighbours = [series.wrapping_sub(1), series + 1];
            let of_neighbours = neighbours.into_iter().filter_map(|neighbour| owners.owner_of(neighbour));
            let within = |owner| Some(PlaceInOwner::new(owner, position_in(timestamps(owner), own)?));
            let shared = alike.chain(of_neighbours).find_map(within);
            if shared.is_none() {
                for key in fingerprints {
                    owner_by_fingerprint.entry(key).or_insert(series);
                }
            }
            owners.set(series, shared.unwrap_or(PlaceInOwner::new(series, 0)));
        }
        owners.into_sharing()
    }

    /// Finds the series whose `timestamps` lie in the memory of another's. It reads none of them.
    pub(crate) fn by_address<'a>(series_count: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Self {
        let mut in_order = long_enough(series_count, &timestamps);
        in_order
            .sort_by_cached_key(|&series| (timestamps(series).as_ptr(), Reverse(timestamps(series).len())));
        let mut owners = OwnerTable::new(series_count, &in_order);
        let mut owner = 0;
        let mut column: &[i64] = &[];
        for series in in_order {
            let own = timestamps(series);
            let skipped = match column.element_offset(&own[0]) {
                Some(skipped) if skipped + own.len() <= column.len() => skipped,
                _ => {
                    owner = series;
                    column = own;
                    0
                }
            };
            owners.set(series, PlaceInOwner::new(owner, skipped));
        }
        owners.into_sharing()
    }
}

fn long_enough<'a>(series_count: usize, timestamps: impl Fn(u32) -> &'a [i64]) -> Vec<u32> {
    (0..series_count as u32).filter(|&series| timestamps(series).len() >= LEAST_SAMPLES).collect()
}

/// Keys for the whole of `timestamps`, for their start and for their end. The first number keeps the three
/// kinds apart, since no length is below [`LEAST_SAMPLES`].
#[inline]
fn fingerprints(timestamps: &[i64]) -> [[i64; 4]; 3] {
    let last = timestamps.len() - 1;
    [
        [timestamps.len() as i64, timestamps[0], timestamps[last / 2], timestamps[last]],
        [0, timestamps[0], timestamps[1], timestamps[2]],
        [1, timestamps[last - 2], timestamps[last - 1], timestamps[last]],
    ]
}

/// Where `part` starts in `column`, if it is a range of it.
fn position_in(column: &[i64], part: &[i64]) -> Option<usize> {
    let skipped = if column[0] == part[0] { 0 } else { column.binary_search(&part[0]).ok()? };
    let candidate = column.get(skipped..skipped + part.len())?;
    (std::ptr::eq(candidate, part) || candidate == part).then_some(skipped)
}

/// A [`Share`] before the columns are numbered.
#[derive(Clone, Copy)]
struct PlaceInOwner {
    owner: u32,
    skipped: u32,
}

impl PlaceInOwner {
    fn new(owner: u32, skipped: usize) -> Self {
        Self { owner, skipped: skipped as u32 }
    }
}

/// The owner of each series that has been looked at so far.
struct OwnerTable {
    /// It is empty if there are too few candidates to share anything.
    places: Vec<Option<PlaceInOwner>>,
}

impl OwnerTable {
    fn new(series_count: usize, candidates: &[u32]) -> Self {
        let len = if candidates.len() > 1 { series_count } else { 0 };
        Self { places: vec![None; len] }
    }

    fn owner_of(&self, series: u32) -> Option<u32> {
        self.places.get(series as usize)?.map(|place| place.owner)
    }

    fn set(&mut self, series: u32, place: PlaceInOwner) {
        if let Some(known) = self.places.get_mut(series as usize) {
            *known = Some(place);
        }
    }

    /// Numbers the columns that have more than their owner.
    fn into_sharing(self) -> Sharing {
        let mut sharing = Sharing::default();
        for (series, &place) in self.places.iter().enumerate() {
            let Some(PlaceInOwner { owner, skipped }) = place else { continue };
            if owner as usize == series {
                continue;
            }
            sharing.shares.resize(self.places.len(), None);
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
    fn ranges_of_a_column_are_found_and_near_misses_are_not() {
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
