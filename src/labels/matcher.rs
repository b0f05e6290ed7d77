//! Selecting series by their labels.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{LabelTable, METRIC_NAME, Pattern, PatternBudget};
use crate::error::Result;
use crate::printable::is_unprintable;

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
    test: Test,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Test {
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
        Self { label: label.into(), test: Test::Equal(value.into()) }
    }

    /// `label!="value"`
    pub fn not_equal(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), test: Test::NotEqual(value.into()) }
    }

    /// `label=~"pattern"`, in RE2's syntax. It must match the whole value.
    ///
    /// # Errors
    ///
    /// [`Error::Regex`](crate::Error::Regex) if the pattern is invalid, or compiles to more than
    /// [`MAX_REGEX_BYTES`](crate::limits::MAX_REGEX_BYTES).
    pub fn regex(label: impl Into<String>, pattern: &str) -> Result<Self> {
        Ok(Self { label: label.into(), test: Test::Regex(Pattern::new(pattern)?) })
    }

    /// `label!~"pattern"`, which passes the values that [`regex`](Self::regex) rejects.
    ///
    /// # Errors
    ///
    /// As for [`regex`](Self::regex).
    pub fn not_regex(label: impl Into<String>, pattern: &str) -> Result<Self> {
        Ok(Self { label: label.into(), test: Test::NotRegex(Pattern::new(pattern)?) })
    }

    /// The label's name.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// How it compares.
    pub const fn operator(&self) -> MatchOperator {
        match self.test {
            Test::Equal(_) => MatchOperator::Equal,
            Test::NotEqual(_) => MatchOperator::NotEqual,
            Test::Regex(_) => MatchOperator::Regex,
            Test::NotRegex(_) => MatchOperator::NotRegex,
        }
    }

    pub(crate) const fn is_equality(&self) -> bool {
        matches!(self.test, Test::Equal(_))
    }

    pub(crate) fn count_towards(&self, budget: &mut PatternBudget) -> Result<()> {
        match &self.test {
            Test::Regex(pattern) | Test::NotRegex(pattern) => budget.count(pattern),
            Test::Equal(_) | Test::NotEqual(_) => Ok(()),
        }
    }

    #[cfg(feature = "io")]
    pub(crate) fn pattern(&self) -> Option<&Pattern> {
        match &self.test {
            Test::Regex(pattern) | Test::NotRegex(pattern) => Some(pattern),
            Test::Equal(_) | Test::NotEqual(_) => None,
        }
    }

    /// The value or pattern.
    pub fn value(&self) -> &str {
        match &self.test {
            Test::Equal(value) | Test::NotEqual(value) => value,
            Test::Regex(pattern) | Test::NotRegex(pattern) => pattern.text(),
        }
    }

    /// Whether a label with this value passes.
    pub fn matches(&self, value: &str) -> bool {
        match &self.test {
            Test::Equal(wanted) => value == wanted,
            Test::NotEqual(unwanted) => value != unwanted,
            Test::Regex(pattern) => pattern.matches(value),
            Test::NotRegex(pattern) => !pattern.matches(value),
        }
    }

    /// The one metric that `matchers` select, if they name one.
    pub(crate) fn metric_of(matchers: &[Self]) -> Option<&str> {
        matchers.iter().find(|matcher| matcher.label == METRIC_NAME && matcher.is_equality()).map(Self::value)
    }

    /// Removes the `rows` of `table` that do not pass. Each distinct value is tested once.
    pub(crate) fn retain(&self, table: &LabelTable, rows: &mut Vec<u32>) {
        let Some(column) = table.column(&self.label) else {
            return rows.truncate(if self.matches("") { rows.len() } else { 0 });
        };
        if let Test::Equal(value) | Test::NotEqual(value) = &self.test {
            let code = column.dictionary.code(value).unwrap_or(u32::MAX);
            let wanted = matches!(self.test, Test::Equal(_));
            if !column.codes.iter().fold(true, |all, &other| all & ((other == code) == wanted)) {
                rows.retain(|&row| (column.codes[row as usize] == code) == wanted);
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

/// Writes `(label, operator, value)` terms as a selector. Control characters are escaped, so the
/// text is safe on a terminal.
pub(crate) fn format_selector<'a>(terms: impl Iterator<Item = (&'a str, &'a str, &'a str)>) -> String {
    let mut name = "";
    let mut rest = Vec::new();
    for (label, operator, value) in terms {
        if name.is_empty()
            && (label, operator) == (METRIC_NAME, "=")
            && is_identifier(&value.replace(':', "_"))
        {
            name = value;
        } else {
            rest.push(format_term(label, operator, value));
        }
    }
    if rest.is_empty() && !name.is_empty() {
        name.to_owned()
    } else {
        format!("{name}{{{}}}", rest.join(", "))
    }
}

fn format_term(label: &str, operator: &str, value: &str) -> String {
    let label = if is_identifier(label) { label.to_owned() } else { quoted(label) };
    format!("{label}{operator}{}", quoted(value))
}

/// A PromQL string, which has Go's escapes.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
