//! Graphite's patterns for metric names, which MetricsQL takes as `{__graphite__="app.*.{user,system}"}`.

/// The label that such a pattern is written for.
pub(super) const GRAPHITE_LABEL: &str = "__graphite__";

/// The regular expression that matches the same names.
pub(super) fn to_regex(pattern: &str) -> String {
    // A bracket that is never closed stands for itself.
    let last_brace = pattern.rfind('}').unwrap_or(0);
    let last_bracket = pattern.rfind(']').unwrap_or(0);
    let mut regex = String::new();
    let mut in_choice = false;
    let mut in_class = false;
    for (position, character) in pattern.char_indices() {
        match character {
            _ if in_class => {
                regex.push(character);
                in_class = character != ']';
            }
            '[' if position < last_bracket => {
                regex.push('[');
                in_class = true;
            }
            '{' if !in_choice && position < last_brace => {
                regex += "(?:";
                in_choice = true;
            }
            '}' if in_choice => {
                regex.push(')');
                in_choice = false;
            }
            ',' if in_choice => regex.push('|'),
            '*' => regex += "[^.]*",
            _ => regex += &regex::escape(character.encode_utf8(&mut [0; 4])),
        }
    }
    regex
}
