//! The words, numbers and symbols that query text consists of.

use crate::error::TextSpan;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name or a keyword, with its escapes.
    Word(&'a str),
    Number(f64),
    /// A number with one of MetricsQL's suffixes, which cannot stand for a duration.
    Scaled(f64),
    /// Milliseconds, and MetricsQL's steps.
    Duration {
        ms: f64,
        steps: f64,
    },
    /// Grafana's `$__interval` or `$__rate_interval`, which MetricsQL knows.
    Interval,
    Text(String),
    Symbol(&'static str),
    End,
}

/// A token with its place in the text.
pub(super) struct SpannedToken<'a> {
    pub(super) token: Token<'a>,
    pub(super) span: TextSpan,
}

/// Why some text starts with no token.
pub(super) struct LexError {
    pub(super) message: String,
    /// How many bytes the message is about.
    pub(super) len: usize,
}

impl LexError {
    pub(super) fn new(message: impl Into<String>, len: usize) -> Self {
        Self { message: message.into(), len }
    }
}

/// A token and its length in bytes.
pub(super) type Lexed<'a> = Result<(Token<'a>, usize), LexError>;

/// The start of `text` whose characters all belong.
pub(super) fn take_while(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

/// The name that a word spells. `\xHH` and `\uHHHH` are code points, and any other character after a
/// backslash is itself.
pub(super) fn unescaped(word: &str) -> String {
    let mut name = String::new();
    let mut rest = word;
    while let Some((before, escape)) = rest.split_once('\\') {
        name += before;
        let (character, len) = match (code_point(escape), escape.chars().next()) {
            (Some(code_point), _) => code_point,
            (None, Some(first)) => (first, first.len_utf8()),
            (None, None) => ('\\', 0),
        };
        name.push(character);
        rest = &escape[len..];
    }
    name + rest
}

/// The character and the length of the `xHH` or `uHHHH` that `escape` may start with.
fn code_point(escape: &str) -> Option<(char, usize)> {
    let len = match escape.chars().next()? {
        'x' => "xHH".len(),
        'u' => "uHHHH".len(),
        _ => return None,
    };
    let code = u32::from_str_radix(escape.get(1..len)?, 16).ok()?;
    Some((char::from_u32(code)?, len))
}
