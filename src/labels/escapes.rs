//! The escapes of Go's strings, which queries and Prometheus's dumps both use.

/// Reads the escape that follows a backslash into `bytes`, and returns its length. `None` if Go has no such
/// escape.
pub(crate) fn read_go_escape(tail: &str, bytes: &mut Vec<u8>) -> Option<usize> {
    match *tail.as_bytes().first()? {
        b'0'..=b'7' => {
            bytes.push(u8::try_from(parse_digits(tail.get(..3)?, 8)?).ok()?);
            Some(3)
        }
        b'x' => {
            bytes.push(parse_digits(tail.get(1..3)?, 16)? as u8);
            Some(3)
        }
        letter @ (b'u' | b'U') => {
            let len = if letter == b'u' { 5 } else { 9 };
            let character = char::from_u32(parse_digits(tail.get(1..len)?, 16)?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
            Some(len)
        }
        letter => {
            bytes.push(escaped_byte(letter)?);
            Some(1)
        }
    }
}

/// What a backslash and one more character stand for.
fn escaped_byte(character: u8) -> Option<u8> {
    match character {
        b'\\' | b'"' | b'\'' => Some(character),
        b'a' => Some(0x07),
        b'b' => Some(0x08),
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        b'v' => Some(0x0b),
        b'f' => Some(0x0c),
        b'r' => Some(b'\r'),
        _ => None,
    }
}

/// Unlike `from_str_radix`, it takes no sign.
fn parse_digits(digits: &str, radix: u32) -> Option<u32> {
    if digits.starts_with('+') { None } else { u32::from_str_radix(digits, radix).ok() }
}
