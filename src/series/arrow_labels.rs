//! Arrow's string arrays as label columns.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{Array, ArrayAccessor, DictionaryArray, downcast_dictionary_array};
use arrow_schema::DataType;

use super::label_runs::{LabelColumn, key_run_end};

/// `None` unless `array` holds strings, or a dictionary of them.
pub(crate) fn label_column(array: &dyn Array) -> Option<Box<dyn LabelColumn + '_>> {
    downcast_dictionary_array! {
        array => Some(Box::new(Encoded { array, values: label_column(array.values())? })),
        DataType::Utf8 => Some(Box::new(Strings(array.as_string::<i32>()))),
        DataType::LargeUtf8 => Some(Box::new(Strings(array.as_string::<i64>()))),
        DataType::Utf8View => Some(Box::new(Strings(array.as_string_view()))),
        _ => None,
    }
}

struct Strings<'a, A>(&'a A);

impl<'a, A: Sync> LabelColumn for Strings<'a, A>
where
    &'a A: ArrayAccessor<Item = &'a str>,
{
    fn value(&self, row: usize) -> &str {
        if self.0.is_null(row) { "" } else { self.0.value(row) }
    }
}

struct Encoded<'a, K: ArrowDictionaryKeyType> {
    array: &'a DictionaryArray<K>,
    values: Box<dyn LabelColumn + 'a>,
}

impl<K: ArrowDictionaryKeyType> LabelColumn for Encoded<'_, K> {
    fn value(&self, row: usize) -> &str {
        self.array.key(row).map_or("", |key| self.values.value(key))
    }

    #[cfg(feature = "io")]
    fn keys(&self, rows: &[u32]) -> Option<(Vec<u32>, usize)> {
        let null = u32::try_from(self.array.values().len()).ok()?;
        let keys = rows.iter().map(|&row| self.array.key(row as usize).map_or(null, |key| key as u32));
        Some((keys.collect(), null as usize + 1))
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        match self.array.nulls() {
            None => key_run_end(self.array.keys().values(), rows),
            // The key of a null may be anything.
            Some(nulls) if nulls.is_null(rows.start) => {
                let rest = nulls.inner().slice(rows.start, rows.len());
                rows.start + rest.set_indices().next().unwrap_or(rows.len())
            }
            Some(nulls) => {
                let end = key_run_end(self.array.keys().values(), rows.clone());
                let same = nulls.inner().slice(rows.start, end - rows.start);
                rows.start + same.set_slices().next().map_or(1, |(_, len)| len)
            }
        }
    }
}
