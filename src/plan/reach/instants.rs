//! The times that an expression reads, when each of its points is an instant query.

use std::collections::BTreeMap;

use windrow_kernels::Dialect;

use super::INSTANT_STEP_MS;
use super::bound::{rollup_lookahead, rollup_lookback};
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::period::Period;
use crate::plan::{At, Duration, NodeIndex, NodeKind, Op, Plan, Rollup};

/// When a node is evaluated or read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InstantReach {
    /// As distances from the expression's time.
    relative: Option<Period>,
    /// As times since the epoch, where an `@` pins them.
    pinned: Option<Period>,
    /// The longest step of the subqueries around it.
    step_ms: i64,
}

impl InstantReach {
    /// What is read to evaluate `times`.
    pub(crate) fn times_read(self, times: Period) -> Period {
        let relative = self.relative.map(|relative| relative.plus(times));
        relative.into_iter().chain(self.pinned).reduce(Period::hull).unwrap_or(times)
    }

    /// Whether it may read what is later than the expression's time.
    pub(crate) fn looks_ahead(self) -> bool {
        self.pinned.is_some() || self.relative.is_some_and(|relative| relative.last > 0)
    }

    /// Widens it to hold `other` too.
    fn add(&mut self, other: Self) {
        if let Some(period) = other.relative {
            period.add_to(&mut self.relative);
        }
        if let Some(period) = other.pinned {
            period.add_to(&mut self.pinned);
        }
        self.step_ms = self.step_ms.max(other.step_ms);
    }

    /// The reach of the series that a rollup with this reach reads.
    fn through(mut self, rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> Result<Self> {
        // In a copy whose durations are fixed and that has no `@`, the lookback is bounded.
        let mut rollup = rollup.clone();
        let selection = &mut rollup.selection;
        let step_ms = if dialect == Dialect::PromQl { 0 } else { self.step_ms.max(INSTANT_STEP_MS) };
        let durations = [selection.window.as_mut(), selection.step.as_mut(), Some(&mut selection.offset)];
        for duration in durations.into_iter().flatten() {
            *duration = Duration::Fixed(duration.resolve(step_ms, 0)?);
        }
        self.step_ms = selection.step.as_ref().and_then(Duration::fixed).unwrap_or(0).max(self.step_ms);
        match selection.at.take() {
            Some(At::Time(time)) => {
                self.relative = None;
                self.pinned = Some(Period::at(time));
            }
            Some(At::Start | At::End) => Period::at(0).add_to(&mut self.relative),
            None => {}
        }
        let lookback = rollup_lookback(&rollup, dialect, is_subquery);
        let first = lookback.and_then(i64::checked_neg).ok_or(TIME_OVERFLOW)?;
        let last = rollup_lookahead(&rollup, dialect, is_subquery);
        let read = Period::at(first).hull(Period::at(last));
        Ok(Self {
            relative: self.relative.map(|period| period.plus(read)),
            pinned: self.pinned.map(|period| period.plus(read)),
            step_ms: self.step_ms,
        })
    }
}

/// What is refused. The compiler folds the times that it names into a rollup's selection. Any other time is
/// known only as the query runs, whether or not it comes from series.
const COMPUTED_TIME: &str = "in a rule, `@` with a computed time, other than a number or `start()`, `end()` \
                             or `time()` plus or minus a number,";

/// The scans below `root`, each with its reach.
pub(crate) fn instant_scans(plan: &Plan, root: NodeIndex) -> Result<Vec<(NodeIndex, InstantReach)>> {
    let at_own_time = InstantReach { relative: Some(Period::at(0)), ..InstantReach::default() };
    let mut pending = BTreeMap::from([(root, at_own_time)]);
    let mut scans = Vec::new();
    while let Some((position, reach)) = pending.pop_last() {
        let node = &plan.nodes[position];
        if matches!(node.op, Op::At { .. }) {
            return Err(Error::Unsupported(COMPUTED_TIME.to_owned()));
        }
        if node.op.gives_samples() {
            scans.push((position, reach));
        }
        for (nth, input) in node.op.inputs().into_iter().enumerate() {
            let input_reach = match &node.op {
                Op::Rollup(rollup) if nth == 0 => {
                    let is_subquery = plan.kinds[input] != NodeKind::Samples;
                    reach.through(rollup, node.dialect, is_subquery)?
                }
                _ => reach,
            };
            pending.entry(input).or_default().add(input_reach);
        }
    }
    Ok(scans)
}

#[cfg(test)]
mod tests {
    use super::{Dialect, Plan, instant_scans};

    #[test]
    fn a_refused_time_need_not_come_from_series() {
        let scans = |query: &str| {
            let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
            instant_scans(&plan, plan.roots[0])
        };
        assert!(scans("m @ (end() - 1m)").is_ok());
        for query in ["m @ (end() - step())", "m @ now()", "m @ timestamp(n)"] {
            let message = scans(query).unwrap_err().to_string();
            assert!(message.contains("`@` with a computed time, other than a number"), "{query}: {message}");
        }
    }
}
