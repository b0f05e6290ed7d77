//! What a planner node gives, and the operators that choose samples.
//!
//! The planner spells one rollup as a shift, a range, a state, a merge and a readout. Those become
//! nodes of ours only at the readout, when the function is known.

use windrow_kernels::Function;

use super::file::Json;
use super::summary::Summary;
use super::{Translator, unsupported};
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::labels::{Grouping, Matcher};
use crate::plan::{At, Duration, Op, Rollup, Selection};

#[derive(Clone)]
pub(super) enum Rows {
    /// Samples or panes at all times, perhaps shifted.
    Timeline(Stretch),
    /// Those of one window.
    Window(Stretch),
    /// The state of one or more windows.
    State(Vec<Stretch>, Summary),
    /// The state of a vector's values.
    StateOfValues(usize, Summary),
    /// A vector node.
    Values(usize),
}

#[derive(Clone)]
pub(super) struct Stretch {
    /// A scan, panes, or a subquery's vector.
    pub(super) input: usize,
    pub(super) selection: Selection,
    /// Set if the rows are panes. Panes at query time have a scan as their input.
    pub(super) summary: Option<Summary>,
}

impl Rows {
    pub(super) fn into_vector(self) -> Result<usize> {
        match self {
            Self::Values(vector) => Ok(vector),
            _ => Err(Error::plan(None, "expected finished values, found samples or state")),
        }
    }
}

impl Translator<'_> {
    pub(super) fn scan(&mut self, operator: Json<'_>) -> Result<Rows> {
        let (kind, source) = operator.only(&["source", "predicates", "schema"])?.get("source")?.variant()?;
        if kind != "TimeSeries" {
            return Err(unsupported("source", kind));
        }
        let mut matchers = vec![Matcher::metric(source.get("metric")?.text()?)];
        let columns = operator.get("schema")?.get("fields")?.items()?;
        for predicate in operator.get("predicates")?.items()? {
            let (name, compare) = predicate.variant()?;
            let (operator, left, right) = super::expression::operands(compare)
                .map_err(|error| if name == "Compare" { error } else { unsupported("predicate", name) })?;
            let label = columns
                .get(left.get("Column")?.position()?)
                .ok_or_else(|| left.invalid())?
                .get("name")?
                .text()?;
            let value = right.get("Literal")?.get("Utf8")?.text()?;
            let matcher = match operator {
                "Eq" => Matcher::equal(label, value),
                "Ne" => Matcher::not_equal(label, value),
                "Regex" => Matcher::regex(label, value)?,
                "NotRegex" => Matcher::not_regex(label, value)?,
                _ => return Err(unsupported("label comparison", operator)),
            };
            matcher.count_towards(&mut self.builder.patterns)?;
            matchers.push(matcher);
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
            operator.only(&["range", "kind", "child", "levels"])?.get("range")?.duration_ms()?,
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

    pub(super) fn rollup(
        &mut self,
        function: Function,
        window: &Stretch,
        parameters: &[f64],
    ) -> Result<usize> {
        let parameters = self.numbers(parameters)?;
        self.builder.add(Op::Rollup(Rollup::new(
            function,
            window.input,
            window.selection.clone(),
            parameters,
        )))
    }

    pub(super) fn numbers(&mut self, numbers: &[f64]) -> Result<Vec<usize>> {
        numbers.iter().map(|&number| Ok(self.builder.number(number)?.0)).collect()
    }

    /// An aggregation across series.
    pub(super) fn across(
        &mut self,
        function: crate::plan::Aggregation,
        grouping: &Grouping,
        input: usize,
        parameter: Option<f64>,
    ) -> Result<usize> {
        let parameter = parameter.map(|number| self.builder.number(number)).transpose()?;
        Ok(self.builder.aggregate(function, grouping.clone(), crate::plan::Vector(input), parameter)?.0)
    }
}
