//! Selectors, and the brackets and modifiers that follow an expression.

use windrow_kernels::Modifier;

use super::lexer::Token;
use super::parser::Parser;
use super::tree::{Brackets, Expression, Filter, Id, Postfix};
use crate::error::Result;
use crate::labels::{METRIC_NAME, MatchOperator};

impl Parser<'_> {
    pub(super) fn selector(&mut self) -> Result<Expression> {
        let start = self.here();
        let mut filters = Vec::new();
        if let Token::Word(name) = *self.peek() {
            filters.push(self.metric_filter(name.to_owned()));
            self.advance();
        }
        if self.eat("{") {
            let listed = self.list("}", Self::filter)?;
            if self.is_promql()
                && !filters.is_empty()
                && listed.iter().any(|filter| filter.label == METRIC_NAME)
            {
                return Err(self.query.error(&self.since(&start), "the metric name is given twice"));
            }
            filters.extend(listed);
        }
        Ok(Expression::Selector(filters))
    }

    /// Braces that only hold conditions, and select nothing by themselves.
    pub(super) fn matchers(&mut self) -> Result<Id> {
        let start = self.here();
        if !self.eat("{") {
            return Err(self.unexpected("label matchers in braces, without a metric name before them"));
        }
        let filters = self.list("}", Self::filter)?;
        Ok(self.push(Expression::Matchers(filters), &start))
    }

    fn metric_filter(&self, value: String) -> Filter {
        Filter { label: METRIC_NAME.to_owned(), operator: MatchOperator::Equal, value, span: self.here() }
    }

    fn filter(&mut self) -> Result<Filter> {
        let is_quoted = matches!(self.peek(), Token::Text(_));
        let label = self.label_name()?;
        let Some(&operator) = MatchOperator::ALL.iter().find(|operator| self.eat(operator.name())) else {
            return if is_quoted {
                Ok(self.metric_filter(label))
            } else {
                Err(self.unexpected("`=`, `!=`, `=~` or `!~`"))
            };
        };
        let span = self.here();
        let Token::Text(value) = self.peek().clone() else {
            return Err(self.unexpected("a string"));
        };
        self.advance();
        if !self.is_promql() && self.is_ahead(0, "or") {
            return Err(self.query.error(&self.here(), "`or` between label filters is not supported"));
        }
        if !self.is_promql() && label == "__graphite__" {
            return Err(self.query.error(&span, "Graphite selectors are not supported"));
        }
        Ok(Filter { label, operator, value, span })
    }

    pub(super) fn label_name(&mut self) -> Result<String> {
        let name = match self.peek() {
            Token::Word(name) if !self.is_promql() || !name.contains(':') => (*name).to_owned(),
            Token::Text(name) if !name.is_empty() => name.clone(),
            _ => return Err(self.unexpected("a label name")),
        };
        self.advance();
        Ok(name)
    }

    /// `operand` with the brackets and modifiers that follow it.
    pub(super) fn postfixes(&mut self, mut operand: Id) -> Result<Id> {
        loop {
            let keyword = self.here();
            let expression = if self.is_ahead(0, "[") {
                Expression::Brackets(operand, self.brackets()?)
            } else if let Some(postfix) = self.postfix()? {
                Expression::Postfix(operand, postfix, keyword)
            } else {
                return Ok(operand);
            };
            operand = self.push(expression, &self.span_of(operand));
        }
    }

    fn brackets(&mut self) -> Result<Brackets> {
        let start = self.here();
        self.advance();
        let may_omit_window = !self.is_promql() && (self.is_ahead(0, ":") || self.is_ahead(0, "]"));
        let window = (!may_omit_window).then(|| self.duration()).transpose()?;
        let is_subquery = self.eat(":");
        let step = (is_subquery && !self.is_ahead(0, "]")).then(|| self.duration()).transpose()?;
        self.expect("]")?;
        Ok(Brackets { window, is_subquery, step, span: self.since(&start) })
    }

    fn postfix(&mut self) -> Result<Option<Postfix>> {
        if self.eat("offset") {
            return Ok(Some(Postfix::Offset(self.offset()?)));
        }
        if self.eat("@") {
            return Ok(Some(Postfix::At(self.at()?)));
        }
        let extended = Modifier::ALL.iter().find(|modifier| self.is_promql() && self.eat(modifier.name()));
        Ok(extended.copied().map(Postfix::Extended))
    }
}
