//! The tokens that start with a digit: numbers and durations.

use super::token::{Lexed, Token, prefix};
use crate::time::unit_ms;

/// Reads the number or duration that `rest` starts with.
pub(super) fn numeral(rest: &str, is_promql: bool) -> Lexed {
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
    let token = number(&digits, is_promql)
        .map(Token::Number)
        .or_else(|| scaled(&digits).filter(|_| !is_promql).map(Token::Scaled))
        .or_else(|| duration(word, is_promql));
    token
        .map(|token| (token, word.len()))
        .ok_or_else(|| ("this is neither a number nor a duration".to_owned(), word.len()))
}

/// Like Go, both engines read a whole number with a leading zero as octal. PromQL falls back to decimal.
fn number(digits: &str, is_promql: bool) -> Option<f64> {
    let whole = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().map(|whole| whole as f64);
    match digits.to_ascii_lowercase().split_at_checked(2) {
        Some(("0x", digits)) => whole(digits, 16),
        Some(("0o", digits)) if !is_promql => whole(digits, 8),
        Some(("0b", digits)) if !is_promql => whole(digits, 2),
        _ if digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            whole(digits, 8).or_else(|| digits.parse().ok().filter(|_| is_promql))
        }
        _ => digits.parse().ok(),
    }
}

/// MetricsQL's `3K` and `1.5MiB`. Only a lone `m` has a case, since it means minutes.
fn scaled(word: &str) -> Option<f64> {
    let digits = prefix(word, |c| c.is_ascii_digit() || c == '.');
    let suffix = Some(&word[digits.len()..]).filter(|&suffix| suffix != "m")?.to_ascii_lowercase();
    let (letter, base) = match suffix.split_at_checked(1)? {
        (letter, "" | "b") => (letter, 1_000_f64),
        (letter, "i" | "ib") => (letter, 1_024.0),
        _ => return None,
    };
    Some(digits.parse::<f64>().ok()? * base.powi(1 + "kmgt".find(letter)? as i32))
}

/// PromQL wants whole numbers of ever smaller units. MetricsQL takes any, and steps, and
/// subtracts all that follows a minus.
fn duration(mut rest: &str, is_promql: bool) -> Option<Token<'static>> {
    let mut ms = 0.0;
    let mut steps = 0.0;
    let mut last_unit = i64::MAX;
    let mut sign = 1.0;
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('-').filter(|_| !is_promql) {
            (rest, sign) = (after, -1.0);
        }
        let number = prefix(rest, |c| c.is_ascii_digit() || (c == '.' && !is_promql));
        let unit = prefix(&rest[number.len()..], |c| c.is_ascii_alphabetic());
        rest = &rest[number.len() + unit.len()..];
        let number = sign * number.parse::<f64>().ok()?;
        let unit = if is_promql || unit == "M" { unit.to_owned() } else { unit.to_ascii_lowercase() };
        if unit == "i" && !is_promql {
            steps += number;
            continue;
        }
        last_unit = unit_ms(&unit).filter(|&unit| unit < last_unit || !is_promql)?;
        ms += number * last_unit as f64;
    }
    Some(Token::Duration(ms, steps))
}
