//! Calls of rollup functions, read by their rows in the function table.

use windrow_kernels::{Argument, Function, Signature};

use super::arguments::Arguments;
use super::term::{Form, Selected, Term};
use super::translator::Translator;
use crate::error::{Result, Span};
use crate::plan::{
    At, Binary, Call, Clock, Duration, ListFunction, Op, Operator, Rollup, Selection, Transform, truncate,
};

impl Translator<'_> {
    pub(super) fn rollup(&mut self, signature: &Signature, arguments: &mut Arguments) -> Result<Op> {
        let mut rollup = Rollup::new(signature.function(), 0, Selection::default(), Vec::new());
        let mut series = None;
        for argument in signature.arguments() {
            match argument {
                Argument::Series => series = Some(self.range(arguments.next(self)?)?),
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
        let span = &arguments.span;
        let mut selected = series.ok_or_else(|| self.query.error(span, "the function takes no series"))?;
        if rollup.function != Function::AbsentOverTime {
            return self.over(rollup, *selected, span);
        }
        // With their names, series of several metrics cannot collide.
        let matchers = selected.matchers.take();
        let present = self.over(
            Rollup { function: Function::PresentOverTime, keep_name: true, ..rollup },
            *selected,
            span,
        )?;
        let input = self.add(span, present)?;
        Ok(Op::absent(self.builder.dialect, input, &matchers.unwrap_or_default()))
    }

    /// `rollup` of what is `selected`.
    pub(super) fn over(&mut self, rollup: Rollup, selected: Selected, span: &Span) -> Result<Op> {
        let Selected { inputs, mut selection, time, .. } = selected;
        let time = time.filter(|&time| !self.pin(&mut selection, time));
        let op = if let [input] = inputs[..] {
            Op::Rollup(Rollup { input, selection, ..rollup })
        } else {
            // Each group is rolled up by itself. The name must stay until a series that is in two has become
            // one.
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
    /// number, and for a bound of the query plus or minus one.
    fn pin(&self, selection: &mut Selection, time: usize) -> bool {
        let (anchor, later) = match &self.builder.nodes[time].op {
            Op::Binary(Binary { operator: Operator::Add, left, right, .. }) => (*left, self.constant(*right)),
            Op::Binary(Binary { operator: Operator::Subtract, left, right, .. }) => {
                (*left, self.constant(*right).map(|seconds| -seconds))
            }
            _ => (time, Some(0.0)),
        };
        let at = match self.builder.nodes[anchor].op {
            Op::Clock(Clock::Start | Clock::Time) => Some(At::Start),
            Op::Clock(Clock::End) => Some(At::End),
            Op::Number(seconds) => truncate(seconds.0 * 1e3).ok().map(At::Time),
            _ => None,
        };
        let (Duration::Fixed(offset) | Duration::Steps { plus_ms: offset, .. }) = &mut selection.offset
        else {
            return false;
        };
        let moved = later.and_then(|seconds| offset.checked_sub(truncate((seconds * 1e3).floor()).ok()?));
        let Some((at, moved)) = at.zip(moved) else { return false };
        *offset = moved;
        selection.at = Some(at);
        true
    }

    /// To MetricsQL, anything but a selector is a subquery even without brackets.
    fn range(&mut self, term: Term) -> Result<Box<Selected>> {
        match term.form {
            Form::Selected(selected) if selected.has_brackets || !self.is_promql() => Ok(selected),
            _ if self.is_promql() => Err(self.query.error(&term.span, "expected a range, such as m[5m]")),
            _ => Ok(Selected::subquery(self.vector(term)?)),
        }
    }
}
