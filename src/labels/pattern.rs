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

/// A compiled regular expression. It is cheap to clone, and is stored as its text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Pattern {
    compiled: Arc<CompiledPattern>,
}

struct CompiledPattern {
    text: String,
    regex: Regex,
    /// The least of the size classes that the pattern compiles within.
    size_class: usize,
}

/// The least size class of a compiled pattern, in bytes. Nearly all patterns fit in it.
const SMALLEST_SIZE_CLASS: usize = MAX_REGEX_BYTES >> 12;

/// Each size class is this many times the one before, up to [`MAX_REGEX_BYTES`].
const SIZE_CLASS_RATIO: usize = 4;

/// The lazy DFA may cache this many times a pattern's size class. Unless the cache grows with the pattern,
/// thousands of alternatives fall back to a search that tries each of them. Only the states that values
/// reach take memory.
const CACHE_PER_COMPILED_BYTE: usize = 4;

/// The `regex` crate's default capacity of that cache.
const MIN_CACHE_BYTES: usize = 2 << 20;

/// How much of a refused pattern its error repeats.
const MAX_QUOTED_CHARS: usize = 100;

/// Interns the patterns that are alive, so that equal texts share one compiled form. Rules repeat their
/// patterns, and one can compile to megabytes.
///
/// The table is process-wide because `Matcher::regex` and `Deserialize` are given no builder that could
/// hold it. It keeps no pattern alive.
static LIVE_PATTERNS: Mutex<BTreeMap<String, Weak<CompiledPattern>>> = Mutex::new(BTreeMap::new());

impl Drop for CompiledPattern {
    fn drop(&mut self) {
        let mut live = lock(&LIVE_PATTERNS);
        // Another thread may have compiled the same text again by now.
        if live.get(&self.text).is_some_and(|entry| entry.strong_count() == 0) {
            live.remove(&self.text);
        }
    }
}

/// Holds the distinct patterns of one plan to [`MAX_PLAN_REGEX_BYTES`].
#[derive(Clone, Debug, Default)]
pub(crate) struct PatternBudget {
    counted: BTreeMap<String, Pattern>,
    bytes: usize,
}

impl PatternBudget {
    pub(crate) fn count(&mut self, pattern: &Pattern) -> Result<()> {
        if self.counted.contains_key(pattern.text()) {
            return Ok(());
        }
        let bytes = self.bytes + pattern.compiled.size_class;
        limits::check("bytes of compiled regular expressions", bytes, MAX_PLAN_REGEX_BYTES)?;
        self.bytes = bytes;
        self.counted.insert(pattern.text().to_owned(), pattern.clone());
        Ok(())
    }
}

