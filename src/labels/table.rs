//! The labels of many series.

use std::sync::Arc;

use super::dictionary::Dictionary;

/// One label across all rows.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: Arc<str>,
    /// Shared with the tables that this one was taken from.
    pub(crate) dictionary: Arc<Dictionary>,
    pub(crate) codes: Vec<u32>,
}

impl Column {
    #[inline]
    pub(crate) fn value(&self, row: usize) -> &str {
        self.dictionary.value(self.codes[row])
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.codes.windows(2).all(|pair| pair[0] == pair[1])
    }
}

/// A row of labels per series.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelTable {
    len: usize,
    /// Sorted by name.
    columns: Vec<Column>,
}

impl LabelTable {
    /// Rows without labels.
    pub(crate) fn blank(len: usize) -> Self {
        Self { len, columns: Vec::new() }
    }

    /// `len` rows of `columns`, which have distinct names.
    pub(super) fn from_columns(len: usize, mut columns: Vec<Column>) -> Self {
        columns.sort_by(|a, b| a.name.cmp(&b.name));
        Self { len, columns }
    }

    /// Whether two rows have the same labels.
    #[inline]
    pub(crate) fn rows_are_equal(&self, a: u32, b: u32) -> bool {
        self.columns.iter().all(|column| column.codes[a as usize] == column.codes[b as usize])
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.position(name).ok().map(|position| &self.columns[position])
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.columns.binary_search_by(|column| (*column.name).cmp(name))
    }

    /// The given `rows`, with the labels whose names are `kept`.
    pub(crate) fn take(&self, rows: &[u32], kept: impl Fn(&str) -> bool) -> Self {
        let columns = self.columns.iter().filter(|column| kept(&column.name)).filter_map(|column| {
            let codes: Vec<u32> = rows.iter().map(|&row| column.codes[row as usize]).collect();
            let (name, dictionary) = (Arc::clone(&column.name), Arc::clone(&column.dictionary));
            codes.iter().any(|&code| code != 0).then_some(Column { name, dictionary, codes })
        });
        Self { len: rows.len(), columns: columns.collect() }
    }

    /// Removes the labels whose names are `dropped` from every row, and returns their columns.
    pub(crate) fn remove(&mut self, dropped: impl Fn(&str) -> bool) -> Vec<Column> {
        self.columns.extract_if(.., |column| dropped(&column.name)).collect()
    }

    /// The columns of the metrics' types and units, if any series has one.
    pub(crate) fn type_and_unit(&self) -> impl Iterator<Item = &Column> {
        super::TYPE_AND_UNIT.iter().filter_map(|name| self.column(name))
    }

    /// Replaces a label with one value per row.
    pub(crate) fn set<S: AsRef<str>>(&mut self, name: &str, values: impl Iterator<Item = S>) {
        let mut dictionary = Dictionary::default();
        let codes = values.map(|value| dictionary.intern(value.as_ref())).collect();
        let column = self.column_mut(name);
        (column.dictionary, column.codes) = (Arc::new(dictionary), codes);
    }

    /// Adds a row. Of two values for one name, the last counts.
    pub(crate) fn push<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let row = self.len;
        self.len += 1;
        self.columns.iter_mut().for_each(|column| column.codes.push(0));
        for (name, value) in labels.into_iter().filter(|(_, value)| !value.is_empty()) {
            let column = self.column_mut(name);
            column.codes[row] = Arc::make_mut(&mut column.dictionary).intern(value);
        }
    }

    /// Adds the rows of `other`.
    pub(crate) fn append(&mut self, other: Self) {
        if self.len == 0 {
            *self = other;
            return;
        }
        for theirs in &other.columns {
            let ours = self.column_mut(&theirs.name);
            if Arc::ptr_eq(&ours.dictionary, &theirs.dictionary) {
                ours.codes.extend(&theirs.codes);
                continue;
            }
            let dictionary = Arc::make_mut(&mut ours.dictionary);
            // Where values repeat, each is looked up once.
            if theirs.dictionary.len() < other.len {
                let values = (0..theirs.dictionary.len() as u32).map(|code| theirs.dictionary.value(code));
                let our_codes: Vec<u32> = values.map(|value| dictionary.intern(value)).collect();
                ours.codes.extend(theirs.codes.iter().map(|&code| our_codes[code as usize]));
            } else {
                ours.codes.extend((0..other.len).map(|row| dictionary.intern(theirs.value(row))));
            }
        }
        self.len += other.len;
        self.columns.iter_mut().for_each(|column| column.codes.resize(self.len, 0));
    }

    fn column_mut(&mut self, name: &str) -> &mut Column {
        let position = self.position(name).unwrap_or_else(|position| {
            self.columns.insert(
                position,
                Column { name: name.into(), dictionary: Arc::default(), codes: vec![0; self.len] },
            );
            position
        });
        &mut self.columns[position]
    }

    /// A test of whether a row of this table exists, and has the labels of a row of `other`.
    pub(crate) fn comparer<'a>(&'a self, other: &'a Self) -> impl Fn(usize, usize) -> bool + Sync + 'a {
        let ours = self.columns.iter().map(|column| (Some(column), other.column(&column.name)));
        let only_theirs = other.columns.iter().filter(|column| self.column(&column.name).is_none());
        let pairs: Vec<_> = ours.chain(only_theirs.map(|column| (None, Some(column)))).collect();
        let value = |column: Option<&'a Column>, row| column.map_or("", |column| column.value(row));
        move |row, their_row| {
            row < self.len && pairs.iter().all(|&(ours, theirs)| value(ours, row) == value(theirs, their_row))
        }
    }

    /// Every row's number.
    pub(crate) fn all_rows(&self) -> Vec<u32> {
        (0..self.len as u32).collect()
    }
}
