//! Cutting query text into tokens.

use windrow_kernels::Dialect;

use super::numeral::numeral;
use super::token::{LexError, Lexed, SpannedToken, Token, take_while};
use crate::error::{Result, SyntaxError};
use crate::labels::read_go_escape;

/// Longer symbols first.
const SYMBOLS: [&str; 26] = [
    "</", ">/", "==", "!=", "<=", ">=", "=~", "!~", "=", "<", ">", "+", "-", "*", "/", "%", "^", "(", ")",
    "{", "}", "[", "]", ",", ":", "@",
];

/// Grafana's variables that MetricsQL knows.
const INTERVAL_VARIABLES: [&str; 2] = ["$__interval", "$__rate_interval"];

/// All tokens of `text`, of which the last is [`Token::End`].
pub(super) fn tokenize(text: &str, dialect: Dialect) -> Result<Vec<SpannedToken<'_>>> {
    let mut lexer = Lexer { is_promql: dialect == Dialect::PromQl, in_brackets: false };
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = skip_blanks(rest);
        let start = text.len() - rest.len();
        let (token, len) = lexer
            .first_token(rest)
            .map_err(|error| SyntaxError::at(text, start..start + error.len, error.message))?;
        let is_end = token == Token::End;
        match token {
            Token::Symbol("[") => lexer.in_brackets = true,
            Token::Symbol("]") => lexer.in_brackets = false,
            _ => {}
        }
        tokens.push(SpannedToken { token, span: start..start + len });
        if is_end {
            return Ok(tokens);
        }
        rest = &rest[len..];
    }
}

/// What decides how text is cut.
struct Lexer {
    is_promql: bool,
    /// In brackets a colon starts a subquery's step; elsewhere it is part of a name.
    in_brackets: bool,
}

impl Lexer {
    fn first_token<'a>(&self, rest: &'a str) -> Lexed<'a> {
        let Some(first) = rest.chars().next() else { return Ok((Token::End, 0)) };
        if matches!(first, '"' | '\'' | '`') {
            return string(rest, first);
        }
        if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            return numeral(rest, self.is_promql);
        }
        if !self.is_promql
            && let Some(name) = INTERVAL_VARIABLES.iter().find(|&name| rest.starts_with(name))
        {
            return Ok((Token::Interval, name.len()));
        }
        let starts_escape = !self.is_promql && first == '\\' && rest.len() > 1;
        if self.is_letter(first) || starts_escape {
            let word = self.word(rest);
            return Ok((Token::Word(word), word.len()));
        }
        match SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)) {
            Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
            None => Err(LexError::new(format!("unexpected character {first:?}"), first.len_utf8())),
        }
    }

    /// Whether a name may start with `c`.
    fn is_letter(&self, c: char) -> bool {
        match c {
            '_' => true,
            ':' => !self.in_brackets,
            _ if self.is_promql => c.is_ascii_alphabetic(),
            _ => c.is_alphabetic(),
        }
    }

    /// The name that `rest` starts with. In MetricsQL, a backslash takes the next character into it.
    fn word<'a>(&self, rest: &'a str) -> &'a str {
        let belongs = |c: char| self.is_letter(c) || c.is_ascii_digit() || (c == '.' && !self.is_promql);
        let mut len = take_while(rest, belongs).len();
        while !self.is_promql
            && let Some(after_backslash) = rest[len..].strip_prefix('\\')
            && let Some(escaped) = after_backslash.chars().next()
        {
            len += 1 + escaped.len_utf8();
            len += take_while(&rest[len..], belongs).len();
        }
        &rest[..len]
    }
}

/// Passes over white space and comments.
fn skip_blanks(mut rest: &str) -> &str {
    while let Some(comment) = rest.trim_start().strip_prefix('#') {
        rest = comment.trim_start_matches(|c| c != '\n' && c != '\r');
    }
    rest.trim_start()
}

/// The string that `rest` starts with. Between backticks, it may have several lines, and has no escapes.
fn string(rest: &str, quote: char) -> Lexed<'static> {
    const UNKNOWN_ESCAPE: &str =
        "this string has an unknown escape; in a regular expression, double the backslash";
    let is_raw = quote == '`';
    let mut bytes = Vec::new();
    let mut read = quote.len_utf8();
    loop {
        let tail = &rest[read..];
        let Some(next) = tail.chars().next().filter(|&c| c != '\n' || is_raw) else {
            return Err(LexError::new("this string has no end", read));
        };
        read += next.len_utf8();
        if next == quote {
            let text = String::from_utf8(bytes)
                .map_err(|_| LexError::new("this string is not valid UTF-8", read))?;
            return Ok((Token::Text(text), read));
        }
        if next == '\\' && !is_raw {
            read += read_go_escape(&rest[read..], &mut bytes)
                .ok_or_else(|| LexError::new(UNKNOWN_ESCAPE, read))?;
        } else {
            bytes.extend(&tail.as_bytes()[..next.len_utf8()]);
        }
    }
}
