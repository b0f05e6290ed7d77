//! Cutting query text into tokens.

use windrow_kernels::Dialect;

use crate::error::Result;
use crate::error::{Span, SyntaxError};
use crate::labels::read_go_escape;
use crate::time::unit_ms;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name or a keyword.
    Word(&'a str),
    Number(f64),
    /// Milliseconds, and MetricsQL's steps.
    Duration(f64, f64),
    Text(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols first.
const SYMBOLS: [&str; 26] = [
    "</", ">/", "==", "!=", "<=", ">=", "=~", "!~", "=", "<", ">", "+", "-", "*", "/", "%", "^", "(", ")",
    "{", "}", "[", "]", ",", ":", "@",
];

pub(super) fn tokenize(text: &str, dialect: Dialect) -> Result<Vec<(Token<'_>, Span)>> {
    let (mut tokens, mut rest, mut in_brackets) = (Vec::new(), text, false);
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
            _ if is_letter(first) => {
                let word = prefix(rest, |c| is_letter(c) || c.is_ascii_digit() || (c == '.' && !is_promql));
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

/// A token or a complaint, with its length.
type Lexed = Result<(Token<'static>, usize), (String, usize)>;

fn skip_blanks(mut rest: &str) -> &str {
    while let Some(comment) = rest.trim_start().strip_prefix('#') {
        rest = comment.trim_start_matches(|c| c != '\n' && c != '\r');
    }
    rest.trim_start()
}

fn prefix(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn numeral(rest: &str, is_promql: bool) -> Lexed {
    let belongs = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
    let mut word = prefix(rest, belongs);
    let is_hex = word.starts_with("0x") || word.starts_with("0X");
    if !is_hex && word.ends_with(['e', 'E']) && rest[word.len()..].starts_with(['+', '-']) {
        word = &rest[..word.len() + 1 + prefix(&rest[word.len() + 1..], belongs).len()];
    }
    // To MetricsQL, `1m-50s` is one duration.
    while !is_promql
        && !is_hex
        && let Some(after) = rest[word.len()..].strip_prefix('-')
    {
        let part = prefix(after, belongs);
        let last = word.rsplit('-').next().unwrap_or(word);
        if [last, part].iter().any(|part| part.is_empty() || duration(part, false).is_none()) {
            break;
        }
        word = &rest[..word.len() + 1 + part.len()];
    }
    let digits = word.replace('_', "");
    // Like Go, both engines read a whole number with a leading zero as octal.
    let radix = if is_hex { Some((16, 2)) } else { digits.starts_with('0').then_some((8, 1)) };
    let whole = radix.and_then(|(radix, prefix)| u64::from_str_radix(digits.get(prefix..)?, radix).ok());
    let token = whole
        .map(|whole| whole as f64)
        .or_else(|| digits.parse().ok())
        .map(Token::Number)
        .or_else(|| duration(word, is_promql));
    token
        .map(|token| (token, word.len()))
        .ok_or_else(|| ("this is neither a number nor a duration".to_owned(), word.len()))
}

/// PromQL wants whole numbers of ever smaller units. MetricsQL takes any, and steps, and
/// subtracts all that follows a minus.
fn duration(mut rest: &str, is_promql: bool) -> Option<Token<'static>> {
    let (mut ms, mut steps, mut last_unit, mut sign) = (0.0, 0.0, i64::MAX, 1.0);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('-').filter(|_| !is_promql) {
            (rest, sign) = (after, -1.0);
        }
        let number = prefix(rest, |c| c.is_ascii_digit() || (c == '.' && !is_promql));
        let unit = prefix(&rest[number.len()..], |c| c.is_ascii_alphabetic());
        rest = &rest[number.len() + unit.len()..];
        let number = sign * number.parse::<f64>().ok()?;
        if unit == "i" && !is_promql {
            steps += number;
            continue;
        }
        last_unit = unit_ms(unit).filter(|&unit| unit < last_unit || !is_promql)?;
        ms += number * last_unit as f64;
    }
    Some(Token::Duration(ms, steps))
}

fn string(rest: &str, quote: char) -> Lexed {
    let (mut bytes, mut tail) = (Vec::new(), &rest[1..]);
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
