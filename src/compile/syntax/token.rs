//! The words, numbers and symbols that query text consists of.

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name or a keyword, with its escapes.
    Word(&'a str),
    Number(f64),
    /// A number with one of MetricsQL's suffixes, which cannot stand for a duration.
    Scaled(f64),
    /// Milliseconds, and MetricsQL's steps.
    Duration(f64, f64),
    /// Grafana's `$__interval` or `$__rate_interval`, which MetricsQL knows.
    Interval,
    Text(String),
    Symbol(&'static str),
    End,
}

/// A token or a complaint, with its length.
pub(super) type Lexed = Result<(Token<'static>, usize), (String, usize)>;

/// The start of `text` whose characters all belong.
pub(super) fn prefix(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

/// The name that a word spells. `\xHH` and `\uHHHH` are code points, and any other character after a
/// backslash is itself.
pub(super) fn unescaped(word: &str) -> String {
    let mut name = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('\\') {
        name += before;
        let digits =
            [("x", 2), ("u", 4)].iter().find_map(|&(mark, len)| after.strip_prefix(mark)?.get(..len));
        let code = digits.and_then(|digits| {
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, 1 + digits.len()))
        });
        let (character, len) =
            code.or(after.chars().next().map(|first| (first, first.len_utf8()))).unwrap_or(('\\', 0));
        name.push(character);
        rest = &after[len..];
    }
    name + rest
}
