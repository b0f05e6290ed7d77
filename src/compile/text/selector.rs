//! Selectors, and the brackets and modifiers that follow an expression.

use super::term::{Form, Selected, Term};
use super::translator::Translator;
use crate::compile::syntax::{Brackets, Filter, Postfix};
use crate::error::{Result, Span};
use crate::labels::{METRIC_NAME, MatchOperator, Matcher};
use crate::plan::Duration;

impl Translator<'_> {
    pub(super) fn selector(&mut self, filters: Vec<Filter>, span: &Span) -> Result<Box<Selected>> {
        let matchers = self.matchers(filters)?;
        let scan = if matchers.is_empty() && !self.is_promql() {
            // To MetricsQL, `{}` is no series.
            self.builder.scan([Matcher::metric(""), Matcher::not_equal(METRIC_NAME, "")])
        } else {
            self.builder.scan(matchers.iter().cloned())
        };
        Ok(Selected::new(self.query.locate(span, scan)?.0, Some(matchers)))
    }

    pub(super) fn matchers(&mut self, filters: Vec<Filter>) -> Result<Vec<Matcher>> {
        filters.into_iter().map(|filter| self.matcher(filter)).collect()
    }

    fn matcher(&mut self, filter: Filter) -> Result<Matcher> {
        let Filter { label, operator, value, span } = filter;
        let matcher = match operator {
            MatchOperator::Equal => Ok(Matcher::equal(label, value)),
            MatchOperator::NotEqual => Ok(Matcher::not_equal(label, value)),
            MatchOperator::Regex => Matcher::regex(label, &value),
            // Spelled exactly so, MetricsQL selects the series that lack the label.
            MatchOperator::NotRegex if !self.is_promql() && value == ".*" => Matcher::not_regex(label, ".+"),
            MatchOperator::NotRegex => Matcher::not_regex(label, &value),
        };
        let matcher = self.query.locate(&span, matcher)?;
        matcher.count_towards(&mut self.builder.patterns)?;
        Ok(matcher)
    }

    pub(super) fn brackets(&mut self, term: Term, brackets: Brackets) -> Result<Box<Selected>> {
        let Brackets { window, is_subquery, step, span } = brackets;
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
                return Err(self.query.error(
                    &span,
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
        selected.selection.window = written(window);
        selected.selection.step = written(step).or(default_step);
        selected.has_brackets = true;
        selected.bare_scan = bare_scan;
        Ok(selected)
    }

    pub(super) fn postfix(&mut self, term: Term, postfix: Postfix, keyword: &Span) -> Result<Box<Selected>> {
        let mut selected = match term.form {
            Form::Selected(selected) if !selected.is_closed => selected,
            _ if self.is_promql() => {
                return Err(self.query.error(keyword, "this modifier must follow a selector or a subquery"));
            }
            _ => Selected::new(self.vector(term)?, None),
        };
        let selection = &mut selected.selection;
        let is_repeated = match postfix {
            Postfix::Offset(offset) => {
                selection.offset = offset;
                std::mem::replace(&mut selected.has_offset, true)
            }
            Postfix::At(at) => selection.at.replace(at).is_some(),
            Postfix::Extended(modifier) => {
                selection.lookback_ms = Some(self.builder.lookback_ms);
                selection.modifier.replace(modifier).is_some()
            }
        };
        if is_repeated {
            Err(self.query.error(keyword, "the selector has such a modifier already"))
        } else {
            Ok(selected)
        }
    }
}
