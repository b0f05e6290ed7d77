//! Filling a table of labels row by row.

use std::sync::Arc;

use hashbrown::HashMap;

use super::dictionary::Dictionary;
use super::rare::{MAX_COLUMNS, RareLabels};
use super::table::{Column, LabelTable};
use crate::error::{Error, Result};

/// Takes rows of labels in any order. Unlike a `LabelIndex`, it does not look for equal rows.
#[derive(Debug, Default)]
pub(crate) struct TableBuilder {
    len: usize,
    columns: Vec<OpenColumn>,
    positions: HashMap<Arc<str>, usize>,
    rare: Option<RareLabels>,
}

#[derive(Debug)]
struct OpenColumn {
    name: Arc<str>,
    dictionary: Dictionary,
    /// Up to the last row that has this label.
    codes: Vec<u32>,
}

impl TableBuilder {
    /// Adds a row; or nothing, if a label has two values.
    #[inline]
    pub(crate) fn push<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
        self.push_some(labels, |_| true)
    }

    /// [`push`](Self::push) with only the labels that are `kept`, which must be the same in every row.
    #[inline]
    pub(crate) fn push_some<'a>(
        &mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        kept: impl Fn(&str) -> bool,
    ) -> Result<()> {
        // Most rows name their labels in the order of the first row, which saves looking the names up.
        let mut expected = 0;
        let mut rare = Vec::new();
        for (name, value) in labels.into_iter().filter(|(_, value)| !value.is_empty()) {
            let is_expected = self.columns.get(expected).is_some_and(|column| *column.name == *name);
            if !is_expected && !kept(name) {
                continue;
            }
            let position = if is_expected { Some(expected) } else { self.position_of(name) };
            let Some(position) = position else {
                rare.push((name, value));
                continue;
            };
            expected = position + 1;

            let column = &mut self.columns[position];
            let code = column.dictionary.intern(value);
            if column.codes.len() <= self.len {
                column.codes.resize(self.len, 0);
                column.codes.push(code);
            } else if column.codes[self.len] != code {
                return Err(self.refuse_row(name));
            }
        }
        if !rare.is_empty() {
            rare.sort_unstable();
            rare.dedup();
            for [(name, _), (next_name, _)] in rare.array_windows() {
                if name == next_name {
                    return Err(self.refuse_row(name));
                }
            }
            self.rare.get_or_insert_default().push_row(self.len, &rare);
        }
        self.len += 1;
        Ok(())
    }

    /// The column of a label, which is added if there is room for it.
    fn position_of(&mut self, name: &str) -> Option<usize> {
        if let Some(&position) = self.positions.get(name) {
            return Some(position);
        }
        if self.columns.len() == MAX_COLUMNS {
            return None;
        }
        let name: Arc<str> = name.into();
        self.positions.insert(Arc::clone(&name), self.columns.len());
        self.columns.push(OpenColumn { name, dictionary: Dictionary::default(), codes: Vec::new() });
        Some(self.columns.len() - 1)
    }

    #[cold]
    fn refuse_row(&mut self, name: &str) -> Error {
        for column in &mut self.columns {
            column.codes.truncate(self.len);
        }
        Error::input(format_args!("label {name:?}"), "one series has two values for it")
    }

    pub(crate) fn finish(self) -> LabelTable {
        let columns = self.columns.into_iter().map(|OpenColumn { name, dictionary, mut codes }| {
            codes.resize(self.len, 0);
            Column { name, dictionary: Arc::new(dictionary), codes }
        });
        LabelTable::from_parts(self.len, columns.collect(), self.rare)
    }
}
