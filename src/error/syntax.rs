//! Errors that point into query text.

use std::fmt;
use std::ops::Range;

use crate::printable::is_unprintable;

/// About how many characters are shown on each side of the place.
const CONTEXT_CHARS: usize = 60;

/// Bytes of query text.
pub(crate) type TextSpan = Range<usize>;

/// Query text that does not parse or make sense. It displays the place under a caret.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    message: String,
    span: TextSpan,
    /// The end of the text before the place, on its line.
    before: String,
    /// The start of the rest of that line.
    after: String,
    line: usize,
    column: usize,
}

impl SyntaxError {
    pub(super) fn new(text: &str, span: TextSpan, message: String) -> Self {
        let (before, after) = text.split_at_checked(span.start).unwrap_or((text, ""));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let shown = |c: char| if is_unprintable(c) { ' ' } else { c };
        let before = before.chars().skip(column.saturating_sub(CONTEXT_CHARS)).map(shown).collect();
        let after = after.chars().take_while(|&c| c != '\n').take(CONTEXT_CHARS).map(shown).collect();
        Self { message, span, before, after, line, column }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The bytes of the query that it is about.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { before, after, .. } = self;
        let carets = after.char_indices().take_while(|&(at, _)| at < self.span.len()).count().max(1);
        writeln!(f, "{} (line {}, column {})", self.message, self.line, self.column)?;
        write!(f, "  {before}{after}\n  {}{}", " ".repeat(before.chars().count()), "^".repeat(carets))
    }
}

impl std::error::Error for SyntaxError {}
