//! A series as text formats write it: `up{job="api"}`, or `{__name__="up", job="api"}`.

use super::METRIC_NAME;
use super::escapes::read_go_escape;

/// What a backslash means in a label's value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escapes {
    /// Only `\\`, `\"` and `\n` are escapes. Any other backslash is itself, as in `C:\temp`.
    Exposition,
    /// Prometheus's tools and Grafana print values as Go does, with `\t`, `\u00a0` and the like.
    Go,
}

/// Why a text is no label set. The strings in it are slices of the text.
pub(crate) enum Malformed<'a> {
    /// What stands before the braces has a character that no metric's name has.
    MetricName(&'a str),
    /// The `rest` of the text does not start with what is `expected` there.
    Unexpected { expected: &'static str, rest: &'a str },
    /// A string has no closing quote.
    OpenString,
    /// The escapes in a string give bytes that are not UTF-8.
    NotUtf8,
}

/// Whether `c` may be part of a name that has no quotes.
///
/// Dumps print every name bare, also one with the dots, hyphens and slashes that OpenTelemetry allows.
pub(crate) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | ':' | '.' | '-' | '/')
}

/// The names and values in `text`, or what is wrong with it.
pub(crate) fn parse(text: &str, escapes: Escapes) -> Result<Vec<(String, String)>, Malformed<'_>> {
    let (name, braces) = text.split_at(text.find('{').unwrap_or(text.len()));
    let name = name.trim_end();
    if !name.chars().all(is_name_char) {
        return Err(Malformed::MetricName(name));
    }
    let mut labels = Vec::new();
    if !name.is_empty() {
        labels.push((METRIC_NAME.to_owned(), name.to_owned()));
    }
    let mut parser = LabelSetParser { rest: braces, escapes };
    if parser.eat('{') {
        while !parser.eat('}') {
            labels.push(parser.label()?);
            if !parser.eat(',') && !parser.rest.starts_with('}') {
                return Err(parser.unexpected("`,` or `}`"));
            }
        }
    }
    if parser.rest.trim().is_empty() { Ok(labels) } else { Err(parser.unexpected("only labels")) }
}

struct LabelSetParser<'a> {
    rest: &'a str,
    escapes: Escapes,
}

impl<'a> LabelSetParser<'a> {
    /// Passes over blanks, and then over `symbol` if that comes next.
    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        let after = self.rest.strip_prefix(symbol);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn unexpected(&self, expected: &'static str) -> Malformed<'a> {
        Malformed::Unexpected { expected, rest: self.rest }
    }

    /// Reads `name="value"`, `"name"="value"`, or a quoted metric name alone.
    fn label(&mut self) -> Result<(String, String), Malformed<'a>> {
        let name = match self.string()? {
            Some(name) if !self.rest.trim_start().starts_with('=') => {
                return Ok((METRIC_NAME.to_owned(), name));
            }
            Some(name) => name,
            None => {
                let len = self.rest.find(|c| !is_name_char(c)).unwrap_or(self.rest.len());
                let (name, after) = self.rest.split_at(len);
                self.rest = after;
                name.to_owned()
            }
        };
        if name.is_empty() {
            return Err(self.unexpected("a label's name"));
        }
        if !self.eat('=') {
            return Err(self.unexpected("`=`"));
        }
        let value = self.string()?.ok_or_else(|| self.unexpected("a value in quotes"))?;
        Ok((name, value))
    }

    /// Reads a string, if one comes next.
    fn string(&mut self) -> Result<Option<String>, Malformed<'a>> {
        let Some(quote) = ['"', '\'', '`'].into_iter().find(|&quote| self.eat(quote)) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        loop {
            let end =
                self.rest.find(|c| c == quote || c == '\\' && quote != '`').ok_or(Malformed::OpenString)?;
            bytes.extend(&self.rest.as_bytes()[..end]);
            let is_closed = self.rest[end..].starts_with(quote);
            self.rest = &self.rest[end + 1..];
            if is_closed {
                return String::from_utf8(bytes).map(Some).map_err(|_| Malformed::NotUtf8);
            }
            let may_be_escape = self.escapes == Escapes::Go || self.rest.starts_with(['\\', 'n', quote]);
            if may_be_escape && let Some(len) = read_go_escape(self.rest, &mut bytes) {
                self.rest = &self.rest[len..];
            } else {
                bytes.push(b'\\');
            }
        }
    }
}
