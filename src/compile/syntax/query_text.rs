//! Errors that point at a place in a query.

use crate::error::{Error, Result, SyntaxError, TextSpan};

#[derive(Clone, Copy)]
pub(crate) struct QueryText<'a> {
    pub(crate) text: &'a str,
}

impl QueryText<'_> {
    pub(crate) fn error(self, span: &TextSpan, message: impl Into<String>) -> Error {
        SyntaxError::at(self.text, span.clone(), message)
    }

    /// Gives a refusal the place of the text that caused it.
    pub(crate) fn locate<T>(self, span: &TextSpan, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Plan { reason, .. } => self.error(span, reason),
            Error::Limit { .. } | Error::Syntax(_) => error,
            _ => self.error(span, error.to_string()),
        })
    }
}
