//! Columns of one label, and columns of many: maps and structs.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use hashbrown::HashMap;

use super::encoded::as_dictionary;
use super::numbers::{texts, unreadable};
use super::refusal::ArrayRefusal;
use crate::series::arrow_labels::label_column;
use crate::series::label_runs::LabelColumn;

/// A column whose cells are lists of items.
pub(super) struct ListColumn {
    pub(super) items: ArrayRef,
    /// The items of each row. A null has none.
    pub(super) rows: Vec<Range<usize>>,
}

impl ListColumn {
    pub(super) fn of(array: &dyn Array) -> Option<Self> {
        fn between<O: ArrowNativeType>(offsets: &[O]) -> Vec<Range<usize>> {
            offsets.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize()).collect()
        }
        let (items, mut rows): (ArrayRef, _) = match array.data_type() {
            DataType::List(_) => {
                (array.as_list::<i32>().values().clone(), between(array.as_list::<i32>().offsets()))
            }
            DataType::LargeList(_) => {
                (array.as_list::<i64>().values().clone(), between(array.as_list::<i64>().offsets()))
            }
            DataType::Map(..) => {
                (Arc::new(array.as_map().entries().clone()), between(array.as_map().offsets()))
            }
            DataType::FixedSizeList(_, len) => {
                let len = usize::try_from(*len).ok()?;
                let rows = (0..array.len()).map(|row| row * len..(row + 1) * len);
                (array.as_fixed_size_list().values().clone(), rows.collect())
            }
            _ => return None,
        };
        for (row, items) in rows.iter_mut().enumerate() {
            if array.is_null(row) {
                *items = 0..0;
            }
        }
        Some(Self { items, rows })
    }
}

/// Whether `array` holds strings, in any encoding.
fn holds_strings(array: &ArrayRef) -> bool {
    label_column(as_dictionary(array).as_ref().unwrap_or(array)).is_some()
}

/// A label column whose cells have become strings.
pub(super) enum TextLabels {
    One { name: String, values: ArrayRef },
    Map { rows: Vec<Range<usize>>, names: ArrayRef, values: ArrayRef },
}

impl TextLabels {
    /// A struct gives a column per field. Polars keeps a map as a list of structs.
    pub(super) fn of(name: &str, array: &ArrayRef) -> Result<Vec<Self>, ArrayRefusal> {
        if let Some(fields) = array.as_struct_opt() {
            // Other structs, such as native histograms, are not labels.
            let is_text = |column: &ArrayRef| holds_strings(column) || column.data_type().is_integer();
            if !fields.columns().iter().all(|column| is_text(column) || column.data_type().is_null()) {
                return Err(unreadable(array));
            }
            let (fields, columns) = fields.flatten();
            let one = |(field, column): (&arrow_schema::FieldRef, _)| {
                Ok(Self::One { name: field.name().clone(), values: texts(column)? })
            };
            return fields.iter().zip(&columns).map(one).collect();
        }
        let Some(ListColumn { items, rows }) = ListColumn::of(array) else {
            return Ok(vec![Self::One { name: name.to_owned(), values: texts(array)? }]);
        };
        let spell = |array| texts(array).map_err(ArrayRefusal::without_row);
        match items.as_struct_opt().map(|entries| entries.columns()) {
            Some([names, values]) if holds_strings(names) => {
                Ok(vec![Self::Map { rows, names: spell(names)?, values: spell(values)? }])
            }
            _ => Err(unreadable(array)),
        }
    }

    pub(super) fn cells(&self) -> Option<LabelCells<'_>> {
        Some(match self {
            Self::One { name, values } => LabelCells::One { name, values: label_column(values)? },
            Self::Map { rows, names, values } => {
                LabelCells::Map { rows, names: label_column(names)?, values: label_column(values)? }
            }
        })
    }
}

/// Access to a [`TextLabels`] column.
pub(super) enum LabelCells<'a> {
    One { name: &'a str, values: Box<dyn LabelColumn + 'a> },
    Map { rows: &'a [Range<usize>], names: Box<dyn LabelColumn + 'a>, values: Box<dyn LabelColumn + 'a> },
}

impl LabelCells<'_> {
    /// Adds the labels of `row`.
    #[inline]
    pub(super) fn add<'a>(&'a self, row: usize, labels: &mut Vec<(&'a str, &'a str)>) {
        match self {
            Self::One { name, values } => labels.push((name, values.value(row))),
            Self::Map { rows, names, values } => {
                labels.extend(rows[row].clone().map(|item| (names.value(item), values.value(item))));
            }
        }
    }

    /// The column's values, if it is that of the label `name`.
    pub(super) fn of_label(&self, name: &str) -> Option<&dyn LabelColumn> {
        match self {
            Self::One { name: own, values } if *own == name => Some(&**values),
            _ => None,
        }
    }

    /// A code for each of `rows`, and how many codes there may be. Rows with the same code have the same
    /// labels in this column.
    pub(super) fn codes(&self, rows: &[u32]) -> (Vec<u32>, usize) {
        if let Self::One { values, .. } = self
            && let Some(keys) = values.keys(rows)
        {
            return keys;
        }
        let mut numbers: HashMap<Vec<(&str, &str)>, u32> = HashMap::new();
        let mut labels = Vec::new();
        let codes = rows.iter().map(|&row| {
            labels.clear();
            self.add(row as usize, &mut labels);
            let next = numbers.len() as u32;
            *numbers.entry_ref(&labels[..]).or_insert(next)
        });
        (codes.collect(), numbers.len())
    }

    /// As [`LabelColumn::run_end`].
    #[inline]
    pub(super) fn run_end(&self, within: Range<usize>) -> usize {
        match self {
            Self::One { values, .. } => values.run_end(within),
            Self::Map { rows, names, values } => {
                let entries =
                    |row: usize| rows[row].clone().map(|item| (names.value(item), values.value(item)));
                within.clone().find(|&row| !entries(row).eq(entries(within.start))).unwrap_or(within.end)
            }
        }
    }
}
