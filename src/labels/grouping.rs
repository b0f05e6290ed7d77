//! Sorting rows into groups by some of their labels.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{LabelTable, METRIC_NAME};

/// Which labels identify a group, or match the two sides of an operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grouping {
    /// These: `by` or `on`.
    By(Vec<String>),
    /// All but these and the metric name: `without` or `ignoring`.
    Without(Vec<String>),
}

impl Grouping {
    /// Groups by these labels.
    pub fn by<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        Self::By(sorted(names))
    }

    /// Groups by all other labels.
    pub fn without<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        Self::Without(sorted(names))
    }

    /// Puts all series in one group.
    pub const fn all() -> Self {
        Self::By(Vec::new())
    }

    pub(crate) fn keeps(&self, name: &str) -> bool {
        match self {
            Self::By(names) => names.iter().any(|kept| kept == name),
            Self::Without(names) => name != METRIC_NAME && names.iter().all(|dropped| dropped != name),
        }
    }
}

fn sorted<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Vec<String> {
    let distinct: BTreeSet<String> = names.into_iter().map(Into::into).collect();
    distinct.into_iter().collect()
}

/// Groups are numbered through an array of all possible keys, and not a hash map, if the array has at most
/// this many entries for each row, plus [`DENSE_KEYS_ALWAYS`].
const DENSE_KEYS_PER_ROW: usize = 4;
const DENSE_KEYS_ALWAYS: usize = 1024;

/// The groups of a list of rows, numbered in order of first appearance.
#[derive(Debug)]
pub(crate) struct Groups {
    /// The group of each item of the list.
    pub(crate) group_of: Vec<u32>,
    /// The table row of each group's first member.
    pub(crate) first_rows: Vec<u32>,
}

impl Groups {
    /// Groups `rows` by the labels whose names are `kept`, on dictionary codes alone.
    ///
    /// All rows start in one group, and each column in turn splits the groups by its codes.
    pub(crate) fn of(table: &LabelTable, rows: &[u32], kept: impl Fn(&str) -> bool) -> Self {
        let mut groups =
            Self { group_of: vec![0; rows.len()], first_rows: rows.first().copied().into_iter().collect() };
        for column in table.columns().iter().filter(|column| kept(&column.name)) {
            if groups.len() == rows.len() {
                break;
            }
            let codes = column.dictionary.len();
            let key = |group: u32, row: u32| group as usize * codes + column.codes[row as usize] as usize;
            let possible_keys = groups.len() * codes;
            if possible_keys <= DENSE_KEYS_PER_ROW * rows.len() + DENSE_KEYS_ALWAYS {
                let mut numbers = vec![u32::MAX; possible_keys];
                groups.refine(rows, |group, row, next| {
                    let number = &mut numbers[key(group, row)];
                    if *number == u32::MAX {
                        *number = next;
                    }
                    *number
                });
            } else {
                let mut numbers = HashMap::new();
                groups.refine(rows, |group, row, next| *numbers.entry(key(group, row)).or_insert(next));
            }
        }
        if groups.len() < rows.len()
            && let Some(rare) = table.rare()
        {
            let mut numbers = HashMap::new();
            groups.refine(rows, |group, row, next| {
                let labels = rare.row(row as usize).iter().filter(|&&label| kept(rare.name(label)));
                *numbers.entry((group, labels.collect::<Vec<_>>())).or_insert(next)
            });
        }
        groups
    }

    /// Renumbers each member by `number(its group, its row, the next unused number)`.
    #[inline]
    fn refine(&mut self, rows: &[u32], mut number: impl FnMut(u32, u32, u32) -> u32) {
        self.first_rows.clear();
        for (group, &row) in self.group_of.iter_mut().zip(rows) {
            let next = self.first_rows.len() as u32;
            *group = number(*group, row, next);
            if *group == next {
                self.first_rows.push(row);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.first_rows.len()
    }

    /// The first row of `table` that has the labels of an earlier one.
    pub(crate) fn first_repeat(table: &LabelTable) -> Option<usize> {
        let groups = Self::of(table, &table.all_rows(), |_| true);
        (0..table.len()).find(|&row| groups.first_rows[groups.group_of[row] as usize] as usize != row)
    }

    /// The items of each group.
    pub(crate) fn members(&self) -> Members {
        self.members_in(0..self.group_of.len())
    }

    /// The items of each group, counting only those in the range `items`.
    pub(crate) fn members_in(&self, items: std::ops::Range<usize>) -> Members {
        let mut members = Members::new(&self.group_of[items.clone()], self.len());
        for position in &mut members.positions {
            *position += items.start as u32;
        }
        members
    }
}

/// The positions at which each number occurs in a list.
#[derive(Debug)]
pub(crate) struct Members {
    /// Group `g` is `positions[bounds[g]..bounds[g + 1]]`.
    bounds: Vec<u32>,
    positions: Vec<u32>,
}

impl Members {
    /// A counting sort of `group_of`, whose numbers are below `groups`.
    pub(crate) fn new(group_of: &[u32], groups: usize) -> Self {
        // Group `g` is counted at `g + 2`, so the running sum leaves its start at `g + 1`. Placing its
        // members then moves that entry on to its end, which is the start of the next group.
        let mut bounds = vec![0; groups + 2];
        for &group in group_of {
            bounds[group as usize + 2] += 1;
        }
        for group in 2..bounds.len() {
            bounds[group] += bounds[group - 1];
        }
        let mut positions = vec![0; group_of.len()];
        for (position, &group) in (0..).zip(group_of) {
            let next = &mut bounds[group as usize + 1];
            positions[*next as usize] = position;
            *next += 1;
        }
        bounds.pop();
        Self { bounds, positions }
    }

    #[inline]
    pub(crate) fn of(&self, group: usize) -> &[u32] {
        &self.positions[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.bounds.len() - 1).map(|group| self.of(group))
    }
}
