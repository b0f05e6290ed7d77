//! The times at which the samples of a series have been deleted.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::bytes::{CUT_SHORT, FieldReader};
use crate::error::{Damage, Result, ensure};
use crate::file::FileBytes;
use crate::index::SeriesId;

/// The first bytes of the file, of which the last is its version.
const MAGIC: [u8; 5] = [0x01, 0x30, 0xba, 0x30, 1];

/// A file without tombstones. The checksum of no bytes is 0.
pub(crate) const EMPTY_FILE: [u8; 9] = [MAGIC[0], MAGIC[1], MAGIC[2], MAGIC[3], MAGIC[4], 0, 0, 0, 0];

#[derive(Debug, Default)]
pub(crate) struct Tombstones(HashMap<SeriesId, DeletedTimes>);

/// The deleted times of one series: sorted ranges that do not overlap.
#[derive(Debug, Default)]
pub(crate) struct DeletedTimes(Vec<RangeInclusive<i64>>);

impl Tombstones {
    /// Joins the `ranges` of each series where they overlap.
    pub(crate) fn new(ranges: impl IntoIterator<Item = (SeriesId, RangeInclusive<i64>)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|(_, times)| !times.is_empty()).collect();
        ranges.sort_by_key(|(_, times)| *times.start());
        let mut by_series = HashMap::<SeriesId, DeletedTimes>::new();
        for (series, times) in ranges {
            let DeletedTimes(joined) = by_series.entry(series).or_default();
            match joined.last_mut() {
                Some(last) if times.start() <= last.end() => {
                    *last = *last.start()..=*last.end().max(times.end())
                }
                _ => joined.push(times),
            }
        }
        Self(by_series)
    }

    pub(crate) fn read(file: &FileBytes) -> Result<Self> {
        let read = || -> Result<Self, Damage> {
            ensure(file.starts_with(&MAGIC), "these are no tombstones")?;
            let len = file.len().checked_sub(EMPTY_FILE.len()).ok_or(CUT_SHORT)?;
            let mut fields = FieldReader::at(file, MAGIC.len()).checked(len)?;
            let mut ranges = Vec::new();
            while !fields.is_empty() {
                let series = u32::try_from(fields.varint()?).map_err(|_| "a tombstone names no series")?;
                let first = fields.signed_varint()?;
                let last = fields.signed_varint()?;
                ranges.push((SeriesId(series), first..=last));
            }
            Ok(Self::new(ranges))
        };
        read().map_err(file.damaged_at(0))
    }

    #[inline]
    pub(crate) fn of(&self, series: SeriesId) -> Option<&DeletedTimes> {
        self.0.get(&series)
    }
}

impl DeletedTimes {
    /// Whether all of `times` is deleted.
    pub(crate) fn covers(&self, times: RangeInclusive<i64>) -> bool {
        let Self(ranges) = self;
        let found = ranges.partition_point(|range| range.end() < times.start());
        ranges.get(found).is_some_and(|range| range.start() <= times.start() && times.end() <= range.end())
    }
}
