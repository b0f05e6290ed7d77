//! Selectors, and the brackets and modifiers that follow an expression.

use super::graphite::{GRAPHITE_LABEL, to_regex};
use super::term::{Form, Selected, Term};
use super::translator::Translator;
use crate::compile::syntax::{Brackets, Filter, Postfix};
use crate::error::{Result, Span};
use crate::labels::{METRIC_NAME, MatchOperator, Matcher};
use crate::plan::Duration;

impl Translator<'_> {
    pub(super) fn selector(&mut self, groups: Vec<Vec<Filter>>, span: &Span) -> Result<Form> {
        if !self.is_promql() && groups.iter().all(Vec::is_empty) {
            return self.empty_series(span).map(Form::Node);
        }
        let mut groups =
            groups.into_iter().map(|filters| self.matchers(filters)).collect::<Result<Vec<_>>>()?;
        let scans =
            groups.iter().map(|matchers| Ok(self.builder.scan(matchers.iter().cloned())?.0)).collect();
        let inputs = self.query.locate(span, scans)?;
        // Several groups pin down no label.
        let matchers = groups.pop().filter(|_| groups.is_empty()).unwrap_or_default();
        Ok(Form::Selected(Selected::new(inputs, Some(matchers))))
    }

    pub(super) fn matchers(&mut self, filters: Vec<Filter>) -> Result<Vec<Matcher>> {
        filters.into_iter().map(|filter| self.matcher(filter)).collect()
    }

    fn matcher(&mut self, filter: Filter) -> Result<Matcher> {
        let Filter { label, operator, value, span } = filter;
        let is_graphite = !self.is_promql() && label == GRAPHITE_LABEL;
        let matcher = match operator {
            MatchOperator::Equal | MatchOperator::Regex if is_graphite => {
                Matcher::regex(METRIC_NAME, &to_regex(&value))
            }
            _ if is_graphite => Matcher::not_regex(METRIC_NAME, &to_regex(&value)),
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
                && selected.time.is_none()
        };
        let bare_scans = match &term.form {
            Form::Selected(selected) if is_subquery && is_bare_selector(selected) => {
                Some(selected.inputs.clone())
            }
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
            _ => Selected::subquery(self.vector(term)?),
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
        selected.bare_scans = bare_scans;
        Ok(selected)
    }

    /// `time` is the operand of an `@` that has an expression.
    pub(super) fn postfix(
        &mut self,
        term: Term,
        postfix: Postfix,
        time: Option<Term>,
        keyword: &Span,
    ) -> Result<Box<Selected>> {
        let time = time.map(|time| self.scalar(time)).transpose()?;
        let mut selected = match term.form {
            Form::Selected(selected) if !selected.is_closed => selected,
            _ if self.is_promql() => {
                return Err(self.query.error(keyword, "this modifier must follow a selector or a subquery"));
            }
            _ => Selected::subquery(self.vector(term)?),
        };
        let selection = &mut selected.selection;
        let is_repeated = match postfix {
            Postfix::Offset(offset) => {
                selection.offset = offset;
                std::mem::replace(&mut selected.has_offset, true)
            }
            Postfix::At(at) => selection.at.replace(at).is_some() || selected.time.is_some(),
            Postfix::AtExpression(_) => {
                std::mem::replace(&mut selected.time, time).is_some() || selection.at.is_some()
            }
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
