//! Going through a syntax tree, operands first.

use super::arguments::Arguments;
use super::shift::{Shift, Shifting};
use super::term::{Form, Term};
use super::translator::Translator;
use crate::compile::syntax::{Expression, Id, OperatorModifiers, Postfix, Tree};
use crate::error::{Result, Span};
use crate::plan::{Float, Matching};

/// The translation of each expression so far, until the expression that it is an operand of takes it.
#[derive(Default)]
struct Terms {
    all: Vec<Option<Term>>,
    /// Of the operands that the current expression has taken, the shift of the first that has one.
    first_shift: Option<Shift>,
}

impl Terms {
    fn take(&mut self, id: Id) -> Term {
        let term =
            self.all[id.0].take().expect("an expression is the operand of one other, which comes later");
        self.first_shift = self.first_shift.take().or_else(|| term.shift.clone());
        term
    }

    fn take_all(&mut self, ids: Vec<Id>) -> Vec<Term> {
        ids.into_iter().map(|id| self.take(id)).collect()
    }
}

impl Translator<'_> {
    /// The node that answers a query.
    pub(super) fn translate(&mut self, tree: Tree) -> Result<usize> {
        let root = Id(tree.len() - 1);
        let mut terms = Terms::default();
        for (expression, span) in tree {
            let shifting = Shifting::of(&expression);
            let form = self.form_of(expression, &span, &mut terms)?;
            let shift = shifting.apply(terms.first_shift.take());
            terms.all.push(Some(Term { form, span, shift }));
        }
        self.root(terms.take(root))
    }

    fn form_of(&mut self, expression: Expression, span: &Span, terms: &mut Terms) -> Result<Form> {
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
                self.combine(infix, returns_bool, matching, terms.take(left), terms.take(right))
            }
            Expression::Call { callee, arguments } => {
                self.call(callee, Arguments::new(callee.name(), span, terms.take_all(arguments)))
            }
            Expression::Aggregate { function, grouping, arguments, limit } => self.aggregate(
                function,
                grouping,
                limit,
                Arguments::new(function.name(), span, terms.take_all(arguments)),
            ),
            Expression::KeepNames(operand) => self.keep_metric_names(terms.take(operand)),
            Expression::Brackets(operand, brackets) => {
                self.brackets(terms.take(operand), brackets).map(Form::Selected)
            }
            Expression::Postfix(operand, postfix, keyword) => {
                let operand = terms.take(operand);
                let time =
                    if let Postfix::AtExpression(time) = postfix { Some(terms.take(time)) } else { None };
                self.postfix(operand, postfix, time, &keyword).map(Form::Selected)
            }
        }
    }

    /// How an operator matches series, with its fill values put in.
    fn matching(&mut self, modifiers: OperatorModifiers, terms: &mut Terms) -> Result<Matching> {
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
