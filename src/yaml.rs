//! Reading YAML, within the parser's limits on depth, size and aliases.

use serde::de::DeserializeOwned;

/// Every document that is not empty, or what is wrong and where.
pub(crate) fn documents<T: DeserializeOwned>(yaml: &str) -> Result<Vec<T>, String> {
    serde_saphyr::from_multiple(yaml.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())
}
