//! vmalert's `%{NAME}`, which it replaces anywhere in a file before it reads the YAML.

use std::collections::BTreeMap;

/// `text` with the value of each variable in its place. A value is not searched for more.
pub(super) fn expand(text: &str, variables: &BTreeMap<String, String>) -> Result<String, String> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut parts = text.split("%{");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_at(part.find(|c| !is_in_name(c)).unwrap_or(part.len()));
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        match rest.strip_prefix('}') {
            Some(rest) if is_name => {
                let unset = || format!("it uses the environment variable {name}, which is not set");
                expanded.extend([variables.get(name).ok_or_else(unset)?, rest]);
            }
            _ => expanded.extend(["%{", part]),
        }
    }
    Ok(expanded)
}
