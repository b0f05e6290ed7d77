//! Calls of rollup functions, read by their rows in the function table.

use windrow_kernels::{Argument, Function, Signature};

use super::arguments::Arguments;
use super::term::{Form, RollupInput, Term, without_input};
use super::translator::QueryTranslator;
use crate::error::{Result, TextSpan};
use crate::plan::{
    At, Binary, Call, Clock, Duration, Float, ListFunction, NodeIndex, Op, Operator, Rollup, Selection,
    Transform, truncate,
};

impl QueryTranslator<'_> {
    pub(super) fn rollup(&mut self, signature: &Signature, arguments: &mut Arguments) -> Result<Op> {
        let mut rollup = without_input(signature.function());
        let mut series = None;
        for argument in signature.arguments() {
            match argument {
                Argument::Series => series = Some(self.rollup_input(arguments.next(self)?)?),
                Argument::Scalar => rollup.parameters.push(self.scalar(arguments.next(self)?)?),
                Argument::Scalars => {
                    while arguments.remaining() > 1 {
                        rollup.parameters.push(self.scalar(arguments.next(self)?)?);
                    }
                }
                Argument::Label => rollup.label = Some(self.text(arguments.next(self)?)?),
                Argument::Output => {
                    if let Some(term) = arguments.optional() {
                        rollup.outputs.push(self.text(term)?);
                    }
                }
                // The functions of `aggr_over_time`.
                _ => {
                    rollup.outputs = match arguments.next(self)? {
                        Term { form: Form::Texts(names), .. } => names,
                        name => vec![self.text(name)?],
                    };
                }
            }
        }
        let span = &arguments.span;
        let mut selected = series.ok_or_else(|| self.query.error(span, "the function takes no series"))?;
        if rollup.function != Function::AbsentOverTime {
            return self.rollup_over(rollup, *selected, span);
        }
        // With their names, series of several metrics cannot collide.
        let matchers = selected.matchers.take();
        let present = Rollup { function: Function::PresentOverTime, keep_name: true, ..rollup };
        let present = self.rollup_over(present, *selected, span)?;
        let input = self.add(span, present)?;
        Ok(Op::absent(self.builder.dialect, input, &matchers.unwrap_or_default()))
    }

    /// `rollup` of what is `selected`.
    pub(super) fn rollup_over(
        &mut self,
        rollup: Rollup,
        selected: RollupInput,
        span: &TextSpan,
    ) -> Result<Op> {
        let RollupInput { inputs, mut selection, mut time, .. } = selected;
        if let Some(node) = time
            && self.fold_time(&mut selection, node)
        {
            time = None;
        }
        let op = if let [input] = inputs[..] {
            Op::Rollup(Rollup { input, selection, ..rollup })
        } else {
            // Each group is rolled up by itself. The name must stay until the copies of a series that several
            // groups select have been deduplicated.
            let of_group = |input| {
                Op::Rollup(Rollup { input, selection: selection.clone(), keep_name: true, ..rollup.clone() })
            };
            let groups =
                inputs.into_iter().map(|input| self.add(span, of_group(input))).collect::<Result<_>>()?;
            let keep_name = rollup.keeps_name(self.builder.dialect);
            Op::Call(Call { keep_name, ..Call::new(Transform::List(ListFunction::SelectorGroups), groups) })
        };
        let Some(time) = time else { return Ok(op) };
        Ok(Op::At { input: self.add(span, op)?, time })
    }

    /// Makes the `time` of an `@` part of `selection`, if it is known without any series. That holds for a
    /// number, and for a bound of the query plus or minus a number. Returns whether it did.
    fn fold_time(&self, selection: &mut Selection, time: NodeIndex) -> bool {
        let (anchor, added_seconds) = match &self.builder.nodes[time].op {
            Op::Binary(Binary { operator: Operator::Add, left, right, .. }) => (*left, self.constant(*right)),
            Op::Binary(Binary { operator: Operator::Subtract, left, right, .. }) => {
                (*left, self.constant(*right).map(|seconds| -seconds))
            }
            _ => (time, Some(0.0)),
        };
        let at = match self.builder.nodes[anchor].op {
            Op::Clock(Clock::Start | Clock::Time) => Some(At::Start),
            Op::Clock(Clock::End) => Some(At::End),
            Op::Number(Float(seconds)) => truncate(seconds * 1e3).ok().map(At::Time),
            _ => None,
        };
        let (Duration::Fixed(offset) | Duration::Steps { plus_ms: offset, .. }) = &mut selection.offset
        else {
            return false;
        };
        let (Some(at), Some(added_seconds)) = (at, added_seconds) else { return false };
        let Ok(added_ms) = truncate((added_seconds * 1e3).floor()) else { return false };
        let Some(moved) = offset.checked_sub(added_ms) else { return false };
        *offset = moved;
        selection.at = Some(at);
        true
    }

    /// To MetricsQL, anything but a selector is a subquery even without brackets.
    fn rollup_input(&mut self, term: Term) -> Result<Box<RollupInput>> {
        match term.form {
            Form::RollupInput(selected) if selected.has_brackets || !self.is_promql() => Ok(selected),
            _ if self.is_promql() => Err(self.query.error(&term.span, "expected a range, such as m[5m]")),
            _ => Ok(RollupInput::subquery(self.vector(term)?)),
        }
    }
}
