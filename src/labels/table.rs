//! The labels of many series.

use std::borrow::Cow;
use std::sync::Arc;

use super::dictionary::Dictionary;
use super::rare::{MAX_COLUMNS, RareLabel, RareLabels};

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

    fn append(&mut self, other: &Self) {
        if Arc::ptr_eq(&self.dictionary, &other.dictionary) {
            self.codes.extend(&other.codes);
            return;
        }
        let dictionary = Arc::make_mut(&mut self.dictionary);
        // Where values repeat, each is looked up once.
        if other.dictionary.len() < other.codes.len() {
            let values = (0..other.dictionary.len() as u32).map(|code| other.dictionary.value(code));
            let our_codes: Vec<u32> = values.map(|value| dictionary.intern(value)).collect();
            self.codes.extend(other.codes.iter().map(|&code| our_codes[code as usize]));
        } else {
            self.codes.extend((0..other.codes.len()).map(|row| dictionary.intern(other.value(row))));
        }
    }
}

/// A row of labels per series.
///
/// A name has a column, or else it is among the rare labels in every row that has it. Once a table has
/// rare labels, new names join them.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelTable {
    len: usize,
    /// Sorted by name.
    columns: Vec<Column>,
    rare: Option<Arc<RareLabels>>,
}

impl LabelTable {
    /// Rows without labels.
    pub(crate) fn blank(len: usize) -> Self {
        Self { len, ..Self::default() }
    }

    /// `len` rows of `columns` and of `rare` labels, all of which have distinct names.
    pub(super) fn from_parts(len: usize, mut columns: Vec<Column>, rare: Option<RareLabels>) -> Self {
        columns.sort_by(|a, b| a.name.cmp(&b.name));
        Self { len, columns, rare: rare.map(Arc::new) }
    }

    /// Whether two rows have the same labels.
    #[inline]
    pub(crate) fn rows_are_equal(&self, a: u32, b: u32) -> bool {
        let a = a as usize;
        let b = b as usize;
        self.columns.iter().all(|column| column.codes[a] == column.codes[b])
            && self.rare().is_none_or(|rare| rare.row(a) == rare.row(b))
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The labels that are not rare.
    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    #[inline]
    pub(super) fn rare(&self) -> Option<&RareLabels> {
        self.rare.as_deref()
    }

    /// The names of all labels, sorted.
    #[cfg(any(feature = "arrow_60", feature = "arrow2"))]
    pub(crate) fn names(&self) -> std::collections::BTreeSet<&str> {
        let rare = self.rare().into_iter().flat_map(RareLabels::names);
        self.columns.iter().map(|column| &*column.name).chain(rare).collect()
    }

    /// One label of all rows. For a rare label, the column is built on demand.
    pub(crate) fn column(&self, name: &str) -> Option<Cow<'_, Column>> {
        if let Ok(position) = self.position(name) {
            return Some(Cow::Borrowed(&self.columns[position]));
        }
        self.rare()?.texts.code(name)?;
        self.take(&self.all_rows(), |kept| kept == name).columns.pop().map(Cow::Owned)
    }

    /// The value of one label in one row, or `""`.
    #[inline]
    pub(super) fn value(&self, row: usize, name: &str) -> &str {
        match self.position(name) {
            Ok(position) => self.columns[position].value(row),
            Err(_) => self.rare_labels(row).find(|&(rare, _)| rare == name).map_or("", |(_, value)| value),
        }
    }

    /// The labels of a row that have no column, sorted by name.
    #[inline]
    fn rare_labels(&self, row: usize) -> impl Iterator<Item = (&str, &str)> {
        self.rare().into_iter().flat_map(move |rare| rare.row(row).iter().map(|&label| rare.text(label)))
    }

