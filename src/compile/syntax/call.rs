//! Calls of functions and aggregations, whose names are looked up in their tables.

use windrow_kernels::{Dialect, Function};

use super::parser::Parser;
use super::token::Token;
use super::tree::{Callee, Expression, Id};
use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{Aggregation, Argument, Transform};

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
        let digits = Some(&self.query.0[self.here()]).filter(|_| matches!(self.peek(), Token::Number(_)));
        let limit =
            digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| self.unexpected("a whole number"))?;
        self.advance();
        Ok(limit)
    }

    pub(super) fn call(&mut self, written: &str) -> Result<Expression> {
        let lowercase = written.to_ascii_lowercase();
        let ignores_case = !self.is_promql() || matches!(&*lowercase, "start" | "end" | "step" | "range");
        let name = if ignores_case { &lowercase } else { written };
        let callee = callees(self.dialect)
            .find(|known| known.name() == name)
            .ok_or_else(|| self.unknown_function(name))?;
        self.advance();
        let matchers_at = match callee {
            Callee::Transform(transform) => {
                transform.row().arguments.iter().position(|&one| one == Argument::Matchers)
            }
            Callee::Rollup(_) => None,
        };
        Ok(Expression::Call { callee, arguments: self.arguments(matchers_at)? })
    }

    /// The one with the number `matchers_at` is label matchers, and no expression.
    fn arguments(&mut self, matchers_at: Option<usize>) -> Result<Vec<Id>> {
        self.expect("(")?;
        let mut numbers = 0..;
        self.list(")", |parser| {
            let argument =
                if numbers.next() == matchers_at { parser.matchers()? } else { parser.expression(0)? };
            let is_trailing = parser.is_promql() && parser.is_ahead(0, ",") && parser.is_ahead(1, ")");
            if is_trailing { Err(parser.unexpected("`)`")) } else { Ok(argument) }
        })
    }

    fn unknown_function(&self, name: &str) -> Error {
        let (this, other) =
            if self.is_promql() { ("PromQL", Dialect::MetricsQl) } else { ("MetricsQL", Dialect::PromQl) };
        let aggregations =
            Aggregation::ALL.iter().filter(|function| function.row().dialects.contains(self.dialect));
        let known =
            callees(self.dialect).map(Callee::name).chain(aggregations.map(|function| function.name()));
        let message = if callees(other).any(|known| known.name() == name)
            || Aggregation::from_name(name).is_some()
            || (self.is_promql() && matches!(name, "alias" | "range_median" | "ru" | "ttf"))
        {
            format!("{name} is not supported in {this}, but it is in the {} dialect", other.name())
        } else {
            let hint =
                crate::spelling::nearest(name, known).first().map(|near| format!("; did you mean {near}?"));
            format!(
                "unknown function {}{}",
                name.chars().take(80).collect::<String>(),
                hint.unwrap_or_default()
            )
        };
        self.query.error(&self.here(), message)
    }
}
