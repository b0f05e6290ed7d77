//! Numbers as the engines write them in labels and replies.

/// The shortest decimal that reads back exactly, never with an exponent; or `NaN`, `+Inf`, `-Inf`.
pub fn format_plain(value: f64) -> String {
    match value {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ => value.to_string(),
    }
}

/// Like [`format_plain`], but with an exponent below 1e-4 and from 1e6 on, as Go's `%g` has it.
pub fn format_compact(value: f64) -> String {
    if !value.is_finite() || value == 0.0 || (1e-4..1e6).contains(&value.abs()) {
        return format_plain(value);
    }
    go_exponent(&format!("{value:e}"))
}

/// Gives the exponent a sign and at least two digits.
pub(crate) fn go_exponent(scientific: &str) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}
