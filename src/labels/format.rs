//! Writing labels and matchers as PromQL does.

use super::names::METRIC_NAME;
use crate::printable::is_unprintable;

/// Writes `(label, operator, value)` terms as a selector. Control characters are escaped, so the
/// text is safe on a terminal.
pub(crate) fn format_selector<'a>(terms: impl Iterator<Item = (&'a str, &'a str, &'a str)>) -> String {
    let mut name = "";
    let mut rest = Vec::new();
    for (label, operator, value) in terms {
        let names_metric = label == METRIC_NAME && operator == "=";
        if name.is_empty() && names_metric && is_identifier(&value.replace(':', "_")) {
            name = value;
        } else {
            rest.push(format_term(label, operator, value));
        }
    }
    if rest.is_empty() && !name.is_empty() {
        name.to_owned()
    } else {
        format!("{name}{{{}}}", rest.join(", "))
    }
}

pub(super) fn format_term(label: &str, operator: &str, value: &str) -> String {
    let label = if is_identifier(label) { label.to_owned() } else { quoted(label) };
    format!("{label}{operator}{}", quoted(value))
}

/// A PromQL string, which has Go's escapes.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
