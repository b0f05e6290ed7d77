//! Calls of functions and aggregations, whose names are looked up in their tables.

use windrow_kernels::{Dialect, Function};

use super::operator::{Precedence, is_group_modifier, misplaced_group_modifier};
use super::parser::Parser;
use super::token::Token;
use super::tree::{Callee, Expression, ExpressionId};
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregation, Argument, Transform};

/// The names of the templates that MetricsQL has built in.
const BUILT_IN_TEMPLATES: [&str; 4] = ["alias", "range_median", "ru", "ttf"];

/// How much of an unknown name an error repeats.
const MAX_QUOTED_CHARS: usize = 80;

/// The functions that a query in `dialect` can call. PromQL's `timestamp` and `start_timestamp` are in both
/// tables, and the transform comes first.
fn callees(dialect: Dialect) -> impl Iterator<Item = Callee> {
    let transforms = Transform::all().filter(move |transform| transform.row().dialects.contains(dialect));
    let rollups =
        dialect.functions().iter().filter(|signature| signature.function() != Function::InstantSelector);
    transforms.map(Callee::Transform).chain(rollups.map(Callee::Rollup))
}

impl Parser<'_> {
    pub(super) fn aggregation_named(&self, word: &str) -> Option<Aggregation> {
        Aggregation::from_name(&word.to_ascii_lowercase())
            .filter(|function| function.row().dialects.contains(self.dialect))
    }

    pub(super) fn aggregate(&mut self, function: Aggregation) -> Result<Expression> {
        self.advance();
        let mut grouping = self.grouping(["by", "without"])?;
        let arguments = self.arguments(None)?;
        if grouping.is_none() {
            grouping = self.grouping(["by", "without"])?;
        }
        let limit = self.limit()?;
        Ok(Expression::Aggregate {
            function,
            grouping: grouping.unwrap_or(Grouping::all()),
            arguments,
            limit,
        })
    }

    /// MetricsQL's `limit n`, or 0 if that does not come next.
    pub(super) fn limit(&mut self) -> Result<usize> {
        if self.is_promql() || !self.eat("limit") {
            return Ok(0);
        }
        let (Token::Number(_), Ok(limit)) = (self.peek(), self.query.text[self.here()].parse()) else {
            return Err(self.unexpected("a whole number"));
        };
        self.advance();
        Ok(limit)
    }

    pub(super) fn call(&mut self, written: &str) -> Result<Expression> {
        let lowercase = written.to_ascii_lowercase();
        let ignores_case = !self.is_promql() || matches!(&*lowercase, "start" | "end" | "step" | "range");
        let name = if ignores_case { &lowercase } else { written };
        let callee = callees(self.dialect)
            .find(|known| known.name() == name)
            .ok_or_else(|| self.unknown_function(written, name))?;
        self.advance();
        let matchers_at = match callee {
            Callee::Transform(transform) => {
                transform.row().arguments.iter().position(|&argument| argument == Argument::Matchers)
            }
            Callee::Rollup(_) => None,
        };
        Ok(Expression::Call { callee, arguments: self.arguments(matchers_at)? })
    }

    /// The arguments of a call. The argument at the position `matchers_at` is label matchers, and no
    /// expression.
    fn arguments(&mut self, matchers_at: Option<usize>) -> Result<Vec<ExpressionId>> {
        self.expect("(")?;
        let mut position = 0;
        self.list(")", |parser| {
            let argument = if matchers_at == Some(position) {
                parser.matchers()?
            } else {
                parser.expression(Precedence::Lowest)?
            };
            position += 1;
            let has_trailing_comma = parser.is_promql() && parser.is_ahead(0, ",") && parser.is_ahead(1, ")");
            if has_trailing_comma { Err(parser.unexpected("`)`")) } else { Ok(argument) }
        })
    }

    /// The error for a function that is `written` so, and was looked up as `name`.
    fn unknown_function(&self, written: &str, name: &str) -> Error {
        let (this, other) =
            if self.is_promql() { ("PromQL", Dialect::MetricsQl) } else { ("MetricsQL", Dialect::PromQl) };
        let is_in_other_dialect = callees(other).any(|known| known.name() == name)
            || Aggregation::from_name(name).is_some()
            || (self.is_promql() && BUILT_IN_TEMPLATES.contains(&name));
        let message = if is_in_other_dialect {
            format!("{name} is not supported in {this}, but it is in the {} dialect", other.name())
        } else if is_group_modifier(name) {
            misplaced_group_modifier(written)
        } else {
            format!("unknown function {written:.MAX_QUOTED_CHARS$}{}", self.spelling_hint(name))
        };
        self.query.error(&self.here(), message)
    }

    /// The end of the message about an unknown function. It is empty if no known name is near.
    fn spelling_hint(&self, name: &str) -> String {
        if self.templates.named(name).is_some() {
            return format!(
                "; did you mean {name:.MAX_QUOTED_CHARS$}? The name of a template is case-sensitive"
            );
        }
        let aggregations =
            Aggregation::ALL.iter().filter(|function| function.row().dialects.contains(self.dialect));
        let known =
            callees(self.dialect).map(Callee::name).chain(aggregations.map(|function| function.name()));
        match crate::spelling::nearest(name, known).first() {
            Some(near) => format!("; did you mean {near}?"),
            None => String::new(),
        }
    }
}
