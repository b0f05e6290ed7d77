//! Labels as numbers, in MetricsQL.

use std::cmp::Ordering;

/// The number that all of `text` spells, as Go reads a float. One that overflows is none.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let hexadecimal = unsigned.strip_prefix("0x");
    let is_digit = |c: char| c.is_digit(if hexadecimal.is_some() { 16 } else { 10 });
    let has_stray_underscore = unsigned.match_indices('_').any(|(at, _)| {
        !(unsigned[..at].ends_with(is_digit) || &unsigned[..at] == "0x")
            || !unsigned[at + 1..].starts_with(is_digit)
    });
    let magnitude = match hexadecimal {
        _ if has_stray_underscore || unsigned.starts_with(['+', '-']) => return None,
        Some(digits) => parse_hexadecimal(&digits.replace('_', ""))?,
        None => unsigned.replace('_', "").parse().ok()?,
    };
    let is_number = magnitude.is_finite() || unsigned.starts_with("inf");
    is_number.then_some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// What follows `0x` in `0x1.8p3`.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa =
        u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !digits.contains('+'))?;
    Some(mantissa as f64 * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2())
}

/// A piece of a label, for `sort_by_label_numeric`. A number comes before text.
#[derive(PartialEq, PartialOrd)]
enum Piece<'a> {
    Number(f64),
    /// No number stands where one might.
    Missing,
    Text(&'a str),
}

/// The number that `text` may start with, then all up to the next digit, and so on.
fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    let rounds = std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let sign = usize::from(text.starts_with(['+', '-']));
        let mut has_dot = false;
        let mut belongs =
            |byte: u8| byte.is_ascii_digit() || (byte == b'.' && !std::mem::replace(&mut has_dot, true));
        let len = sign + text[sign..].bytes().take_while(|&byte| belongs(byte)).count();
        let number = text[..len].parse().ok();
        let rest = if number.is_some() { &text[len..] } else { text };
        let words;
        (words, text) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        Some([number.map_or(Piece::Missing, Piece::Number), Piece::Text(words)])
    });
    rounds.flatten()
}

/// Compares two labels piece by piece, with the numbers in them by their value.
pub(crate) fn compare_numerically(a: &str, b: &str) -> Ordering {
    pieces(a).partial_cmp(pieces(b)).unwrap_or(Ordering::Equal)
}
