//! Selectors, and the brackets and modifiers that follow an expression.

use super::graphite::{GRAPHITE_LABEL, to_regex};
use super::term::{Form, RollupInput, Term};
use super::translator::QueryTranslator;
use crate::compile::syntax::{Brackets, LabelFilter, Postfix};
use crate::error::{Result, TextSpan};
use crate::labels::{METRIC_NAME, MatchOperator, Matcher};
use crate::plan::{Duration, Op};

impl QueryTranslator<'_> {
    pub(super) fn selector(&mut self, groups: Vec<Vec<LabelFilter>>, span: &TextSpan) -> Result<Form> {
        if !self.is_promql() && groups.iter().all(Vec::is_empty) {
            return self.empty_series(span).map(Form::Node);
        }
        let mut groups =
            groups.into_iter().map(|filters| self.matchers(filters)).collect::<Result<Vec<_>>>()?;
        let mut inputs = Vec::new();
        for matchers in &groups {
            inputs.push(self.add(span, Op::scan(matchers.iter().cloned()))?);
        }
        // Several groups pin down no label.
        let matchers = if groups.len() == 1 { groups.remove(0) } else { Vec::new() };
        Ok(Form::RollupInput(RollupInput::new(inputs, Some(matchers))))
    }

    pub(super) fn matchers(&mut self, filters: Vec<LabelFilter>) -> Result<Vec<Matcher>> {
        filters.into_iter().map(|filter| self.matcher(filter)).collect()
    }

    fn matcher(&mut self, filter: LabelFilter) -> Result<Matcher> {
        let LabelFilter { label, operator, value, span } = filter;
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

    pub(super) fn brackets(&mut self, term: Term, brackets: Brackets) -> Result<Box<RollupInput>> {
        let Brackets { window, is_subquery, step, span } = brackets;
        let bare_scans = match &term.form {
            Form::RollupInput(selected) if is_subquery && selected.is_bare_selector() => {
                Some(selected.inputs.clone())
            }
            _ => None,
        };
        let mut selected = match term.form {
            Form::RollupInput(selected) if !is_subquery && selected.is_bare_selector() => selected,
            _ if !is_subquery && self.is_promql() => {
                return Err(self.query.error(
                    &span,
                    "a range must follow a selector directly; a subquery needs a colon, as in [5m:]",
                ));
            }
            _ => RollupInput::subquery(self.vector(term)?),
        };
        // To MetricsQL, zero is the same as nothing.
        let written = |duration: Option<Duration>| {
            duration.filter(|duration| self.is_promql() || duration.fixed() != Some(0))
        };
        selected.selection.window = written(window);
        selected.selection.step = written(step);
        if is_subquery && self.is_promql() {
            selected.selection.step.get_or_insert(Duration::Fixed(self.builder.subquery_step_ms));
        }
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
        keyword: &TextSpan,
    ) -> Result<Box<RollupInput>> {
        let time = time.map(|time| self.scalar(time)).transpose()?;
        let mut selected = match term.form {
            Form::RollupInput(selected) if !selected.is_closed => selected,
            _ if self.is_promql() => {
                return Err(self.query.error(keyword, "this modifier must follow a selector or a subquery"));
            }
            _ => RollupInput::subquery(self.vector(term)?),
        };
        let is_repeated = match postfix {
            Postfix::Offset(_) => selected.has_offset,
            Postfix::At(_) | Postfix::AtExpression(_) => {
                selected.selection.at.is_some() || selected.time.is_some()
            }
            Postfix::Extended(_) => selected.selection.modifier.is_some(),
        };
        if is_repeated {
            return Err(self.query.error(keyword, "the selector has such a modifier already"));
        }
        match postfix {
            Postfix::Offset(offset) => {
                selected.selection.offset = offset;
                selected.has_offset = true;
            }
            Postfix::At(at) => selected.selection.at = Some(at),
            Postfix::AtExpression(_) => selected.time = time,
            Postfix::Extended(modifier) => {
                selected.selection.modifier = Some(modifier);
                selected.selection.lookback_ms = Some(self.builder.lookback_ms);
            }
        }
        Ok(selected)
    }
}
