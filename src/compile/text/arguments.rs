//! The arguments of a call, read as a row of a table says.

use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::error::{Error, Result, TextSpan};
use crate::labels::{Matcher, Pattern};
use crate::plan::{Argument, Clock, NodeIndex, Op, Selection};

/// The arguments of a call, taken one by one.
pub(super) struct Arguments {
    pub(super) name: &'static str,
    pub(super) span: TextSpan,
    terms: std::vec::IntoIter<Term>,
}

impl Arguments {
    pub(super) fn new(name: &'static str, span: &TextSpan, terms: Vec<Term>) -> Self {
        Self { name, span: span.clone(), terms: terms.into_iter() }
    }

    pub(super) fn next(&mut self, translator: &QueryTranslator<'_>) -> Result<Term> {
        self.terms.next().ok_or_else(|| self.too_few(translator))
    }

    pub(super) fn too_few(&self, translator: &QueryTranslator<'_>) -> Error {
        translator.query.error(&self.span, format!("{} needs more arguments", self.name))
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
pub(super) struct CallOperands {
    /// The node of the series.
    pub(super) input: NodeIndex,
    /// The nodes of the series, for a function that keeps several lists of them apart.
    pub(super) separate_inputs: Option<Vec<NodeIndex>>,
    /// If the series are a selector's, its matchers.
    pub(super) matchers: Option<Vec<Matcher>>,
    pub(super) parameters: Vec<NodeIndex>,
    pub(super) label: Option<String>,
    pub(super) texts: Vec<String>,
    pub(super) pattern: Option<Pattern>,
}

impl QueryTranslator<'_> {
    /// Takes the `expected` arguments, and leaves any others.
    pub(super) fn operands(
        &mut self,
        expected: &[Argument],
        arguments: &mut Arguments,
    ) -> Result<CallOperands> {
        let mut operands = CallOperands::default();
        for &argument in expected {
            match argument {
                Argument::VectorOrTime if arguments.remaining() == 0 => {
                    let input = self.add(&arguments.span, Op::Clock(Clock::Time))?;
                    operands.input = self.add(&arguments.span, Op::ToVector { input })?;
                }
                Argument::Vector | Argument::VectorOrTime => {
                    let term = arguments.next(self)?;
                    if let Form::RollupInput(selected) = &term.form
                        && (self.is_promql() || selected.selection == Selection::default())
                    {
                        operands.matchers.clone_from(&selected.matchers);
                    }
                    operands.input = self.vector(term)?;
                }
                Argument::Vectors => {
                    let inputs = self.vectors(arguments.remaining().max(1), arguments)?;
                    operands.input = self.concatenated(inputs, &arguments.span)?;
                }
                Argument::SeparateVectors => {
                    operands.separate_inputs = Some(self.vectors(arguments.remaining(), arguments)?)
                }
                // The call's place in the query is its seed. The half keeps it apart from written seeds.
                Argument::Seed if arguments.remaining() == 0 => {
                    let seed = arguments.span.start as f64 + 0.5;
                    operands.parameters.push(self.number(&arguments.span, seed)?);
                }
                Argument::ScalarOr(default) if arguments.remaining() == 0 => {
                    operands.parameters.push(self.number(&arguments.span, default)?);
                }
                Argument::Scalar | Argument::ScalarOr(_) | Argument::Seed => {
                    operands.parameters.push(self.scalar(arguments.next(self)?)?)
                }
                Argument::Scalars | Argument::ScalarsBeforeLast => {
                    let count = match argument {
                        Argument::ScalarsBeforeLast => arguments.remaining().saturating_sub(1),
                        _ => arguments.remaining(),
                    };
                    for _ in 0..count.max(1) {
                        operands.parameters.push(self.scalar(arguments.next(self)?)?);
                    }
                }
                Argument::Label => operands.label = Some(self.text(arguments.next(self)?)?),
                Argument::OptionalText if arguments.remaining() == 0 => {}
                Argument::Regex => {
                    let term = arguments.next(self)?;
                    let span = term.span.clone();
                    operands.pattern = Some(self.pattern(&self.text(term)?, &span)?);
                }
                Argument::Text | Argument::OptionalText => {
                    operands.texts.push(self.text(arguments.next(self)?)?)
                }
                // `info` reads them itself.
                Argument::Matchers => {}
                Argument::Texts | Argument::TextPairs => {
                    while let Some(term) = arguments.optional() {
                        operands.texts.push(self.text(term)?);
                    }
                }
            }
        }
        Ok(operands)
    }

    fn vectors(&mut self, count: usize, arguments: &mut Arguments) -> Result<Vec<NodeIndex>> {
        (0..count).map(|_| self.vector(arguments.next(self)?)).collect()
    }

    /// The regular expression of a function. In MetricsQL, its dot does not match a newline.
    pub(super) fn pattern(&mut self, text: &str, span: &TextSpan) -> Result<Pattern> {
        let mut pattern = self.query.locate(span, Pattern::new(text))?;
        if !self.is_promql() && text.contains('.') {
            pattern = self.query.locate(span, Pattern::new(&format!("(?-s){text}")))?;
        }
        self.builder.patterns.count(&pattern)?;
        Ok(pattern)
    }
}
