//! Selecting series by their labels.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::format::{format_selector, format_term};
use super::{LabelTable, METRIC_NAME, Pattern, PatternBudget};
use crate::error::Result;

/// A condition on one label. A missing label counts as the empty string.
///
/// ```
/// let matcher = windrow::Matcher::regex("job", "api|web")?;
/// assert!(matcher.matches("web") && !matcher.matches("webapp"));
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matcher {
    label: String,
    test: LabelTest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum LabelTest {
    #[serde(rename = "=")]
    Equal(String),
    #[serde(rename = "!=")]
    NotEqual(String),
    #[serde(rename = "=~")]
    Regex(Pattern),
    #[serde(rename = "!~")]
    NotRegex(Pattern),
}

windrow_kernels::named_enum! {
    /// How a [`Matcher`] compares.
    pub enum MatchOperator {
        Equal = "=", NotEqual = "!=", Regex = "=~", NotRegex = "!~",
    }
}

impl Matcher {
    /// `{__name__="name"}`
    pub fn metric(name: impl Into<String>) -> Self {
        Self::equal(METRIC_NAME, name)
    }

    /// `label="value"`
    pub fn equal(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), test: LabelTest::Equal(value.into()) }
    }

    /// `label!="value"`
    pub fn not_equal(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), test: LabelTest::NotEqual(value.into()) }
    }

    /// `label=~"pattern"`, in RE2's syntax. It must match the whole value.
    ///
    /// # Errors
    ///
    /// [`Error::Regex`](crate::Error::Regex) if the pattern is invalid, or compiles to more than
    /// [`MAX_REGEX_BYTES`](crate::limits::MAX_REGEX_BYTES).
    pub fn regex(label: impl Into<String>, pattern: &str) -> Result<Self> {
        Ok(Self { label: label.into(), test: LabelTest::Regex(Pattern::new(pattern)?) })
    }

    /// `label!~"pattern"`, which passes the values that [`regex`](Self::regex) rejects.
    ///
    /// # Errors
    ///
    /// As for [`regex`](Self::regex).
    pub fn not_regex(label: impl Into<String>, pattern: &str) -> Result<Self> {
        Ok(Self { label: label.into(), test: LabelTest::NotRegex(Pattern::new(pattern)?) })
    }

    /// The label's name.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// How it compares.
    pub const fn operator(&self) -> MatchOperator {
        match self.test {
            LabelTest::Equal(_) => MatchOperator::Equal,
            LabelTest::NotEqual(_) => MatchOperator::NotEqual,
            LabelTest::Regex(_) => MatchOperator::Regex,
            LabelTest::NotRegex(_) => MatchOperator::NotRegex,
        }
    }

    pub(crate) const fn is_equality(&self) -> bool {
        matches!(self.test, LabelTest::Equal(_))
    }

    pub(crate) fn count_towards(&self, budget: &mut PatternBudget) -> Result<()> {
        match self.pattern() {
            Some(pattern) => budget.count(pattern),
            None => Ok(()),
        }
    }

    pub(crate) fn pattern(&self) -> Option<&Pattern> {
        match &self.test {
            LabelTest::Regex(pattern) | LabelTest::NotRegex(pattern) => Some(pattern),
            LabelTest::Equal(_) | LabelTest::NotEqual(_) => None,
        }
    }

    /// The value or pattern.
    pub fn value(&self) -> &str {
        match &self.test {
            LabelTest::Equal(value) | LabelTest::NotEqual(value) => value,
            LabelTest::Regex(pattern) | LabelTest::NotRegex(pattern) => pattern.text(),
        }
    }

    /// Whether a label with this value passes.
    pub fn matches(&self, value: &str) -> bool {
        match &self.test {
            LabelTest::Equal(wanted) => value == wanted,
            LabelTest::NotEqual(unwanted) => value != unwanted,
            LabelTest::Regex(pattern) => pattern.matches(value),
            LabelTest::NotRegex(pattern) => !pattern.matches(value),
        }
    }

    /// The one metric that `matchers` select, if they name one.
    pub(crate) fn metric_of(matchers: &[Self]) -> Option<&str> {
        matchers.iter().find(|matcher| matcher.label == METRIC_NAME && matcher.is_equality()).map(Self::value)
    }

    /// Removes the `rows` of `table` that do not pass. Each distinct value is tested once.
    pub(crate) fn retain(&self, table: &LabelTable, rows: &mut Vec<u32>) {
        let Some(column) = table.column(&self.label) else {
            if !self.matches("") {
                rows.clear();
            }
            return;
        };
        if let LabelTest::Equal(value) | LabelTest::NotEqual(value) = &self.test {
            let code = column.dictionary.code(value).unwrap_or(u32::MAX);
            let wants_equal = self.is_equality();
            let passes = |other: u32| (other == code) == wants_equal;
            // Unlike `all`, a fold has no early exit, so it is vectorised.
            let all_pass = column.codes.iter().fold(true, |all, &other| all & passes(other));
            if !all_pass {
                rows.retain(|&row| passes(column.codes[row as usize]));
            }
            return;
        }
        let mut verdicts = vec![None; column.dictionary.len()];
        rows.retain(|&row| {
            *verdicts[column.codes[row as usize] as usize]
                .get_or_insert_with(|| self.matches(column.value(row as usize)))
        });
    }

    /// The rows of `table` that pass all `matchers`, ascending.
    #[cfg(feature = "io")]
    pub(crate) fn rows_passing(matchers: &[Self], table: &LabelTable) -> Vec<u32> {
        let mut rows = table.all_rows();
        for matcher in matchers {
            matcher.retain(table, &mut rows);
        }
        rows
    }

    /// `matchers` as a selector.
    pub(crate) fn format_all(matchers: &[Self]) -> String {
        format_selector(
            matchers.iter().map(|matcher| (matcher.label(), matcher.operator().name(), matcher.value())),
        )
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_term(&self.label, self.operator().name(), self.value()))
    }
}
