//! A selector's name and its filters, and lists of label names.

use super::parser::Parser;
use super::token::{Token, unescaped};
use super::tree::{Expression, ExpressionId, LabelFilter};
use crate::error::{Result, TextSpan};
use crate::labels::{METRIC_NAME, MatchOperator};

/// What stands between the `or`s in braces.
type FilterGroup = Vec<LabelFilter>;

impl LabelFilter {
    /// The metric that it names with `=`.
    fn metric(&self) -> Option<&str> {
        (self.label == METRIC_NAME && self.operator == MatchOperator::Equal).then_some(&self.value)
    }
}

fn metric_of(group: &FilterGroup) -> Option<&LabelFilter> {
    group.iter().find(|filter| filter.metric().is_some())
}

impl Parser<'_> {
    pub(super) fn selector(&mut self) -> Result<Expression> {
        let start = self.here();
        let mut name = Vec::new();
        if let Token::Word(word) = *self.peek() {
            name.push(self.metric_filter(unescaped(word)));
            self.advance();
        }
        let listed = if self.eat("{") { self.groups()? } else { vec![FilterGroup::new()] };
        let span = self.since(&start);
        if self.is_promql() {
            if !name.is_empty() && listed[0].iter().any(|filter| filter.label == METRIC_NAME) {
                return Err(self.query.error(&span, "the metric name is given twice"));
            }
            return Ok(Expression::Selector(vec![[name, listed.concat()].concat()]));
        }
        let groups = self.combined(vec![name], listed, &span)?;
        let groups = self.with_common_name(groups, &span)?;
        self.with_template(groups, &span)
    }

    /// Braces that only hold conditions, and select nothing by themselves.
    pub(super) fn matchers(&mut self) -> Result<ExpressionId> {
        let start = self.here();
        if !self.eat("{") {
            return Err(self.unexpected("label matchers in braces, without a metric name before them"));
        }
        let filters = self.groups()?.concat();
        Ok(self.push(Expression::Matchers(filters), &start))
    }

    /// What follows an opening brace.
    fn groups(&mut self) -> Result<Vec<FilterGroup>> {
        let mut groups = Vec::new();
        let mut group = FilterGroup::new();
        let mut needs_filter = false;
        while needs_filter || !self.eat("}") {
            self.filter(&mut group)?;
            needs_filter = !self.is_promql() && self.eat("or");
            if needs_filter {
                groups.push(std::mem::take(&mut group));
            } else if !self.eat(",") && !self.is_ahead(0, "}") {
                return Err(self.unexpected("`,` or `}`"));
            }
        }
        groups.push(group);
        Ok(groups)
    }

    /// Adds the next filter to `group`, or those that a template stands for.
    fn filter(&mut self, group: &mut FilterGroup) -> Result<()> {
        let operator = MatchOperator::ALL.iter().find(|operator| self.is_ahead(1, operator.name()));
        if operator.is_none()
            && let Token::Word(word) = *self.peek()
            && self.templates.may_be_template(word)
        {
            group.extend(self.template_as("filters in braces, without a name or an `or`", Self::filters_in)?);
            return Ok(());
        }
        let is_quoted = matches!(self.peek(), Token::Text(_));
        let label = self.label_name()?;
        group.push(match operator {
            Some(&operator) => {
                self.advance();
                let span = self.here();
                LabelFilter { label, operator, value: self.string()?, span }
            }
            None if is_quoted => self.metric_filter(label),
            None => return Err(self.unexpected("`=`, `!=`, `=~` or `!~`")),
        });
        Ok(())
    }

    /// The filters of an expression that is a selector with one group and no name.
    fn filters_in(&mut self, id: ExpressionId) -> Option<FilterGroup> {
        let Expression::Selector(groups) = self.unwrapped(id) else { return None };
        let group = groups.pop()?;
        (groups.is_empty() && metric_of(&group).is_none()).then_some(group)
    }

    fn metric_filter(&self, value: String) -> LabelFilter {
        LabelFilter {
            label: METRIC_NAME.to_owned(),
            operator: MatchOperator::Equal,
            value,
            span: self.here(),
        }
    }

    /// Joins each group of `first` with each of `second`. Only one of the two may have several groups.
    fn combined(
        &mut self,
        first: Vec<FilterGroup>,
        second: Vec<FilterGroup>,
        span: &TextSpan,
    ) -> Result<Vec<FilterGroup>> {
        if first.len() > 1 && second.len() > 1 {
            return Err(self.query.error(span, "the template and these filters cannot both have `or`"));
        }
        let (repeated, copies) =
            if first.len() > 1 { (&second, first.len()) } else { (&first, second.len()) };
        self.count_copies(&repeated[0], copies - 1)?;
        Ok(first.iter().flat_map(|one| second.iter().map(|other| [&one[..], other].concat())).collect())
    }

    fn count_copies(&mut self, filters: &[LabelFilter], copies: usize) -> Result<()> {
        const PUNCTUATION_BYTES: usize = r#"="","#.len();
        let bytes_of = |filter: &LabelFilter| filter.label.len() + filter.value.len() + PUNCTUATION_BYTES;
        let bytes: usize = filters.iter().map(bytes_of).sum();
        self.templates.count_expansion(bytes.saturating_mul(copies))
    }

    /// If the groups that name a metric all name the same, it goes to those that say nothing of the name.
    fn with_common_name(
        &mut self,
        mut groups: Vec<FilterGroup>,
        span: &TextSpan,
    ) -> Result<Vec<FilterGroup>> {
        let differ =
            |a: &LabelFilter, b: &LabelFilter| a.metric().zip(b.metric()).is_some_and(|(a, b)| a != b);
        let has_two_names = |group: &FilterGroup| {
            metric_of(group).is_some_and(|first| group.iter().any(|other| differ(first, other)))
        };
        if !self.templates.is_skimming && groups.iter().any(has_two_names) {
            return Err(self.query.error(span, "the metric name is given twice"));
        }
        let mut names = groups.iter().filter_map(metric_of);
        let Some(name) = names.next().cloned() else { return Ok(groups) };
        if names.any(|other| differ(&name, other)) {
            return Ok(groups);
        }
        for group in groups.iter_mut().filter(|group| group.iter().all(|filter| filter.label != METRIC_NAME))
        {
            self.count_copies(std::slice::from_ref(&name), 1)?;
            group.insert(0, name.clone());
        }
        Ok(groups)
    }

    /// The selector of `groups`, unless their name is that of a template. Their other filters are then added
    /// to it.
    fn with_template(&mut self, mut groups: Vec<FilterGroup>, span: &TextSpan) -> Result<Expression> {
        let name = metric_of(&groups[0]).and_then(LabelFilter::metric);
        let is_common = groups.iter().all(|group| metric_of(group).and_then(LabelFilter::metric) == name);
        let template = match name {
            Some(name) if is_common => self.templates.plain(name),
            _ => None,
        };
        let Some(template) = template else { return Ok(Expression::Selector(groups)) };
        let expansion = self.expand(&template)?;
        for group in &mut groups {
            group.retain(|filter| filter.metric().is_none());
        }
        if groups.iter().all(Vec::is_empty) {
            return Ok(Expression::Parenthesised(expansion));
        }
        // The selector may be within parentheses, and have a window, an offset or an `@`, which stay.
        let mut id = expansion;
        let own = loop {
            id = match &mut self.tree[id].expression {
                Expression::Parenthesised(inner)
                | Expression::Brackets(inner, _)
                | Expression::Postfix { operand: inner, .. } => *inner,
                Expression::Selector(own) => break std::mem::take(own),
                _ => {
                    return Err(self
                        .query
                        .error(span, "only a template that is a selector can take filters"));
                }
            };
        };
        self.tree[id].expression = Expression::Selector(self.combined(own, groups, span)?);
        Ok(Expression::Parenthesised(expansion))
    }

    fn label_name(&mut self) -> Result<String> {
        let name = match self.peek() {
            Token::Word(word) if !self.is_promql() || !word.contains(':') => unescaped(word),
            Token::Text(name) if !name.is_empty() => name.clone(),
            _ => return Err(self.unexpected("a label name")),
        };
        self.advance();
        Ok(name)
    }

    /// The list of `by`, `on` and the like. A template's parameter stands for the names in its argument.
    pub(super) fn label_names(&mut self) -> Result<Vec<String>> {
        self.expect("(")?;
        let names = self.list(")", |parser| {
            let template = match *parser.peek() {
                Token::Word(word) => parser.templates.plain(&unescaped(word)),
                _ => None,
            };
            match template {
                None => Ok(vec![parser.label_name()?]),
                Some(template) if template.is_argument => {
                    parser.template_as("a label name, or a list of them", Self::names_in)
                }
                Some(_) => Err(parser
                    .query
                    .error(&parser.here(), "of templates, only a parameter can stand for labels")),
            }
        })?;
        Ok(names.concat())
    }

    /// The names that an expression consists of, if it is a bare name or a list of them.
    fn names_in(&mut self, id: ExpressionId) -> Option<Vec<String>> {
        let items = if let Expression::List(items) = self.unwrapped(id) { items.clone() } else { vec![id] };
        let name = |item: ExpressionId| match self.unwrapped(item) {
            Expression::Selector(groups) if groups.len() == 1 && groups[0].len() == 1 => {
                groups[0][0].metric().map(str::to_owned)
            }
            _ => None,
        };
        items.into_iter().map(name).collect()
    }
}
