//! The tokens that start with a digit: numbers and durations.

use super::token::{LexError, Lexed, Token, take_while};
use crate::labels::has_stray_underscore;
use crate::time::unit_ms;

/// Reads the number or duration that `rest` starts with.
pub(super) fn numeral(rest: &str, is_promql: bool) -> Lexed<'static> {
    let word = numeral_text(rest, is_promql);
    if !has_stray_underscore(word) {
        let digits = word.replace('_', "");
        if let Some(value) = number(&digits, is_promql) {
            return Ok((Token::Number(value), word.len()));
        }
        if !is_promql && let Some(value) = scaled(&digits) {
            return Ok((Token::Scaled(value), word.len()));
        }
    }
    match duration(word, is_promql) {
        Some(token) => Ok((token, word.len())),
        None => Err(LexError::new("this is neither a number nor a duration", word.len())),
    }
}

/// The start of `rest` that is one numeral, valid or not.
fn numeral_text(rest: &str, is_promql: bool) -> &str {
    let belongs = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
    let mut word = take_while(rest, belongs);
    if word.starts_with("0x") || word.starts_with("0X") {
        return word;
    }
    if word.ends_with(['e', 'E'])
        && let Some(after_sign) = rest[word.len()..].strip_prefix(['+', '-'])
    {
        let exponent = take_while(after_sign, belongs);
        word = &rest[..word.len() + 1 + exponent.len()];
    }
    // To MetricsQL, `1m-50s` is one duration.
    let is_duration = |part: &str| !part.is_empty() && duration(part, false).is_some();
    while !is_promql && let Some(after_minus) = rest[word.len()..].strip_prefix('-') {
        let last_part = word.rsplit('-').next().unwrap_or(word);
        let next_part = take_while(after_minus, belongs);
        if !is_duration(last_part) || !is_duration(next_part) {
            break;
        }
        word = &rest[..word.len() + 1 + next_part.len()];
    }
    word
}

/// Like Go, both engines read a whole number with a leading zero as octal. PromQL falls back to decimal.
fn number(digits: &str, is_promql: bool) -> Option<f64> {
    let whole = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().map(|whole| whole as f64);
    match digits.to_ascii_lowercase().split_at_checked(2) {
        Some(("0x", digits)) => whole(digits, 16),
        Some(("0o", digits)) if !is_promql => whole(digits, 8),
        Some(("0b", digits)) if !is_promql => whole(digits, 2),
        _ if digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            let octal = whole(digits, 8);
            if octal.is_none() && is_promql { digits.parse().ok() } else { octal }
        }
        _ => digits.parse().ok(),
    }
}

/// MetricsQL's `3K` and `1.5MiB`. Only a lone `m` has a case, since it means minutes.
fn scaled(word: &str) -> Option<f64> {
    let digits = take_while(word, |c| c.is_ascii_digit() || c == '.');
    let suffix = &word[digits.len()..];
    if suffix == "m" {
        return None;
    }
    let suffix = suffix.to_ascii_lowercase();
    let (letter, base) = match suffix.split_at_checked(1)? {
        (letter, "" | "b") => (letter, 1_000_f64),
        (letter, "i" | "ib") => (letter, 1_024.0),
        _ => return None,
    };
    let power = 1 + "kmgt".find(letter)? as i32;
    Some(digits.parse::<f64>().ok()? * base.powi(power))
}

/// PromQL wants whole numbers of ever smaller units. MetricsQL takes any, and steps, and
/// subtracts all that follows a minus.
fn duration(mut rest: &str, is_promql: bool) -> Option<Token<'static>> {
    let mut ms = 0.0;
    let mut steps = 0.0;
    let mut previous_unit_ms = i64::MAX;
    let mut sign = 1.0;
    while !rest.is_empty() {
        if !is_promql && let Some(after) = rest.strip_prefix('-') {
            rest = after;
            sign = -1.0;
        }
        let number = take_while(rest, |c| c.is_ascii_digit() || (c == '.' && !is_promql));
        let unit = take_while(&rest[number.len()..], |c| c.is_ascii_alphabetic());
        rest = &rest[number.len() + unit.len()..];
        let number = sign * number.parse::<f64>().ok()?;
        let unit = if is_promql || unit == "M" { unit.to_owned() } else { unit.to_ascii_lowercase() };
        if unit == "i" && !is_promql {
            steps += number;
            continue;
        }
        let unit_ms = unit_ms(&unit)?;
        if is_promql && unit_ms >= previous_unit_ms {
            return None;
        }
        previous_unit_ms = unit_ms;
        ms += number * unit_ms as f64;
    }
    Some(Token::Duration { ms, steps })
}
