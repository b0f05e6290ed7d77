//! Going through a syntax tree, operands first.

use super::arguments::Arguments;
use super::shift::{Shift, ShiftEffect};
use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::compile::syntax::{Expression, ExpressionId, OperatorModifiers, Postfix, Tree, TreeEntry};
use crate::error::{Result, TextSpan};
use crate::plan::{Float, Matching, NodeIndex};

/// The translation of each expression so far, until the expression that it is an operand of takes it.
#[derive(Default)]
struct PendingTerms {
    all: Vec<Option<Term>>,
    /// Of the operands that the current expression has taken, the shift of the first that has one.
    first_shift: Option<Shift>,
}

impl PendingTerms {
    fn take(&mut self, id: ExpressionId) -> Term {
        let term = self.all[id.index()]
            .take()
            .expect("an expression is the operand of one other, which comes later");
        if self.first_shift.is_none() {
            self.first_shift.clone_from(&term.shift);
        }
        term
    }

    fn take_all(&mut self, ids: Vec<ExpressionId>) -> Vec<Term> {
        ids.into_iter().map(|id| self.take(id)).collect()
    }
}

impl QueryTranslator<'_> {
    /// The node that answers a query.
    pub(super) fn translate(&mut self, tree: Tree) -> Result<NodeIndex> {
        let root = tree.last();
        let mut terms = PendingTerms::default();
        for TreeEntry { expression, span } in tree.into_entries() {
            let effect = ShiftEffect::of(&expression);
            let form = self.form_of(expression, &span, &mut terms)?;
            let shift = effect.apply(terms.first_shift.take());
            terms.all.push(Some(Term { form, span, shift }));
        }
        self.root(terms.take(root))
    }

    fn form_of(&mut self, expression: Expression, span: &TextSpan, terms: &mut PendingTerms) -> Result<Form> {
        match expression {
            Expression::Number(value) => self.number(span, value).map(Form::Number),
            Expression::Duration { ms, steps } => self.duration_in_seconds(span, ms, steps).map(Form::Node),
            Expression::Text(text) => Ok(Form::Text(text)),
            Expression::Selector(groups) => self.selector(groups, span),
            Expression::Matchers(filters) => self.matchers(filters).map(Form::Matchers),
            Expression::Parenthesised(inner) => Ok(self.parenthesised(terms.take(inner))),
            Expression::List(items) => self.list(terms.take_all(items), span),
            Expression::Signed { negates, operand } => self.signed(terms.take(operand), negates, span),
            Expression::Binary { infix, modifiers, left, right } => {
                let returns_bool = modifiers.returns_bool;
                let matching = self.matching(*modifiers, terms)?;
                self.binary(infix, returns_bool, matching, terms.take(left), terms.take(right))
            }
            Expression::Call { callee, arguments } => {
                self.call(callee, Arguments::new(callee.name(), span, terms.take_all(arguments)))
            }
            Expression::Aggregate { function, grouping, arguments, limit } => {
                let arguments = Arguments::new(function.name(), span, terms.take_all(arguments));
                self.aggregate(function, grouping, limit, arguments)
            }
            Expression::KeepNames(operand) => self.keep_metric_names(terms.take(operand)),
            Expression::Brackets(operand, brackets) => {
                self.brackets(terms.take(operand), brackets).map(Form::RollupInput)
            }
            Expression::Postfix { operand, postfix, keyword } => {
                let operand = terms.take(operand);
                let time =
                    if let Postfix::AtExpression(time) = postfix { Some(terms.take(time)) } else { None };
                self.postfix(operand, postfix, time, &keyword).map(Form::RollupInput)
            }
        }
    }

    /// How an operator matches series, with its fill values put in.
    fn matching(&mut self, modifiers: OperatorModifiers, terms: &mut PendingTerms) -> Result<Matching> {
        let mut matching = modifiers.matching;
        for fill in modifiers.fills {
            let term = terms.take(fill.value);
            let span = term.span.clone();
            let node = self.node(term)?;
            let value = self.constant(node).ok_or_else(|| self.query.error(&span, "expected a number"))?;
            if fill.left {
                matching.fill_left = Some(Float(value));
            }
            if fill.right {
                matching.fill_right = Some(Float(value));
            }
        }
        Ok(matching)
    }
}
