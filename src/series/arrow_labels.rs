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
        array => Some(Box::new(Encoded { array, values: label_column(array.values())? })),
        DataType::Utf8 => Some(Box::new(Strings(array.as_string::<i32>()))),
        DataType::LargeUtf8 => Some(Box::new(Strings(array.as_string::<i64>()))),
        DataType::Utf8View => Some(Box::new(Views(array.as_string_view()))),
        _ => None,
    }
}

struct Strings<'a, O: OffsetSizeTrait>(&'a GenericStringArray<O>);

impl<O: OffsetSizeTrait> LabelColumn for Strings<'_, O> {
    fn value(&self, row: usize) -> &str {
        if self.0.is_null(row) { "" } else { self.0.value(row) }
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        const BLOCK: usize = 64;
        let offsets = self.0.value_offsets();
        let len = offsets[rows.start + 1] - offsets[rows.start];
        // Strings of one length lie end to end, so they are equal if their bytes are when shifted by one
        // string.
        let is_uniform = |block: &[O]| {
            let bytes = &self.0.value_data()[block[0].as_usize()..block[BLOCK + 1].as_usize()];
            block.windows(2).fold(true, |same, pair| same & (pair[1] - pair[0] == len))
                && bytes[len.as_usize()..] == bytes[..bytes.len() - len.as_usize()]
        };
        // A short run is not worth a block.
        let mut last = text_run_end(self, rows.start..rows.end.min(rows.start + BLOCK)) - 1;
        if last + 1 < rows.start + BLOCK {
            return last + 1;
        }
        while self.0.null_count() == 0
            && last + BLOCK < rows.end
            && is_uniform(&offsets[last..last + BLOCK + 2])
        {
            last += BLOCK;
        }
        text_run_end(self, last..rows.end)
    }
}

struct Views<'a>(&'a StringViewArray);

impl LabelColumn for Views<'_> {
    fn value(&self, row: usize) -> &str {
        if self.0.is_null(row) { "" } else { self.0.value(row) }
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        // Equal views have equal strings. A long string may also be repeated at another place, under another
        // view.
        let end =
            if self.0.null_count() == 0 { key_run_end(self.0.views(), rows.clone()) } else { rows.start + 1 };
        text_run_end(self, end - 1..rows.end)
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
