//! Cutting query text into tokens.

use windrow_kernels::Dialect;

use super::numeral::numeral;
use super::token::{Lexed, Token, prefix};
use crate::error::{Result, Span, SyntaxError};
use crate::labels::read_go_escape;

/// Longer symbols first.
const SYMBOLS: [&str; 26] = [
    "</", ">/", "==", "!=", "<=", ">=", "=~", "!~", "=", "<", ">", "+", "-", "*", "/", "%", "^", "(", ")",
    "{", "}", "[", "]", ",", ":", "@",
];

pub(super) fn tokenize(text: &str, dialect: Dialect) -> Result<Vec<(Token<'_>, Span)>> {
    let mut tokens = Vec::new();
    let mut rest = text;
    let mut in_brackets = false;
    loop {
        rest = skip_blanks(rest);
        let start = text.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            tokens.push((Token::End, start..start));
            return Ok(tokens);
        };
        let is_promql = dialect == Dialect::PromQl;
        // In brackets a colon starts a subquery's step; elsewhere it is part of a name.
        let is_letter = |c: char| {
            c == '_'
                || (c == ':' && !in_brackets)
                || c.is_ascii_alphabetic()
                || (!is_promql && c.is_alphabetic())
        };
        let lexed = match first {
            '"' | '\'' | '`' => string(rest, first),
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => {
                numeral(rest, is_promql)
            }
            '$' if !is_promql
                && let Some(name) =
                    ["$__interval", "$__rate_interval"].iter().find(|&name| rest.starts_with(name)) =>
            {
                Ok((Token::Interval, name.len()))
            }
            _ if is_letter(first) || (first == '\\' && !is_promql && rest.len() > 1) => {
                let word = word(
                    rest,
                    |c| is_letter(c) || c.is_ascii_digit() || (c == '.' && !is_promql),
                    !is_promql,
                );
                Ok((Token::Word(word), word.len()))
            }
            _ => match SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)) {
                Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
                None => Err((format!("unexpected character {first:?}"), first.len_utf8())),
            },
        };
        let (token, len) =
            lexed.map_err(|(message, len)| SyntaxError::at(text, start..start + len, message))?;
        in_brackets = (in_brackets || token == Token::Symbol("[")) && token != Token::Symbol("]");
        tokens.push((token, start..start + len));
        rest = &rest[len..];
    }
}

fn skip_blanks(mut rest: &str) -> &str {
    while let Some(comment) = rest.trim_start().strip_prefix('#') {
        rest = comment.trim_start_matches(|c| c != '\n' && c != '\r');
    }
    rest.trim_start()
}

/// The name that `rest` starts with. With `escapes`, a backslash takes the next character into it.
fn word(rest: &str, belongs: impl Fn(char) -> bool, escapes: bool) -> &str {
    let mut len = prefix(rest, &belongs).len();
    while escapes && let Some(escaped) = rest[len..].strip_prefix('\\').and_then(|after| after.chars().next())
    {
        len += 1 + escaped.len_utf8();
        len += prefix(&rest[len..], &belongs).len();
    }
    &rest[..len]
}

fn string(rest: &str, quote: char) -> Lexed {
    let mut bytes = Vec::new();
    let mut tail = &rest[1..];
    loop {
        let read = rest.len() - tail.len();
        let next = tail
            .chars()
            .next()
            .filter(|&c| c != '\n' || quote == '`')
            .ok_or(("this string has no end".to_owned(), read))?;
        let len = match next {
            _ if next == quote => {
                let text = String::from_utf8(bytes)
                    .map_err(|_| ("this string is not valid UTF-8".to_owned(), read + 1))?;
                return Ok((Token::Text(text), read + 1));
            }
            '\\' if quote != '`' => {
                1 + read_go_escape(&tail[1..], &mut bytes).ok_or((
                    "this string has an unknown escape; in a regular expression, double the backslash"
                        .to_owned(),
                    read + 1,
                ))?
            }
            _ => {
                bytes.extend(&tail.as_bytes()[..next.len_utf8()]);
                next.len_utf8()
            }
        };
        tail = &tail[len..];
    }
}
