//! Labels as numbers, in MetricsQL.

use std::cmp::Ordering;

/// The number that all of `text` spells, as Go reads a float. `None` if it overflows.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    if unsigned.starts_with(['+', '-']) || has_stray_underscore(&unsigned) {
        return None;
    }
    let magnitude = match unsigned.strip_prefix("0x") {
        Some(digits) => parse_hexadecimal(&digits.replace('_', ""))?,
        None => unsigned.replace('_', "").parse().ok()?,
    };
    if !magnitude.is_finite() && !unsigned.starts_with("inf") {
        return None;
    }
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// Whether an unsigned `number` breaks Go's rule for underscores: each stands between two digits, or
/// between a prefix such as `0x` and a digit.
pub(crate) fn has_stray_underscore(number: &str) -> bool {
    let is_hexadecimal = number.starts_with("0x") || number.starts_with("0X");
    let is_digit = |c: char| c.is_digit(if is_hexadecimal { 16 } else { 10 });
    number.match_indices('_').any(|(position, _)| {
        let before = &number[..position];
        let after = &number[position + 1..];
        let follows_prefix = matches!(before, "0x" | "0X" | "0o" | "0O" | "0b" | "0B");
        let is_in_place = (follows_prefix || before.ends_with(is_digit)) && after.starts_with(is_digit);
        !is_in_place
    })
}

/// What follows `0x` in `0x1.8p3`.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    const BITS_PER_DIGIT: f64 = 4.0;
    let (digits, exponent) = text.split_once('p')?;
    if digits.contains('+') {
        return None;
    }
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - BITS_PER_DIGIT * fraction.len() as f64;
    Some(mantissa as f64 * exponent.exp2())
}

/// A part of a label, for `sort_by_label_numeric`. A number comes before text.
#[derive(PartialEq, PartialOrd)]
enum SortPart<'a> {
    Number(f64),
    /// No number stands where one might.
    Missing,
    Text(&'a str),
}

/// The number that `text` may start with, then all up to the next digit, and so on.
fn sort_parts(mut text: &str) -> impl Iterator<Item = SortPart<'_>> {
    let pairs = std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let len = decimal_len(text);
        let (number, rest) = match text[..len].parse() {
            Ok(number) => (SortPart::Number(number), &text[len..]),
            Err(_) => (SortPart::Missing, text),
        };
        let next_digit = rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len());
        text = &rest[next_digit..];
        Some([number, SortPart::Text(&rest[..next_digit])])
    });
    pairs.flatten()
}

/// The length of the sign, the digits and the one dot that `text` may start with.
fn decimal_len(text: &str) -> usize {
    let is_digit = |c: char| c.is_ascii_digit();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut rest = unsigned.trim_start_matches(is_digit);
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = fraction.trim_start_matches(is_digit);
    }
    text.len() - rest.len()
}

/// Compares two labels part by part, with the numbers in them by their value.
pub(crate) fn compare_numerically(a: &str, b: &str) -> Ordering {
    sort_parts(a).partial_cmp(sort_parts(b)).unwrap_or(Ordering::Equal)
}
