//! Showing users' text so that it cannot steer a terminal, or pass for other text.

/// Whether a character is a control, ends a line, or changes the direction of the text around it.
pub(crate) fn is_unprintable(c: char) -> bool {
    let is_direction_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}');
    c.is_control() || is_direction_mark || matches!(c, '\u{2028}'..='\u{202e}')
}

/// A path that is safe on a terminal.
#[cfg(feature = "io")]
pub(crate) fn name_of(path: &std::path::Path) -> String {
    path.display().to_string().replace(is_unprintable, "\u{fffd}")
}
