//! Our matchers in the form that a block's index takes.

use regex_syntax::hir::literal::Literal;
use windrow_tsdb::Candidate;

use crate::labels::Matcher;

/// A matcher, with the values that the index has to test. So `pod=~"api-.*"` tests only the values that start
/// with `api-`.
pub(super) struct IndexMatcher<'a> {
    pub(super) matcher: &'a Matcher,
    literals: Vec<Literal>,
}

impl<'a> IndexMatcher<'a> {
    pub(super) fn new(matcher: &'a Matcher) -> Self {
        let (literals, names_empty) = match matcher.pattern() {
            Some(pattern) => (pattern.prefixes(), pattern.matches("")),
            None => (vec![Literal::exact(matcher.value())], matcher.value().is_empty()),
        };
        // The index looks for the values that the matcher treats differently from the empty value. If the
        // pattern covers the empty value, they may be any, so the empty prefix has all values tested.
        let literals = if names_empty { vec![Literal::inexact("")] } else { literals };
        Self { matcher, literals }
    }

    pub(super) fn candidates(&self) -> Vec<Candidate<'_>> {
        let candidates = self.literals.iter().map(|literal| match literal.as_bytes() {
            value if literal.is_exact() => Candidate::Value(value),
            prefix => Candidate::Prefix(prefix),
        });
        candidates.collect()
    }
}
