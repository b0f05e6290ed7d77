//! The operators that choose samples.

use windrow_kernels::Function;

use super::expression::operands;
use super::filter::conditions;
use super::json::{JsonField, unsupported};
use super::output::{NodeOutput, SampleSource};
use super::translator::PlannerTranslator;
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::labels::Matcher;
use crate::plan::{At, Duration, Op, Selection};

impl PlannerTranslator<'_> {
    pub(super) fn scan(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (kind, source) = operator.only(&["source", "predicates", "schema"])?.get("source")?.variant()?;
        if kind != "TimeSeries" {
            return Err(unsupported("source", kind));
        }
        let mut matchers = vec![Matcher::metric(source.get("metric")?.text()?)];
        let columns = operator.get("schema")?.get("fields")?.items()?;
        for predicate in operator.get("predicates")?.items()? {
            for condition in conditions(predicate)? {
                let (name, compare) = condition.variant()?;
                let (operator, left, right) = operands(compare).map_err(|error| {
                    if name == "Compare" { error } else { unsupported("predicate", name) }
                })?;
                let column = columns.get(left.get("Column")?.position()?).ok_or_else(|| left.invalid())?;
                matchers.push(self.matcher(column.get("name")?.text()?, operator, right)?);
            }
        }
        Ok(NodeOutput::Timeline(SampleSource {
            input: self.builder.add(Op::scan(matchers))?,
            selection: Selection::default(),
            summary: None,
        }))
    }

    pub(super) fn time_shift(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let shift = operator.only(&["shift", "child"])?.get("shift")?.only(&["offset_ms", "at"])?;
        let mut output = self.output_of(operator.get("child")?)?.clone();
        let (NodeOutput::Timeline(SampleSource { selection, .. })
        | NodeOutput::Window(SampleSource { selection, .. })) = &mut output
        else {
            return Err(Error::plan(None, "only samples, panes and subqueries can be shifted"));
        };
        // An inner `@` pins the time, whatever is shifted outside it.
        if selection.at.is_none() {
            let inner_ms = selection.offset.fixed().ok_or(TIME_OVERFLOW)?;
            let outer_ms = shift.get("offset_ms").and_then(JsonField::parse).or(Err(TIME_OVERFLOW))?;
            selection.offset = Duration::Fixed(inner_ms.checked_add(outer_ms).ok_or(TIME_OVERFLOW)?);
            selection.at = match shift.optional("at").map(JsonField::variant).transpose()? {
                None => None,
                Some(("Start", _)) => Some(At::Start),
                Some(("End", _)) => Some(At::End),
                Some(("Timestamp", time)) => Some(At::Time(time.parse()?)),
                Some((name, _)) => return Err(unsupported("`at`", name)),
            };
        }
        Ok(output)
    }

    pub(super) fn time_range(&mut self, operator: JsonField<'_>, child: JsonField<'_>) -> Result<NodeOutput> {
        let NodeOutput::Timeline(mut source) = self.output_of(child)?.clone() else {
            return Err(Error::plan(None, "a range must read a scan or a chain"));
        };
        operator.only(&["range", "kind", "child", "levels", "labels", "reads_unsealed_window"])?;
        source.selection.window = Some(Duration::Fixed(operator.get("range")?.duration_ms()?));
        match operator.get_or("kind", "range")? {
            "range" => Ok(NodeOutput::Window(source)),
            "instant" if source.summary.is_none() => {
                self.rollup(Function::InstantSelector, &source, &[]).map(NodeOutput::Values)
            }
            kind => Err(unsupported("range kind", kind)),
        }
    }

    pub(super) fn subquery(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        operator.only(&["range", "resolution", "child"])?;
        let step_ms = match operator.optional("resolution") {
            Some(resolution) => resolution.duration_ms()?,
            None => self.builder.subquery_step_ms,
        };
        let window_ms = operator.get("range")?.duration_ms()?;
        let selection = Selection { step: Some(Duration::Fixed(step_ms)), ..Selection::window_ms(window_ms) };
        let input = self.vector_of(operator.get("child")?)?;
        Ok(NodeOutput::Window(SampleSource { input, selection, summary: None }))
    }
}
