//! Suggestions for names that were probably mistyped.

/// Up to three of the `known` names that are close to `name`, closest first.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let name: String = name.chars().take(200).flat_map(char::to_lowercase).collect();
    let scored = known
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate));
    let is_close = |&(distance, candidate): &(usize, &str)| {
        3 * distance <= name.len().max(3) || (name.len() > 2 && candidate.contains(&name))
    };
    let mut close: Vec<_> = scored.filter(is_close).collect();
    close.sort_unstable();
    close.dedup();
    close.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}
