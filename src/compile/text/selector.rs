//! Selectors, and the brackets and modifiers that follow an expression.

use windrow_kernels::Modifier;

use super::lexer::Token;
use super::parser::Parser;
use super::term::{Form, Selected, Term};
use crate::error::Result;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::Duration;

impl Parser<'_> {
    pub(super) fn selector(&mut self) -> Result<Form> {
        let start = self.here();
        let mut matchers = Vec::new();
        if let Token::Word(name) = *self.peek() {
            self.advance();
            matchers.push(Matcher::metric(name));
        }
        if self.eat("{") {
            let listed = self.list("}", Self::matcher)?;
            if self.is_promql()
                && !matchers.is_empty()
                && listed.iter().any(|matcher| matcher.label() == METRIC_NAME)
            {
                return Err(self.error(&self.since(&start), "the metric name is given twice"));
            }
            matchers.extend(listed);
        }
        // To MetricsQL, `{}` is no series.
        let nothing = matchers
            .is_empty()
            .then(|| [Matcher::metric(""), Matcher::not_equal(METRIC_NAME, "")])
            .filter(|_| !self.is_promql());
        let scan = self.builder.scan(matchers.iter().cloned().chain(nothing.into_iter().flatten()));
        Ok(Form::Selected(Selected::new(self.locate(&self.since(&start), scan)?.0, Some(matchers))))
    }

    fn matcher(&mut self) -> Result<Matcher> {
        let is_quoted = matches!(self.peek(), Token::Text(_));
        let label = self.label_name()?;
        let Some(operator) = ["=", "!=", "=~", "!~"].into_iter().find(|operator| self.eat(operator)) else {
            return if is_quoted {
                Ok(Matcher::metric(label))
            } else {
                Err(self.unexpected("`=`, `!=`, `=~` or `!~`"))
            };
        };
        let (span, Token::Text(value)) = (self.here(), self.peek().clone()) else {
            return Err(self.unexpected("a string"));
        };
        self.advance();
        if !self.is_promql() && self.is_ahead(0, "or") {
            return Err(self.error(&self.here(), "`or` between label filters is not supported"));
        }
        if !self.is_promql() && label == "__graphite__" {
            return Err(self.error(&span, "Graphite selectors are not supported"));
        }
        let matcher = match operator {
            "=" => Ok(Matcher::equal(label, value)),
            "!=" => Ok(Matcher::not_equal(label, value)),
            "=~" => Matcher::regex(label, &value),
            // Spelled exactly so, MetricsQL selects the series that lack the label.
            _ if !self.is_promql() && value == ".*" => Matcher::not_regex(label, ".+"),
            _ => Matcher::not_regex(label, &value),
        };
        let matcher = self.locate(&span, matcher)?;
        matcher.count_towards(&mut self.builder.patterns).map(|()| matcher)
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

    pub(super) fn postfixes(&mut self, mut term: Term) -> Result<Term> {
        loop {
            let start = term.span.clone();
            let is_extended =
                self.is_promql() && Modifier::ALL.iter().any(|modifier| self.is_ahead(0, modifier.name()));
            let selected = if self.is_ahead(0, "[") {
                self.brackets(term)?
            } else if self.is_ahead(0, "offset") || self.is_ahead(0, "@") || is_extended {
                self.modifier(term)?
            } else {
                return Ok(term);
            };
            term = Term { form: Form::Selected(selected), span: self.since(&start) };
        }
    }

    fn brackets(&mut self, term: Term) -> Result<Box<Selected>> {
        let start = self.here();
        self.advance();
        let may_omit_window = !self.is_promql() && (self.is_ahead(0, ":") || self.is_ahead(0, "]"));
        let window = (!may_omit_window).then(|| self.duration()).transpose()?;
        let is_subquery = self.eat(":");
        let step = (is_subquery && !self.is_ahead(0, "]")).then(|| self.duration()).transpose()?;
        self.expect("]")?;
        let is_bare_selector = |selected: &Selected| {
            selected.matchers.is_some()
                && !selected.has_brackets
                && !selected.has_offset
                && !selected.is_closed
                && selected.selection.at.is_none()
        };
        let bare_scan = match &term.form {
            Form::Selected(selected) if is_subquery && is_bare_selector(selected) => Some(selected.input),
            _ => None,
        };
        let mut selected = match term.form {
            Form::Selected(selected) if !is_subquery && is_bare_selector(&selected) => selected,
            _ if !is_subquery && self.is_promql() => {
                return Err(self.error(
                    &self.since(&start),
                    "a range must follow a selector directly; a subquery needs a colon, as in [5m:]",
                ));
            }
            _ => Selected::new(self.vector(term)?, None),
        };
        // To MetricsQL, zero is the same as nothing.
        let written = |duration: Option<Duration>| {
            duration.filter(|duration| self.is_promql() || duration.fixed() != Some(0))
        };
        let default_step =
            (is_subquery && self.is_promql()).then_some(Duration::Fixed(self.builder.subquery_step_ms));
        (selected.selection.window, selected.selection.step) =
            (written(window), written(step).or(default_step));
        selected.has_brackets = true;
        selected.bare_scan = bare_scan;
        Ok(selected)
    }

    fn modifier(&mut self, term: Term) -> Result<Box<Selected>> {
        let keyword = self.here();
        let mut selected = match term.form {
            Form::Selected(selected) if !selected.is_closed => selected,
            _ if self.is_promql() => {
                return Err(self.error(&keyword, "this modifier must follow a selector or a subquery"));
            }
            _ => Selected::new(self.vector(term)?, None),
        };
        let selection = &mut selected.selection;
        let is_repeated = if self.eat("offset") {
            selection.offset = self.offset()?;
            std::mem::replace(&mut selected.has_offset, true)
        } else if self.eat("@") {
            selection.at.replace(self.at()?).is_some()
        } else {
            let modifier = if self.is_ahead(0, "anchored") { Modifier::Anchored } else { Modifier::Smoothed };
            self.advance();
            selection.lookback_ms = Some(self.builder.lookback_ms);
            selection.modifier.replace(modifier).is_some()
        };
        if is_repeated {
            Err(self.error(&keyword, "the selector has such a modifier already"))
        } else {
            Ok(selected)
        }
    }
}
