//! Finding the rows at which a key column changes.
//!
//! A run of equal values is equal to itself moved by one row. So a whole block is tested with one
//! comparison of memory, and only a block that fails is looked at row by row. Skipping rows, as a galloping
//! search does, would be faster still, but would miss a row that is out of order.

use std::ops::Range;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, GenericStringArray, OffsetSizeTrait, StringViewArray, downcast_integer_array,
    downcast_run_array,
};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::{Result, internal_err};

/// The rows of a block, and of a word of marks.
const BLOCK: usize = u64::BITS as usize;

/// The first row of each run of a batch of `len` rows. Two neighbouring runs may still have equal keys,
/// as when a dictionary lists a value twice.
pub(super) fn run_starts(columns: &[ArrayRef], len: usize) -> Result<Vec<u32>> {
    let mut marks = Marks { words: vec![0; len.div_ceil(BLOCK)], len };
    marks.set(0);
    for column in columns {
        marks.add_changes(column)?;
    }
    let mut starts = Vec::new();
    for (first, mut word) in (0..).step_by(BLOCK).zip(marks.words) {
        while word != 0 {
            starts.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    Ok(starts)
}

/// A bit for each row that starts a run.
struct Marks {
    words: Vec<u64>,
    len: usize,
}

impl Marks {
    fn set(&mut self, row: usize) {
        if row < self.len {
            self.words[row / BLOCK] |= 1 << (row % BLOCK);
        }
    }

    fn add_changes(&mut self, column: &dyn Array) -> Result<()> {
        for (start, end) in column.nulls().into_iter().flat_map(|nulls| nulls.valid_slices()) {
            self.set(start);
            self.set(end);
        }
        downcast_integer_array!(
            column => self.add_numbers(column.values()),
            // As the metric name is in a file of one metric.
            DataType::Dictionary(..) if column.as_any_dictionary().values().len() == 1 => {}
            DataType::Dictionary(..) => self.add_changes(column.as_any_dictionary().keys())?,
            DataType::Utf8 => self.add_strings(column.as_string::<i32>()),
            DataType::LargeUtf8 => self.add_strings(column.as_string::<i64>()),
            DataType::Utf8View => self.add_views(column.as_string_view()),
            _ => downcast_run_array!(
                column => {
                    for end in column.run_ends().sliced_values() {
                        self.set(end.as_usize());
                    }
                },
                other => return internal_err!("{other} cannot tell series apart"),
            ),
        );
        Ok(())
    }

    /// Marks each row that `differs` from the one before it. `are_equal` may only say yes if all those rows
    /// are.
    fn add(&mut self, are_equal: impl Fn(Range<usize>) -> bool, differs: impl Fn(usize) -> bool) {
        for (first, word) in (0..self.len).step_by(BLOCK).zip(&mut self.words) {
            let rows = first.max(1)..self.len.min(first + BLOCK);
            if !are_equal(rows.start - 1..rows.end) {
                for row in rows {
                    *word |= u64::from(differs(row)) << (row - first);
                }
            }
        }
    }

    fn add_numbers<T: PartialEq>(&mut self, numbers: &[T]) {
        self.add(|rows| repeats(&numbers[rows], 1), |row| numbers[row] != numbers[row - 1]);
    }

    fn add_strings<O: OffsetSizeTrait>(&mut self, strings: &GenericStringArray<O>) {
        let offsets = strings.value_offsets();
        let bytes = |rows: Range<usize>| {
            &strings.value_data()[offsets[rows.start].as_usize()..offsets[rows.end].as_usize()]
        };
        let are_equal = |rows: Range<usize>| {
            let width = offsets[rows.start + 1] - offsets[rows.start];
            let widths = offsets[rows.start..rows.end].iter().zip(&offsets[rows.start + 1..=rows.end]);
            widths.fold(true, |all, (&start, &end)| all & (end - start == width))
                && repeats(bytes(rows), width.as_usize())
        };
        self.add(are_equal, |row| bytes(row..row + 1) != bytes(row - 1..row));
    }

    fn add_views(&mut self, strings: &StringViewArray) {
        let views = strings.views();
        // Two views of one long string differ if it is stored twice.
        let differs =
            |row: usize| views[row] != views[row - 1] && strings.value(row) != strings.value(row - 1);
        self.add(|rows| repeats(&views[rows], 1), differs);
    }
}

/// Whether `items` are their first `period` again and again.
fn repeats<T: PartialEq>(items: &[T], period: usize) -> bool {
    items[period..] == items[..items.len() - period]
}
