//! Arrow's string arrays as label columns.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{
    Array, DictionaryArray, GenericStringArray, OffsetSizeTrait, StringViewArray, downcast_dictionary_array,
};
use arrow_schema::DataType;

use super::label_runs::{LabelColumn, key_run_end, text_run_end};

/// `None` unless `array` holds strings, or a dictionary of them.
pub(crate) fn label_column(array: &dyn Array) -> Option<Box<dyn LabelColumn + '_>> {
    downcast_dictionary_array! {
        array => Some(Box::new(DictionaryColumn { array, values: label_column(array.values())? })),
        DataType::Utf8 => Some(Box::new(StringColumn { array: array.as_string::<i32>() })),
        DataType::LargeUtf8 => Some(Box::new(StringColumn { array: array.as_string::<i64>() })),
        DataType::Utf8View => Some(Box::new(StringViewColumn { array: array.as_string_view() })),
        _ => None,
    }
}

struct StringColumn<'a, O: OffsetSizeTrait> {
    array: &'a GenericStringArray<O>,
}

impl<O: OffsetSizeTrait> LabelColumn for StringColumn<'_, O> {
    fn value(&self, row: usize) -> &str {
        if self.array.is_null(row) { "" } else { self.array.value(row) }
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        const ROWS_AT_ONCE: usize = 64;
        let offsets = self.array.value_offsets();
        let len = offsets[rows.start + 1] - offsets[rows.start];
        // Strings of one length lie end to end, so they are equal if their bytes are when shifted by one
        // string.
        let is_uniform = |bounds: &[O]| {
            let bytes = &self.array.value_data()[bounds[0].as_usize()..bounds[ROWS_AT_ONCE + 1].as_usize()];
            bounds.windows(2).fold(true, |same, pair| same & (pair[1] - pair[0] == len))
                && bytes[len.as_usize()..] == bytes[..bytes.len() - len.as_usize()]
        };
        // A short run is compared row by row.
        let mut last = text_run_end(self, rows.start..rows.end.min(rows.start + ROWS_AT_ONCE)) - 1;
        if last + 1 < rows.start + ROWS_AT_ONCE {
            return last + 1;
        }
        while self.array.null_count() == 0
            && last + ROWS_AT_ONCE < rows.end
            && is_uniform(&offsets[last..last + ROWS_AT_ONCE + 2])
        {
            last += ROWS_AT_ONCE;
        }
        text_run_end(self, last..rows.end)
    }
}

struct StringViewColumn<'a> {
    array: &'a StringViewArray,
}

impl LabelColumn for StringViewColumn<'_> {
    fn value(&self, row: usize) -> &str {
        if self.array.is_null(row) { "" } else { self.array.value(row) }
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        // Equal views have equal strings. A long string may also be repeated at another place, under another
        // view.
        let end = if self.array.null_count() == 0 {
            key_run_end(self.array.views(), rows.clone())
        } else {
            rows.start + 1
        };
        text_run_end(self, end - 1..rows.end)
    }
}

struct DictionaryColumn<'a, K: ArrowDictionaryKeyType> {
    array: &'a DictionaryArray<K>,
    values: Box<dyn LabelColumn + 'a>,
}

impl<K: ArrowDictionaryKeyType> LabelColumn for DictionaryColumn<'_, K> {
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

#[cfg(test)]
mod tests {
    use arrow_array::{LargeStringArray, StringArray};

    use super::*;

    #[test]
    fn runs_of_strings_end_where_a_row_differs() {
        let texts = [Some(""), Some("a"), Some("aa"), Some("ab"), Some("a text too long for a view"), None];
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let choices = &texts[..texts.len() - round % 2];
            let runs = (0..6).map(|_| vec![choices[random.usize(..choices.len())]; random.usize(1..200)]);
            let cells = runs.collect::<Vec<_>>().concat();
            let start = random.usize(1..cells.len());
            let end = random.usize(start + 1..=cells.len());
            let expected = (start..end).find(|&row| cells[row].unwrap_or("") != cells[start].unwrap_or(""));
            let arrays: [&dyn Array; 3] = [
                &StringArray::from(cells.clone()),
                &LargeStringArray::from(cells.clone()),
                &StringViewArray::from(cells.clone()),
            ];
            for array in arrays {
                let sliced = array.slice(1, cells.len() - 1);
                assert_eq!(
                    label_column(&sliced).unwrap().run_end(start - 1..end - 1) + 1,
                    expected.unwrap_or(end)
                );
            }
        }
    }
}