/// The error for the pattern `text`, which the `regex` crate refused in its `translated` form.
fn refusal(text: &str, translated: &str, error: &regex::Error) -> Error {
    // The crate's message for a syntax error draws the translation, which the user never wrote. Its parser
    // has the reason alone.
    let reason = match regex_syntax::ParserBuilder::new().octal(true).build().parse(translated) {
        Err(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
        Err(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
        _ => error.to_string(),
    };
    Error::Regex { pattern: text.chars().take(MAX_QUOTED_CHARS).collect(), reason }
}

fn compile(translated: &str, size_limit: usize) -> Result<Regex, regex::Error> {
    let cache_bytes = (CACHE_PER_COMPILED_BYTE * size_limit).max(MIN_CACHE_BYTES);
    RegexBuilder::new(translated).octal(true).size_limit(size_limit).dfa_size_limit(cache_bytes).build()
}

impl CompiledPattern {
    fn new(text: &str) -> Result<Self> {
        let translated = translate(text);
        // The syntax is checked without the anchors first, or `a)|(b` would close their group.
        if let Err(error @ regex::Error::Syntax(_)) = compile(&translated, 0) {
            return Err(refusal(text, &translated, &error));
        }
        // The limits are on the size that `size_limit` checks, which the engine does not tell.
        // (`memory_usage` in `regex-automata` adds up several automata, so it would refuse plans that
        // are within the limits.) An attempt that fails stops at its limit, and so costs little.
        let anchored = format!("^(?s:{translated})$");
        let mut size_class = SMALLEST_SIZE_CLASS;
        loop {
            match compile(&anchored, size_class) {
                Ok(regex) => return Ok(Self { text: text.to_owned(), regex, size_class }),
                Err(regex::Error::CompiledTooBig(_)) if size_class < MAX_REGEX_BYTES => {
                    size_class *= SIZE_CLASS_RATIO;
                }
                Err(error) => return Err(refusal(text, &anchored, &error)),
            }
        }
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Self> {
        if let Some(compiled) = lock(&LIVE_PATTERNS).get(text).and_then(Weak::upgrade) {
            return Ok(Self { compiled });
        }
        let compiled = Arc::new(CompiledPattern::new(text)?);
        lock(&LIVE_PATTERNS).insert(text.to_owned(), Arc::downgrade(&compiled));
        Ok(Self { compiled })
    }

    pub(crate) fn text(&self) -> &str {
        &self.compiled.text
    }

    pub(crate) fn matches(&self, value: &str) -> bool {
        self.compiled.regex.is_match(value)
    }

    /// Every value that matches starts with one of these literals, or equals it if the literal is exact.
    #[cfg(feature = "io")]
    pub(crate) fn prefixes(&self) -> Vec<regex_syntax::hir::literal::Literal> {
        use regex_syntax::hir::literal::{Extractor, Literal};

        // A dashboard's variable may list thousands of values.
        const MAX_PREFIXES: usize = 10_000;
        let mut parser = regex_syntax::ParserBuilder::new().octal(true).dot_matches_new_line(true).build();
        if let Ok(tree) = parser.parse(&translate(self.text()))
            && let Some(literals) = Extractor::new().limit_total(MAX_PREFIXES).extract(&tree).literals()
        {
            return literals.to_vec();
        }
        vec![Literal::inexact("")]
    }

    /// `template` with `$1`, `${name}` and so on expanded, if the pattern matches `value`.
    pub(crate) fn expand(&self, value: &str, template: &str) -> Option<String> {
        let mut expanded = String::new();
        self.compiled.regex.captures(value)?.expand(&with_braces(template), &mut expanded);
        Some(expanded)
    }

    /// A function that replaces every match within a value with the expanded `template`.
    pub(crate) fn replacer(&self, template: &str) -> Result<impl Fn(&str) -> String + use<>> {
        let translated = translate(self.text());
        let unanchored = compile(&translated, self.compiled.size_class)
            .map_err(|error| refusal(self.text(), &translated, &error))?;
        let template = with_braces(template).into_owned();
        Ok(move |value: &str| unanchored.replace_all(value, &template).into_owned())
    }
}

/// Rewrites each `$name` in a template as `${name}`. To Go a name has any letters, and to the `regex` crate
/// only those of ASCII.
fn with_braces(template: &str) -> Cow<'_, str> {
    if template.is_ascii() {
        return template.into();
    }
    let mut rewritten = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        rewritten.push_str(before);
        if let Some(after_escape) = after.strip_prefix('$') {
            rewritten.push_str("$$");
            rest = after_escape;
            continue;
        }
        let name_len = after.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(after.len());
        rewritten.push('$');
        if name_len > 0 {
            rewritten.extend(["{", &after[..name_len], "}"]);
        }
        rest = &after[name_len..];
    }
    rewritten.push_str(rest);
    rewritten.into()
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
    use super::{Error, Pattern, with_braces};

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

    #[test]
    fn a_refusal_has_the_reason_alone() {
        let Err(Error::Regex { pattern, reason }) = Pattern::new(r"(\d") else { panic!("it was accepted") };
        assert_eq!([pattern, reason], [r"(\d", "unclosed group"]);
    }

    #[test]
    fn names_in_a_template_have_any_letters() {
        assert_eq!(with_braces("$é-$$é-$$$1é-${é}-$"), "${é}-$$é-$$${1é}-${é}-$");
    }
}
