//! Rewriting a pattern from Go's syntax, RE2, to that of the `regex` crate, where the two differ.

/// The same pattern for the `regex` crate. What RE2 refuses is passed on, for that crate to refuse.
pub(super) fn translate(re2: &str) -> String {
    let mut out = String::new();
    let mut rest = re2;
    while let Some(token) = take_token(&mut rest) {
        match token {
            r"\b" | r"\B" => out.extend(["(?-u:", token, ")"]),
            "[" => translate_class(&mut rest, &mut out),
            // A brace that starts no repetition is itself.
            "{" if !starts_with_bounds(rest) => out.push_str(r"\{"),
            r"\Q" => {
                let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                out.push_str(&regex::escape(literal));
                rest = after;
            }
            _ => out.push_str(translate_escape(token)),
        }
    }
    out
}

/// Rewrites a class from after its `[`.
///
/// In RE2 a class is a list of characters and ranges, with no nesting and no set operations. So every
/// character is escaped, and only the hyphen of a range stays bare: `[--/]` becomes `[\--/]`.
fn translate_class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        *rest = after;
        out.push('^');
    }
    // A bracket in the first place does not close the class.
    let mut is_first = true;
    while is_first || !rest.starts_with(']') {
        is_first = false;
        if let Some(name) = take_named_class(rest) {
            out.push_str(name);
            continue;
        }
        let Some(low) = take_token(rest) else { return };
        push_member(low, out);
        let is_class =
            low.starts_with('\\') && low[1..].starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']);
        if !is_class
            && let Some(mut after) = rest.strip_prefix('-')
            && !after.starts_with(']')
            && let Some(high) = take_token(&mut after)
        {
            out.push('-');
            push_member(high, out);
            *rest = after;
        }
    }
    *rest = &rest[1..];
    out.push(']');
}

fn push_member(token: &str, out: &mut String) {
    if token.starts_with('\\') {
        out.push_str(translate_escape(token));
    } else {
        out.push_str(&regex::escape(token));
    }
}

fn translate_escape(token: &str) -> &str {
    match token {
        // RE2's shorthand classes are ASCII.
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        r"\s" => r"[\t\n\f\r ]",
        r"\S" => r"[^\t\n\f\r ]",
        r"\<" | r"\>" => &token[1..],
        _ => token,
    }
}

/// Takes one character, or one escape with all that belongs to it.
fn take_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let octal_digits = rest.bytes().skip(1).take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    let chars = match rest.as_bytes() {
        [] => return None,
        [b'\\', b'p' | b'P' | b'x', b'{', ..] => rest.chars().position(|c| c == '}').map_or(2, |at| at + 1),
        [b'\\', b'x', ..] => 4,
        [b'\\', b'p' | b'P', ..] => 3,
        [b'\\', ..] => 1 + octal_digits.max(1),
        _ => 1,
    };
    let len = rest.char_indices().nth(chars).map_or(rest.len(), |(at, _)| at);
    let (token, after) = rest.split_at(len);
    *rest = after;
    Some(token)
}

/// Takes a class such as `[:alpha:]`.
fn take_named_class<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let name = rest.strip_prefix("[:")?;
    let after = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^').strip_prefix(":]")?;
    let class = &rest[..rest.len() - after.len()];
    *rest = after;
    Some(class)
}

/// Whether `text` goes on as `{2}` or `{2,5}` does after its first brace.
fn starts_with_bounds(text: &str) -> bool {
    let after_bounds = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    text.starts_with(|c: char| c.is_ascii_digit()) && after_bounds.starts_with('}')
}
