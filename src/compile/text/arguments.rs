//! The arguments of a call, read as a row of a table says.

use super::term::{Form, Term};
use super::translator::Translator;
use crate::error::{Result, Span};
use crate::labels::Matcher;
use crate::plan::{Argument, Clock, Op, Selection};

/// The arguments of a call, taken one by one.
pub(super) struct Arguments {
    pub(super) name: &'static str,
    pub(super) span: Span,
    terms: std::vec::IntoIter<Term>,
}

impl Arguments {
    pub(super) fn new(name: &'static str, span: &Span, terms: Vec<Term>) -> Self {
        Self { name, span: span.clone(), terms: terms.into_iter() }
    }

    pub(super) fn next(&mut self, translator: &Translator<'_>) -> Result<Term> {
        self.terms
            .next()
            .ok_or_else(|| translator.query.error(&self.span, format!("{} needs more arguments", self.name)))
    }

    pub(super) fn optional(&mut self) -> Option<Term> {
        self.terms.next()
    }

    pub(super) fn remaining(&self) -> usize {
        self.terms.len()
    }
}

/// Arguments by their roles. A role that a function does not have stays empty.
#[derive(Default)]
pub(super) struct Operands {
    /// The node of the series.
    pub(super) input: usize,
    /// If the series are a selector's, its matchers.
    pub(super) matchers: Option<Vec<Matcher>>,
    pub(super) parameters: Vec<usize>,
    pub(super) label: Option<String>,
    pub(super) texts: Vec<String>,
}

impl Translator<'_> {
    /// Takes the `expected` arguments, and leaves any others.
    pub(super) fn operands(&mut self, expected: &[Argument], arguments: &mut Arguments) -> Result<Operands> {
        let mut operands = Operands::default();
        for &argument in expected {
            match argument {
                Argument::VectorOrTime if arguments.remaining() == 0 => {
                    let input = self.add(&arguments.span, Op::Clock(Clock::Time))?;
                    operands.input = self.add(&arguments.span, Op::ToVector { input })?;
                }
                Argument::Vector | Argument::VectorOrTime => {
                    let term = arguments.next(self)?;
                    if let Form::Selected(selected) = &term.form
                        && (self.is_promql() || selected.selection == Selection::default())
                    {
                        operands.matchers.clone_from(&selected.matchers);
                    }
                    operands.input = self.vector(term)?;
                }
                Argument::ScalarOr(default) if arguments.remaining() == 0 => {
                    operands.parameters.push(self.number(&arguments.span, default)?);
                }
                Argument::Scalar | Argument::ScalarOr(_) => {
                    operands.parameters.push(self.scalar(arguments.next(self)?)?)
                }
                Argument::Scalars => {
                    for _ in 0..arguments.remaining().max(1) {
                        operands.parameters.push(self.scalar(arguments.next(self)?)?);
                    }
                }
                Argument::Label => operands.label = Some(self.text(arguments.next(self)?)?),
                Argument::Text => operands.texts.push(self.text(arguments.next(self)?)?),
                // `info` reads them itself.
                Argument::Matchers => {}
                Argument::Texts => {
                    while let Some(term) = arguments.optional() {
                        operands.texts.push(self.text(term)?);
                    }
                }
            }
        }
        Ok(operands)
    }
}
