//! Calls of rollup functions, read by their rows in the function table.

use windrow_kernels::{Argument, Function, Signature};

use super::arguments::Arguments;
use super::term::{Form, Selected, Term};
use super::translator::Translator;
use crate::error::Result;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::{Op, Rollup, Selection};

impl Translator<'_> {
    pub(super) fn rollup(&mut self, signature: &Signature, arguments: &mut Arguments) -> Result<Op> {
        let mut rollup = Rollup::new(signature.function(), 0, Selection::default(), Vec::new());
        let mut matchers = None;
        for argument in signature.arguments() {
            match argument {
                Argument::Series => {
                    let selected = self.range(arguments.next(self)?)?;
                    (rollup.input, rollup.selection, matchers) =
                        (selected.input, selected.selection, selected.matchers);
                }
                Argument::Scalar => rollup.parameters.push(self.scalar(arguments.next(self)?)?),
                Argument::Scalars => {
                    while arguments.remaining() > 1 {
                        rollup.parameters.push(self.scalar(arguments.next(self)?)?);
                    }
                }
                Argument::Label => rollup.label = Some(self.text(arguments.next(self)?)?),
                Argument::Output => {
                    rollup.outputs.extend(arguments.optional().map(|term| self.text(term)).transpose()?)
                }
                _ => {
                    rollup.outputs = match arguments.next(self)? {
                        Term { form: Form::Texts(names), .. } => names,
                        name => vec![self.text(name)?],
                    };
                }
            }
        }
        if rollup.function != Function::AbsentOverTime {
            return Ok(Op::Rollup(rollup));
        }
        // With their names, series of several metrics cannot collide.
        let present = Rollup { function: Function::PresentOverTime, keep_name: true, ..rollup };
        let input = self.add(&arguments.span, Op::Rollup(present))?;
        Ok(self.absent(input, matchers))
    }

    /// To MetricsQL, anything but a selector is a subquery even without brackets.
    fn range(&mut self, term: Term) -> Result<Box<Selected>> {
        match term.form {
            Form::Selected(selected) if selected.has_brackets || !self.is_promql() => Ok(selected),
            _ if self.is_promql() => Err(self.query.error(&term.span, "expected a range, such as m[5m]")),
            _ => Ok(Selected::new(self.vector(term)?, None)),
        }
    }

    /// The result has the labels that a selector's `matchers` pin down.
    pub(super) fn absent(&self, input: usize, matchers: Option<Vec<Matcher>>) -> Op {
        let (mut labels, mut pinned) = (std::collections::BTreeMap::new(), std::collections::HashSet::new());
        for matcher in matchers.iter().flatten().filter(|matcher| matcher.label() != METRIC_NAME) {
            let is_equality = matcher.is_equality();
            if is_equality && (pinned.insert(matcher.label()) || !self.is_promql()) {
                labels.insert(matcher.label().to_owned(), matcher.value().to_owned());
            } else if self.is_promql() {
                labels.remove(matcher.label());
            }
        }
        Op::Absent { input, labels: labels.into_iter().collect() }
    }
}
