//! Keeping a spreadsheet from running a label in a CSV file as a formula.

use std::borrow::Cow;

/// Text that only looks guarded is guarded again, so that reading can undo exactly one guard.
fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    let is_formula = bare.starts_with(['\t', '\r', '\n'])
        || bare.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    is_formula && bare.parse::<f64>().is_err()
}

/// `text`, behind an apostrophe if it could be a formula.
pub(super) fn guarded(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`guarded`].
pub(super) fn unguarded(cell: &str) -> &str {
    match cell.strip_prefix('\'') {
        Some(text) if needs_guard(text) => text,
        _ => cell,
    }
}
