//! The times that an expression reads, when each of its points is an instant query.

use std::collections::BTreeMap;

use windrow_kernels::Dialect;

use super::INSTANT_STEP_MS;
use super::bound::{rollup_lookahead, rollup_lookback};
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::period::Period;
use crate::plan::{At, Duration, Kind, Op, Plan, Rollup};

/// When a node is evaluated or read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InstantReach {
    /// From the expression's time.
    relative: Option<Period>,
    /// From the epoch, through `@`.
    pinned: Option<Period>,
    /// The longest step of the subqueries around it.
    step_ms: i64,
}

impl InstantReach {
    /// What is read to evaluate `times`.
    pub(crate) fn of(self, times: Period) -> Period {
        let relative = self.relative.map(|relative| relative.plus(times));
        relative.into_iter().chain(self.pinned).reduce(Period::hull).unwrap_or(times)
    }

    /// Whether it may read what is later than the expression's time.
    pub(crate) fn looks_ahead(self) -> bool {
        self.pinned.is_some() || self.relative.is_some_and(|relative| relative.last > 0)
    }

    fn add(&mut self, other: Self) {
        other.relative.into_iter().for_each(|period| period.add_to(&mut self.relative));
        other.pinned.into_iter().for_each(|period| period.add_to(&mut self.pinned));
        self.step_ms = self.step_ms.max(other.step_ms);
    }

    /// The reach of the series that a rollup with this reach reads.
    fn through(mut self, rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> Result<Self> {
        let step_ms = if dialect == Dialect::PromQl { 0 } else { self.step_ms.max(INSTANT_STEP_MS) };
        let mut rollup = rollup.clone();
        let selection = &mut rollup.selection;
        for duration in selection.window.iter_mut().chain(&mut selection.step).chain([&mut selection.offset])
        {
            *duration = Duration::Fixed(duration.resolve(step_ms, 0)?);
        }
        self.step_ms = selection.step.as_ref().and_then(Duration::fixed).unwrap_or(0).max(self.step_ms);
        match selection.at.take() {
            Some(At::Time(time)) => (self.relative, self.pinned) = (None, Some(Period::at(time))),
            Some(At::Start | At::End) => Period::at(0).add_to(&mut self.relative),
            None => {}
        }
        let first = rollup_lookback(&rollup, dialect, is_subquery).and_then(i64::checked_neg);
        let seen = Period::at(first.ok_or(TIME_OVERFLOW)?).hull(Period::at(rollup_lookahead(
            &rollup,
            dialect,
            is_subquery,
        )));
        let [relative, pinned] = [self.relative, self.pinned].map(|period| Some(period?.plus(seen)));
        Ok(Self { relative, pinned, ..self })
    }
}

/// The scans below `root`, each with its reach.
pub(crate) fn instant_scans(plan: &Plan, root: usize) -> Result<Vec<(usize, InstantReach)>> {
    let mut pending =
        BTreeMap::from([(root, InstantReach { relative: Some(Period::at(0)), ..InstantReach::default() })]);
    let mut scans = Vec::new();
    while let Some((position, reach)) = pending.pop_last() {
        let node = &plan.nodes[position];
        scans.extend(node.op.gives_samples().then_some((position, reach)));
        for (nth, input) in node.op.inputs().into_iter().enumerate() {
            pending.entry(input).or_default().add(match &node.op {
                Op::Rollup(rollup) if nth == 0 => {
                    reach.through(rollup, node.dialect, plan.kinds[input] != Kind::Samples)?
                }
                Op::At { .. } => {
                    return Err(Error::Unsupported(
                        "in a rule, `@` with a time that series decide".to_owned(),
                    ));
                }
                _ => reach,
            });
        }
    }
    Ok(scans)
}
