//! Calls of transforms and aggregations.

use windrow_kernels::{Function, Modifier};

use super::arguments::{Arguments, Operands};
use super::term::{Form, Term};
use super::translator::Translator;
use crate::compile::syntax::Callee;
use crate::error::Result;
use crate::labels::{Grouping, Pattern};
use crate::plan::{
    Aggregate, Aggregation, Binary, Float, Histogram, Matching, Op, Operator, Relabel, SetOperator, SortKey,
    Transform,
};

impl Translator<'_> {
    pub(super) fn aggregate(
        &mut self,
        function: Aggregation,
        grouping: Grouping,
        mut arguments: Arguments,
    ) -> Result<Form> {
        let expected = function.row().arguments;
        let Operands { input, parameters, label, .. } = self.operands(expected, &mut arguments)?;
        if !self.is_promql() && expected.len() == 1 && arguments.remaining() > 0 {
            return Err(self
                .query
                .error(&arguments.span, format!("{function} of several arguments is not supported")));
        }
        let parameter = parameters.first().copied();
        self.finish_call(Op::Aggregate(Aggregate { function, input, grouping, parameter, label }), arguments)
    }

    pub(super) fn call(&mut self, callee: Callee, mut arguments: Arguments) -> Result<Form> {
        let op = match callee {
            Callee::Rollup(signature) => self.rollup(signature, &mut arguments)?,
            Callee::Transform(Transform::Info) => self.info(&mut arguments)?,
            Callee::Transform(Transform::Timestamp) => {
                self.timestamp(Function::Timestamp, arguments.next(self)?)?
            }
            Callee::Transform(Transform::StartTimestamp) => {
                self.timestamp(Function::StartTimestamp, arguments.next(self)?)?
            }
            Callee::Transform(Transform::Vector) if !self.is_promql() => {
                let input = self.vector(arguments.next(self)?)?;
                self.builder.nodes[input].op.clone()
            }
            Callee::Transform(transform) => self.transform(transform, &mut arguments)?,
        };
        self.finish_call(op, arguments)
    }

    fn finish_call(&mut self, op: Op, mut arguments: Arguments) -> Result<Form> {
        match arguments.optional() {
            Some(extra) => Err(self
                .query
                .error(&extra.span, format!("{} does not take this many arguments", arguments.name))),
            None => self.add(&arguments.span, op).map(Form::Node),
        }
    }

    fn transform(&mut self, transform: Transform, arguments: &mut Arguments) -> Result<Op> {
        let row = transform.row();
        let Operands { input, matchers, parameters, label, mut texts } =
            self.operands(row.arguments, arguments)?;
        let binary =
            |operator| Op::Binary(Binary::new(operator, parameters[0], parameters[1], Matching::default()));
        Ok(match transform {
            Transform::Math(function) => Op::Map {
                function,
                input,
                parameters,
                keep_name: row.keeps_name.contains(self.builder.dialect),
            },
            Transform::Histogram(function) if !self.is_promql() && arguments.remaining() == 1 => {
                let message = format!("{function} with a label for its bounds is not supported");
                return Err(self.query.error(&arguments.span, message));
            }
            Transform::Histogram(function) => Op::Histogram(Histogram { function, input, parameters, label }),
            Transform::Clock(clock) => Op::Clock(clock),
            Transform::Absent => self.absent(input, matchers),
            Transform::LabelJoin => {
                let separator = texts.remove(0);
                Op::Relabel {
                    input,
                    label: label.unwrap_or_default(),
                    with: Relabel::Join { sources: texts, separator },
                }
            }
            Transform::LabelReplace => {
                let [replacement, source, pattern] = [0, 1, 2].map(|nth| std::mem::take(&mut texts[nth]));
                let pattern = self.query.locate(&arguments.span, Pattern::new(&pattern))?;
                self.builder.patterns.count(&pattern)?;
                Op::Relabel {
                    input,
                    label: label.unwrap_or_default(),
                    with: Relabel::Replace { source, pattern, replacement },
                }
            }
            Transform::MaxOf => binary(Operator::MaxOf),
            Transform::MinOf => binary(Operator::MinOf),
            Transform::Pi => Op::Number(Float(std::f64::consts::PI)),
            Transform::Scalar => Op::ToScalar { input, exactly_one: false },
            Transform::Sort => Op::Sort { input, by: SortKey::Value, descending: false },
            Transform::SortDesc => Op::Sort { input, by: SortKey::Value, descending: true },
            Transform::SortByLabel => Op::Sort { input, by: SortKey::Labels(texts), descending: false },
            Transform::SortByLabelDesc => Op::Sort { input, by: SortKey::Labels(texts), descending: true },
            Transform::Info | Transform::StartTimestamp | Transform::Timestamp => {
                return Err(self
                    .query
                    .error(&arguments.span, format!("{} reads its own arguments", row.name)));
            }
            Transform::Vector => Op::ToVector { input: parameters[0] },
        })
    }

    /// Directly over an instant selector, `timestamp` gives the time of the sample, and not that of the point.
    /// Over anything else, `start_timestamp` gives nothing.
    fn timestamp(&mut self, function: Function, term: Term) -> Result<Op> {
        let span = term.span.clone();
        match term.form {
            Form::Selected(mut selected)
                if !selected.has_brackets && selected.selection.modifier != Some(Modifier::Anchored) =>
            {
                // A smoothed selector has no sample of its own, so Prometheus takes the plain one's time.
                selected.selection.modifier = None;
                let node = self.instant(function, *selected, &span)?;
                Ok(self.builder.nodes[node].op.clone())
            }
            _ if function == Function::Timestamp => Ok(Op::Timestamp { input: self.vector(term)? }),
            _ => {
                let input = self.vector(term)?;
                Ok(Op::Set {
                    operator: SetOperator::Unless,
                    left: input,
                    right: input,
                    matching: Matching::default(),
                })
            }
        }
    }
}
