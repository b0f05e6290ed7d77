//! Lines that are JSON but for numbers such as `+Inf` and `NaN`, which VictoriaMetrics 1.79 exports, and
//! `1e999`, which it imports.
//!
//! `serde_json` refuses these numbers, and has no setting that allows them. So a line that it has refused is
//! parsed once more with quotes around them, since a value may always be a string:
//!
//! ```text
//! {"metric":{"a":"NaN"},"values":[1,+Inf]}   becomes   {"metric":{"a":"NaN"},"values":[1,"+Inf"]}
//! ```

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

/// The document on the first line of `text`, and the length of that line. `None` if quoting its bare numbers
/// does not make the line valid.
pub(super) fn parse_first_line<T: DeserializeOwned>(text: &str) -> Option<(T, usize)> {
    let line = text.lines().next()?;
    let document = serde_json::from_str(&quote_bare_numbers(line)?).ok()?;
    Some((document, line.len()))
}

fn quote_bare_numbers(line: &str) -> Option<Cow<'_, str>> {
    // Strings are matched too, and put back as they were, so that no number is found inside one.
    static STRING_OR_NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let string = r#""(?<string>(?:[^"\\]|\\.)*)""#;
        let number = r"(?<number>[+-]?(?:Inf(?:inity)?|1e999)|NaN)";
        Regex::new(&format!("{string}|{number}")).ok()
    });
    Some(STRING_OR_NUMBER.as_ref()?.replace_all(line, r#""${string}${number}""#))
}
