//! The names of a plot's series, short enough to fit and still telling the series apart.

use crate::labels::{Labels, METRIC_NAME, format_selector};
use crate::printable::is_unprintable;

/// What fits the width of the chart.
const MOST_CHARS: usize = 120;

/// How much is kept on either side of an omission.
const CONTEXT_CHARS: usize = 24;

/// A name for each series, which is given with the text to put before its labels.
pub(super) fn names(series: &[(String, Labels<'_>)]) -> Vec<String> {
    let is_long = |names: &[String]| names.iter().any(|name| name.chars().count() > MOST_CHARS);
    let mut names: Vec<_> = series.iter().map(|(title, labels)| format!("{title}{labels}")).collect();
    if series.len() > 1 && is_long(&names) {
        names = without_shared_labels(series);
    }
    if series.len() > 1 && is_long(&names) {
        names = (0..names.len()).map(|nth| from_the_difference(&names, nth)).collect();
    }
    names.iter().map(|name| printable(name)).collect()
}

fn without_shared_labels(series: &[(String, Labels<'_>)]) -> Vec<String> {
    let is_shared = |name: &str, value: &str| series.iter().all(|(_, labels)| labels.get(name) == value);
    let shortened = series.iter().map(|(title, labels)| {
        let kept = labels.iter().filter(|&(name, value)| name == METRIC_NAME || !is_shared(name, value));
        let omission = if kept.clone().count() < labels.iter().count() { " …" } else { "" };
        format!("{title}{}{omission}", format_selector(kept.map(|(name, value)| (name, "=", value))))
    });
    shortened.collect()
}

/// The `nth` name. If it shares a long prefix with another name, the middle of that prefix is left out.
fn from_the_difference(names: &[String], nth: usize) -> String {
    let name = &names[nth];
    let others = names[..nth].iter().chain(&names[nth + 1..]);
    let shared =
        others.map(|other| name.chars().zip(other.chars()).take_while(|(a, b)| a == b).count()).max();
    match shared {
        Some(shared) if shared + CONTEXT_CHARS > MOST_CHARS => {
            let start = name.chars().take(CONTEXT_CHARS);
            let from_difference = name.chars().skip(shared - CONTEXT_CHARS);
            start.chain(['…']).chain(from_difference).collect()
        }
        _ => name.clone(),
    }
}

/// `text` without what XML forbids, and cut to the width of the chart. The back end escapes the rest.
pub(super) fn printable(text: &str) -> String {
    let allowed = |c: char| if is_unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    let cut = text.chars().nth(MOST_CHARS).map(|_| '…');
    text.chars().take(MOST_CHARS).map(allowed).chain(cut).collect()
}
