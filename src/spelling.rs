//! Suggestions for names that were probably mistyped.

const MOST_SUGGESTIONS: usize = 3;

/// Only this much of a name is compared, which bounds the cost of an edit distance.
const MOST_COMPARED_CHARS: usize = 200;

/// A name is close if it needs no more than one edit for this many of its bytes. One edit is always close.
const BYTES_PER_EDIT: usize = 3;

/// A name of this many bytes is also close to any name that contains it.
const LEAST_SUBSTRING_BYTES: usize = 3;

/// A few of the `known` names that are close to `name`, closest first.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name: String = name.chars().take(MOST_COMPARED_CHARS).flat_map(char::to_lowercase).collect();
    let most_edits = (name.len() / BYTES_PER_EDIT).max(1);
    let mut close = Vec::new();
    for candidate in known {
        let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
        if distance <= most_edits || (name.len() >= LEAST_SUBSTRING_BYTES && candidate.contains(&name)) {
            close.push((distance, candidate));
        }
    }
    close.sort_unstable();
    close.dedup();
    close.into_iter().take(MOST_SUGGESTIONS).map(|(_, candidate)| candidate).collect()
}
