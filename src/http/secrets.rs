//! Keeping credentials out of what a server's reply makes us print.

use crate::printable::is_unprintable;

const SHOWN_CHARS: usize = 300;

/// A shorter secret is struck only as a whole word, since it may be part of any word.
const LONG_SECRET_BYTES: usize = 6;

/// The start of `text` on one line, with an ellipsis for each of `secrets`.
pub(super) fn without_secrets(text: &str, secrets: &[String]) -> String {
    let mut secrets: Vec<_> = secrets.iter().filter(|secret| !secret.is_empty()).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = secrets.into_iter().fold(text.to_owned(), |text, secret| strike(&text, secret));
    text.trim().chars().take(SHOWN_CHARS).map(|c| if is_unprintable(c) { ' ' } else { c }).collect()
}

fn strike(text: &str, secret: &str) -> String {
    if secret.len() >= LONG_SECRET_BYTES || !secret.chars().all(char::is_alphanumeric) {
        return text.replace(secret, "…");
    }
    let words = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let struck = words.map(|word| match word.strip_prefix(secret) {
        Some(rest) if !rest.starts_with(char::is_alphanumeric) => format!("…{rest}"),
        _ => word.to_owned(),
    });
    struck.collect()
}
