//! The escapes of Go's strings, which queries and Prometheus's dumps both use.

use std::ops::Range;

/// Reads the escape that follows a backslash into `bytes`, and returns its length. `None` if Go has no such
/// escape.
pub(crate) fn read_go_escape(tail: &str, bytes: &mut Vec<u8>) -> Option<usize> {
    let code = |digits: Range<usize>, radix| {
        u32::from_str_radix(tail.get(digits).filter(|digits| !digits.starts_with('+'))?, radix).ok()
    };
    let (byte, len) = match *tail.as_bytes().first()? {
        quoted @ (b'\\' | b'"' | b'\'') => (quoted, 1),
        b'0'..=b'7' => (code(0..3, 8)?.try_into().ok()?, 3),
        b'x' => (code(1..3, 16)? as u8, 3),
        letter @ (b'u' | b'U') => {
            let len = if letter == b'u' { 5 } else { 9 };
            bytes.extend(char::from_u32(code(1..len, 16)?)?.to_string().bytes());
            return Some(len);
        }
        letter => (7 + b"abtnvfr".iter().position(|&known| known == letter)? as u8, 1),
    };
    bytes.push(byte);
    Some(len)
}
