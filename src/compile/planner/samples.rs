//! The operators that choose samples.

use windrow_kernels::Function;

use super::expression::operands;
use super::file::{Json, unsupported};
use super::filter::conditions;
use super::rows::{Rows, Stretch};
use super::translator::Translator;
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::labels::Matcher;
use crate::plan::{At, Duration, Selection};

impl Translator<'_> {
    pub(super) fn scan(&mut self, operator: Json<'_>) -> Result<Rows> {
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
        Ok(Rows::Timeline(Stretch {
            input: self.builder.scan(matchers)?.0,
            selection: Selection::default(),
            summary: None,
        }))
    }

    pub(super) fn time_shift(&mut self, operator: Json<'_>) -> Result<Rows> {
        let shift = operator.only(&["shift", "child"])?.get("shift")?.only(&["offset_ms", "at"])?;
        let mut rows = self.input(operator.get("child")?)?.1.clone();
        let (Rows::Timeline(Stretch { selection, .. }) | Rows::Window(Stretch { selection, .. })) = &mut rows
        else {
            return Err(Error::plan(None, "only samples, panes and subqueries can be shifted"));
        };
        // An inner `@` pins the time, whatever is shifted outside it.
        if selection.at.is_none() {
            let offset = selection
                .offset
                .fixed()
                .and_then(|offset| offset.checked_add(shift.get("offset_ms").ok()?.parse().ok()?));
            selection.offset = Duration::Fixed(offset.ok_or(TIME_OVERFLOW)?);
            selection.at = match shift.optional("at").map(Json::variant).transpose()? {
                None => None,
                Some(("Start", _)) => Some(At::Start),
                Some(("End", _)) => Some(At::End),
                Some(("Timestamp", time)) => Some(At::Time(time.parse()?)),
                Some((name, _)) => return Err(unsupported("`at`", name)),
            };
        }
        Ok(rows)
    }

    pub(super) fn time_range(&mut self, operator: Json<'_>, child: Json<'_>) -> Result<Rows> {
        let Rows::Timeline(mut stretch) = self.input(child)?.1.clone() else {
            return Err(Error::plan(None, "a range must read a scan or a chain"));
        };
        stretch.selection.window = Some(Duration::Fixed(
            operator
                .only(&["range", "kind", "child", "levels", "labels", "reads_unsealed_window"])?
                .get("range")?
                .duration_ms()?,
        ));
        match operator.optional("kind").map_or(Ok("range"), Json::text)? {
            "range" => Ok(Rows::Window(stretch)),
            "instant" if stretch.summary.is_none() => {
                self.rollup(Function::InstantSelector, &stretch, &[]).map(Rows::Values)
            }
            kind => Err(unsupported("range kind", kind)),
        }
    }

    pub(super) fn subquery(&mut self, operator: Json<'_>) -> Result<Rows> {
        let step = operator
            .only(&["range", "resolution", "child"])?
            .optional("resolution")
            .map(Json::duration_ms)
            .transpose()?;
        let step = Some(Duration::Fixed(step.unwrap_or(self.builder.subquery_step_ms)));
        let selection = Selection { step, ..Selection::window_ms(operator.get("range")?.duration_ms()?) };
        Ok(Rows::Window(Stretch { input: self.vector(operator, "child")?.1, selection, summary: None }))
    }
}
