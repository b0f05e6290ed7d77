//! Regular expressions as Prometheus reads them: RE2 syntax, matching the whole value.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::re2::translate;
use crate::error::{Error, Result};
use crate::limits::{self, MAX_PLAN_REGEX_BYTES, MAX_REGEX_BYTES};
use crate::sync::lock;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Pattern(Arc<Compiled>);

struct Compiled {
    text: String,
    regex: Regex,
    /// At least its size, and less than four times that.
    bytes: usize,
}

/// The patterns that are in use. Rules repeat theirs, and one can compile to megabytes.
static IN_USE: Mutex<BTreeMap<String, Weak<Compiled>>> = Mutex::new(BTreeMap::new());

impl Drop for Compiled {
    fn drop(&mut self) {
        lock(&IN_USE).remove(&self.text);
    }
}

/// Counts the distinct patterns of one plan.
#[derive(Clone, Debug, Default)]
pub(crate) struct PatternBudget {
    counted: BTreeMap<String, Pattern>,
    bytes: usize,
}

impl PatternBudget {
    pub(crate) fn count(&mut self, pattern: &Pattern) -> Result<()> {
        if !self.counted.contains_key(pattern.text()) {
            limits::check(
                "bytes of compiled regular expressions",
                self.bytes + pattern.0.bytes,
                MAX_PLAN_REGEX_BYTES,
            )?;
            self.bytes += pattern.0.bytes;
            self.counted.insert(pattern.text().to_owned(), pattern.clone());
        }
        Ok(())
    }
}

fn refusal(text: &str, error: &regex::Error) -> Error {
    let message = error.to_string();
    let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
    Error::Regex { pattern: text.chars().take(100).collect(), reason }
}

/// The automaton's cache must grow with the pattern, or thousands of alternatives fall back to a
/// search that tries each of them. Only the states that values reach take memory.
fn compile(pattern: &str, bytes: usize) -> Result<Regex, regex::Error> {
    let cache_bytes = (4 * bytes).max(2 << 20);
    RegexBuilder::new(pattern).octal(true).size_limit(bytes).dfa_size_limit(cache_bytes).build()
}

impl Compiled {
    fn new(text: &str) -> Result<Self> {
        let refuse = |error: regex::Error| refusal(text, &error);
        let translated = translate(text);
        // Alone first, or `a)|(b` would close the anchoring group.
        if let Err(error @ regex::Error::Syntax(_)) = compile(&translated, 0) {
            return Err(refuse(error));
        }
        // The crate does not tell a size, only whether a limit suffices.
        let anchored = format!("^(?s:{translated})$");
        let mut bytes = MAX_REGEX_BYTES >> 12;
        loop {
            match compile(&anchored, bytes) {
                Err(regex::Error::CompiledTooBig(_)) if bytes < MAX_REGEX_BYTES => bytes *= 4,
                compiled => {
                    return Ok(Self { text: text.to_owned(), regex: compiled.map_err(refuse)?, bytes });
                }
            }
        }
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self> {
        if let Some(known) = lock(&IN_USE).get(text).and_then(Weak::upgrade) {
            return Ok(Self(known));
        }
        let compiled = Arc::new(Compiled::new(text)?);
        lock(&IN_USE).insert(text.to_owned(), Arc::downgrade(&compiled));
        Ok(Self(compiled))
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    pub(crate) fn matches(&self, value: &str) -> bool {
        self.0.regex.is_match(value)
    }

    /// Texts of which each value that matches starts with one, or is one if that is marked as exact.
    #[cfg(feature = "io")]
    pub(crate) fn prefixes(&self) -> Vec<regex_syntax::hir::literal::Literal> {
        use regex_syntax::hir::literal::{Extractor, Literal};

        // A dashboard's variable may list thousands of values.
        const MOST_PREFIXES: usize = 10_000;
        let mut parser = regex_syntax::ParserBuilder::new().octal(true).dot_matches_new_line(true).build();
        let tree = parser.parse(&translate(self.text())).ok();
        let found = tree.map(|tree| Extractor::new().limit_total(MOST_PREFIXES).extract(&tree));
        found
            .and_then(|found| found.literals().map(<[_]>::to_vec))
            .unwrap_or_else(|| vec![Literal::inexact("")])
    }

    /// `template` with `$1`, `${name}` and so on expanded, if the pattern matches `value`.
    pub(crate) fn expand(&self, value: &str, template: &str) -> Option<String> {
        let mut expanded = String::new();
        self.0.regex.captures(value)?.expand(&with_braces(template), &mut expanded);
        Some(expanded)
    }

    /// A function that replaces every match within a value with the expanded `template`.
    pub(crate) fn replacer(&self, template: &str) -> Result<impl Fn(&str) -> String + use<>> {
        let regex =
            compile(&translate(self.text()), self.0.bytes).map_err(|error| refusal(self.text(), &error))?;
        let template = with_braces(template).into_owned();
        Ok(move |value: &str| regex.replace_all(value, &template).into_owned())
    }
}

/// Encloses each name in a template, since to Go a name has any letters, and to the `regex` crate only ASCII.
fn with_braces(template: &str) -> Cow<'_, str> {
    if template.is_ascii() {
        return template.into();
    }
    let enclose = |text: &str| {
        let (name, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        if name.is_empty() { format!("${rest}") } else { format!("${{{name}}}{rest}") }
    };
    let stretches = template.split("$$").map(|stretch| {
        let mut parts = stretch.split('$');
        parts.next().map(str::to_owned).into_iter().chain(parts.map(enclose)).collect::<String>()
    });
    stretches.collect::<Vec<_>>().join("$$").into()
}

/// Patterns are equal if their texts are, since the text decides all else.
impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::new(&text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn patterns_mean_what_they_do_in_re2() {
        let cases = [
            ("a|b", "ab", false),
            ("a.b", "a\nb", true),
            (r"\d+", "٣", false),
            (r"[\d.]+", "1.5", true),
            (r"/api/{id}", "/api/{id}", true),
            ("a{2}", "aa", true),
            (r"\Qa.b\E.", "a.bc", true),
            (r"\Qa.b\E", "axb", false),
            ("[a[b]", "[", true),
            ("[a&&b]", "&", true),
            ("[]a]+", "]a", true),
            ("[[:alpha:]_]+", "a_b", true),
            (r"\<a\>", "<a>", true),
            (r"\p{Greek}", "λ", true),
            ("[--/]+", "-./", true),
            ("[+--]+", "+,-", true),
            ("[]-a]+", "]^a", true),
            ("[^]-a]", "_", false),
            ("[Z-[]+", "Z[", true),
            ("[a-c-e]+", "b-e", true),
            ("[a-c-e]", "d", false),
            (r"[\d-z]+", "1-z", true),
            (r"[\x41-\x43-]+", "B-", true),
            ("[a~~b^]+", "~^", true),
        ];
        for (pattern, value, matches) in cases {
            assert_eq!(Pattern::new(pattern).unwrap().matches(value), matches, "{pattern}");
        }
    }

    #[test]
    fn a_pattern_cannot_escape_its_anchors() {
        assert!(Pattern::new("a)|(b").is_err());
    }
}