    /// The labels of a row, sorted by name.
    #[inline]
    pub(super) fn labels(&self, row: usize) -> RowIter<'_> {
        let rare = self.rare().map(|rare| (rare, rare.row(row)));
        RowIter { row, columns: &self.columns, rare }
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.columns.binary_search_by(|column| (*column.name).cmp(name))
    }

    /// The given `rows`, with the labels whose names are `kept`. Rare labels get the columns that
    /// these rows leave free, so the series of one metric seldom have rare labels.
    pub(crate) fn take(&self, rows: &[u32], kept: impl Fn(&str) -> bool) -> Self {
        // Callers pass dozens of different closures, and the body is compiled once for all of them.
        self.take_kept(rows, &kept)
    }

    fn take_kept(&self, rows: &[u32], kept: &dyn Fn(&str) -> bool) -> Self {
        let mut taken = Self::blank(rows.len());
        for column in self.columns.iter().filter(|column| kept(&column.name)) {
            let codes: Vec<u32> = rows.iter().map(|&row| column.codes[row as usize]).collect();
            if codes.iter().any(|&code| code != 0) {
                let name = Arc::clone(&column.name);
                let dictionary = Arc::clone(&column.dictionary);
                taken.columns.push(Column { name, dictionary, codes });
            }
        }
        if self.rare.is_some() {
            for (nth, &row) in rows.iter().enumerate() {
                taken.fill_row(nth, self.rare_labels(row as usize).filter(|(name, _)| kept(name)));
            }
        }
        taken
    }

    /// Whether the rows may differ in the labels whose names are `chosen`.
    pub(crate) fn varies_in(&self, chosen: impl Fn(&str) -> bool) -> bool {
        self.columns.iter().any(|column| chosen(&column.name) && !column.is_constant())
            || self.rare().is_some_and(|rare| rare.names().any(&chosen))
    }

    /// Removes the labels whose names are `dropped` from every row. Returns whether two rows may have
    /// become equal.
    pub(crate) fn remove(&mut self, dropped: impl Fn(&str) -> bool) -> bool {
        let told_rows_apart = self.varies_in(&dropped);
        if self.rare().is_some_and(|rare| rare.names().any(&dropped)) {
            *self = self.take(&self.all_rows(), |name| !dropped(name));
        } else {
            self.columns.retain(|column| !dropped(&column.name));
        }
        told_rows_apart
    }

    /// The columns of the metrics' types and units, if any series has one.
    pub(crate) fn type_and_unit(&self) -> impl Iterator<Item = Cow<'_, Column>> {
        super::TYPE_AND_UNIT.iter().filter_map(|name| self.column(name))
    }

    /// Replaces a label with one value per row.
    pub(crate) fn set<S: AsRef<str>>(&mut self, name: &str, values: impl Iterator<Item = S>) {
        let mut dictionary = Dictionary::default();
        let codes = values.map(|value| dictionary.intern(value.as_ref())).collect();
        self.set_column(Column { name: name.into(), dictionary: Arc::new(dictionary), codes });
    }

    /// Replaces a label with its values in `rows` of `other`, which has an entry for each row here.
    pub(crate) fn copy_label(&mut self, name: &str, other: &Self, rows: &[u32]) {
        match other.take(rows, |kept| kept == name).columns.pop() {
            Some(column) => self.set_column(column),
            None => {
                self.remove(|dropped| dropped == name);
            }
        }
    }

    fn set_column(&mut self, column: Column) {
        self.remove(|name| *name == *column.name);
        let position = self.columns.partition_point(|other| other.name < column.name);
        self.columns.insert(position, column);
    }

    /// Adds a row. Of two values for one name, the last counts.
    pub(crate) fn push<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.len += 1;
        for column in &mut self.columns {
            column.codes.push(0);
        }
        self.fill_row(self.len - 1, labels.into_iter().filter(|(_, value)| !value.is_empty()));
    }

    /// Adds `labels` to a row. Neither this row nor a later one may have rare labels yet.
    fn fill_row<'a>(&mut self, row: usize, labels: impl Iterator<Item = (&'a str, &'a str)>) {
        let mut rare = Vec::new();
        for (name, value) in labels {
            match self.column_mut(name) {
                Some(column) => column.codes[row] = Arc::make_mut(&mut column.dictionary).intern(value),
                None => rare.push((name, value)),
            }
        }
        if !rare.is_empty() {
            self.set_rare_labels(row, rare);
        }
    }

    fn set_rare_labels(&mut self, row: usize, mut rare: Vec<(&str, &str)>) {
        // The sort is stable and `dedup` keeps the first, so this keeps the last value of each name.
        rare.reverse();
        rare.sort_by_key(|&(name, _)| name);
        rare.dedup_by_key(|&mut (name, _)| name);
        Arc::make_mut(self.rare.get_or_insert_default()).push_row(row, &rare);
    }

    /// Adds the rows of `other`.
    pub(crate) fn append(&mut self, other: Self) {
        if self.len == 0 {
            *self = other;
            return;
        }
        if other.rare.is_some() || !self.add_columns_of(&other) {
            for row in 0..other.len {
                self.push(other.labels(row));
            }
            return;
        }
        for ours in &mut self.columns {
            match other.position(&ours.name) {
                Ok(position) => ours.append(&other.columns[position]),
                Err(_) => ours.codes.resize(self.len + other.len, 0),
            }
        }
        self.len += other.len;
    }

    /// Adds a column for each column of `other` that this table lacks. Returns whether all found room.
    fn add_columns_of(&mut self, other: &Self) -> bool {
        for theirs in &other.columns {
            if self.column_mut(&theirs.name).is_none() {
                return false;
            }
        }
        true
    }

    /// The column of a label, which is added if there is room for it.
    fn column_mut(&mut self, name: &str) -> Option<&mut Column> {
        let position = match self.position(name) {
            Ok(position) => position,
            Err(_) if self.rare.is_some() || self.columns.len() >= MAX_COLUMNS => return None,
            Err(position) => {
                let column =
                    Column { name: name.into(), dictionary: Arc::default(), codes: vec![0; self.len] };
                self.columns.insert(position, column);
                position
            }
        };
        Some(&mut self.columns[position])
    }

    /// A test of whether a row of this table exists, and has the labels of a row of `other`.
    pub(crate) fn comparer<'a>(&'a self, other: &'a Self) -> impl Fn(usize, usize) -> bool + Sync + 'a {
        let names = |table: &'a Self| table.columns.iter().map(|column| &column.name);
        let has_same_columns = self.rare.is_none() && other.rare.is_none() && names(self).eq(names(other));
        move |row, their_row| {
            if row >= self.len {
                false
            } else if has_same_columns {
                let mut pairs = self.columns.iter().zip(&other.columns);
                pairs.all(|(ours, theirs)| ours.value(row) == theirs.value(their_row))
            } else {
                self.labels(row).eq(other.labels(their_row))
            }
        }
    }

    /// Puts `rows` in the order of their labels, which does not depend on where series are stored.
    pub(crate) fn sort_rows(&self, rows: &mut [u32]) {
        rows.sort_by(|&a, &b| self.labels(a as usize).cmp(self.labels(b as usize)));
    }

    /// Every row's number.
    pub(crate) fn all_rows(&self) -> Vec<u32> {
        (0..self.len as u32).collect()
    }
}

/// The labels of one row: a merge of its columns and its rare labels, which are both sorted.
#[derive(Clone)]
pub(super) struct RowIter<'a> {
    row: usize,
    columns: &'a [Column],
    rare: Option<(&'a RareLabels, &'a [RareLabel])>,
}

impl<'a> Iterator for RowIter<'a> {
    type Item = (&'a str, &'a str);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while let [column, later @ ..] = self.columns
            && column.codes[self.row] == 0
        {
            self.columns = later;
        }
        if let Some((rare, labels)) = &mut self.rare
            && let [first, later @ ..] = *labels
            && self.columns.first().is_none_or(|column| rare.name(*first) < &*column.name)
        {
            *labels = later;
            return Some(rare.text(*first));
        }
        self.columns.split_off_first().map(|column| (&*column.name, column.value(self.row)))
    }
}
