//! Calls of transforms and aggregations.

use windrow_kernels::{Function, Modifier};

use super::arguments::{Arguments, CallOperands};
use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::compile::syntax::Callee;
use crate::error::Result;
use crate::labels::{Grouping, parse_number};
use crate::plan::{
    Aggregate, Aggregation, Argument, Call, Float, Histogram, ListFunction, Matching, NodeKind, Op, Operator,
    Relabel, SetOperator, SortKey, Transform,
};

impl QueryTranslator<'_> {
    pub(super) fn aggregate(
        &mut self,
        function: Aggregation,
        grouping: Grouping,
        limit: usize,
        mut arguments: Arguments,
    ) -> Result<Form> {
        let takes_several = !self.is_promql() && function.takes_several_lists();
        let expected = if takes_several { &[Argument::Vectors] } else { function.row().arguments };
        let CallOperands { input, parameters, label, mut texts, .. } =
            self.operands(expected, &mut arguments)?;
        self.expect_no_more(&mut arguments)?;
        let label = label.or(texts.pop().filter(|text| !text.is_empty()));
        let aggregate = Aggregate { label, limit, ..Aggregate::new(function, input, grouping) };
        if parameters.is_empty() {
            return self.add(&arguments.span, Op::Aggregate(aggregate)).map(Form::Node);
        }
        // Only `quantiles` has several numbers, and each makes a node.
        let mut nodes = Vec::new();
        for parameter in parameters {
            let op = Op::Aggregate(Aggregate { parameter: Some(parameter), ..aggregate.clone() });
            nodes.push(self.add(&arguments.span, op)?);
        }
        self.concatenated(nodes, &arguments.span).map(Form::Node)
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
            // MetricsQL has no scalar type, so its `vector` changes nothing.
            Callee::Transform(Transform::Vector) if !self.is_promql() => {
                let input = self.node(arguments.next(self)?)?;
                match self.builder.kinds[input] {
                    NodeKind::Scalar => Op::ToVector { input },
                    _ => Op::Call(Call::new(Transform::List(ListFunction::Concatenate), vec![input])),
                }
            }
            Callee::Transform(Transform::Scalar) if !self.is_promql() => match arguments.next(self)? {
                Term { form: Form::Text(text), .. } => {
                    Op::Number(Float(parse_number(&text).unwrap_or(f64::NAN)))
                }
                term => Op::ToScalar { input: self.vector(term)?, exactly_one: false },
            },
            Callee::Transform(transform) => self.transform(transform, &mut arguments)?,
        };
        self.expect_no_more(&mut arguments)?;
        let is_union = matches!(callee, Callee::Transform(Transform::List(ListFunction::Union)));
        let node = self.add(&arguments.span, op)?;
        Ok(if is_union { Form::Union(node) } else { Form::Node(node) })
    }

    fn expect_no_more(&self, arguments: &mut Arguments) -> Result<()> {
        let Some(extra) = arguments.optional() else { return Ok(()) };
        let message = format!("{} does not take this many arguments", arguments.name);
        Err(self.query.error(&extra.span, message))
    }

    fn transform(&mut self, transform: Transform, arguments: &mut Arguments) -> Result<Op> {
        let row = transform.row();
        let CallOperands { input, separate_inputs, matchers, parameters, label, mut texts, pattern } =
            self.operands(row.arguments, arguments)?;
        Ok(match transform {
            Transform::Math(function) => Op::Map {
                function,
                input,
                parameters,
                keep_name: row.keeps_name.contains(self.builder.dialect),
            },
            Transform::Generator(_) => {
                Op::Call(Call { parameters, texts, ..Call::new(transform, Vec::new()) })
            }
            Transform::AlongGrid(_) | Transform::Buckets(_) | Transform::Labels(_) | Transform::List(_) => {
                let inputs = separate_inputs.unwrap_or(vec![input]);
                Op::Call(Call { parameters, texts, pattern, ..Call::new(transform, inputs) })
            }
            Transform::Histogram(function) => Op::Histogram(Histogram { function, input, parameters, label }),
            Transform::Clock(clock) => Op::Clock(clock),
            Transform::Absent => Op::absent(self.builder.dialect, input, &matchers.unwrap_or_default()),
            Transform::LabelJoin => {
                let separator = texts.remove(0);
                Op::Relabel {
                    input,
                    label: label.unwrap_or_default(),
                    with: Relabel::Join { sources: texts, separator },
                }
            }
            Transform::LabelReplace => {
                let replacement = std::mem::take(&mut texts[0]);
                let source = std::mem::take(&mut texts[1]);
                let pattern = self.pattern(&texts[2], &arguments.span)?;
                Op::Relabel {
                    input,
                    label: label.unwrap_or_default(),
                    with: Relabel::Replace { source, pattern, replacement },
                }
            }
            Transform::MaxOf => Op::binary(Operator::MaxOf, parameters[0], parameters[1]),
            Transform::MinOf => Op::binary(Operator::MinOf, parameters[0], parameters[1]),
            Transform::Pi => Op::Number(Float(std::f64::consts::PI)),
            Transform::Scalar => Op::ToScalar { input, exactly_one: false },
            Transform::Sort => Op::Sort { input, by: SortKey::Value, descending: false },
            Transform::SortDesc => Op::Sort { input, by: SortKey::Value, descending: true },
            Transform::SortByLabel | Transform::SortByLabelDesc => {
                let by = SortKey::Labels(self.sort_labels(texts, arguments)?);
                Op::Sort { input, by, descending: transform == Transform::SortByLabelDesc }
            }
            Transform::SortByLabelNumeric | Transform::SortByLabelNumericDesc => {
                let by = SortKey::NumericLabels(self.sort_labels(texts, arguments)?);
                Op::Sort { input, by, descending: transform == Transform::SortByLabelNumericDesc }
            }
            Transform::Info | Transform::StartTimestamp | Transform::Timestamp => {
                let message = format!("{} reads its own arguments", row.name);
                return Err(self.query.error(&arguments.span, message));
            }
            Transform::Vector => Op::ToVector { input: parameters[0] },
        })
    }

    /// The `names` of the labels to sort by, of which MetricsQL wants at least one.
    fn sort_labels(&self, names: Vec<String>, arguments: &mut Arguments) -> Result<Vec<String>> {
        if names.is_empty() && !self.is_promql() {
            return Err(arguments.too_few(self));
        }
        Ok(names)
    }

    /// Directly over an instant selector, `timestamp` gives the time of the sample, and not that of the
    /// point. Over anything else, `start_timestamp` gives nothing.
    fn timestamp(&mut self, function: Function, term: Term) -> Result<Op> {
        let span = term.span.clone();
        match term.form {
            Form::RollupInput(mut selected)
                if !selected.has_brackets && selected.selection.modifier != Some(Modifier::Anchored) =>
            {
                // A smoothed selector has no sample of its own, so Prometheus takes the plain one's time.
                selected.selection.modifier = None;
                let node = self.instant(function, *selected, &span)?;
                Ok(self.builder.nodes[node].op.clone())
            }
            _ if function == Function::Timestamp => Ok(Op::Timestamp { input: self.vector(term)? }),
            // `v unless v` has no series, and still fails where `v` does.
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
