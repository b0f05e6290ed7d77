//! The scans that a host must plan before a run starts, as a SQL engine does.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use windrow_kernels::{Grid, Mode};

use super::window::QueryGrid;
use crate::error::Result;
use crate::labels::Matcher;
use crate::plan::Plan;
use crate::plan::lower::are_near;
use crate::time::format_time;

/// One scan of a table of samples.
#[derive(Clone, Debug)]
pub struct TableScan {
    /// It needs the series that pass all of these.
    pub matchers: Vec<Matcher>,
    /// It needs their samples at these times.
    pub times_ms: RangeInclusive<i64>,
    /// The only labels that affect the result, if some do not. Series must still be told apart.
    pub labels: Option<BTreeSet<String>>,
}

impl TableScan {
    /// The scans of `plan` on `grid`. Each request of a whole or a partial run [lies within](Self::serves)
    /// one.
    ///
    /// # Errors
    ///
    /// As for [`Plan::scans`].
    pub fn of(plan: &Plan, grid: Grid) -> Result<Vec<Self>> {
        let mut scans: Vec<Self> = Vec::new();
        plan.find_scans(
            &plan.roots,
            QueryGrid { grid, mode: Mode::Range },
            &mut |node, times_ms, labels| {
                let matchers = plan.matchers(node).to_vec();
                let tested = matchers.iter().map(|matcher| matcher.label().to_owned());
                let labels = labels.map(|labels| labels.iter().cloned().chain(tested).collect());
                let mut scan = Self { matchers, times_ms, labels };
                // A run may make one pass of any two scans that are near in time, so they become one.
                while let Some(near) = scans.iter().position(|other| {
                    other.has_matchers(&scan.matchers) && are_near(&other.times_ms, &scan.times_ms)
                }) {
                    scan.add(scans.remove(near));
                }
                scans.push(scan);
            },
        )?;
        Ok(scans)
    }

    fn add(&mut self, other: Self) {
        let (first, last) = other.times_ms.into_inner();
        self.times_ms = first.min(*self.times_ms.start())..=last.max(*self.times_ms.end());
        match (&mut self.labels, other.labels) {
            (Some(ours), Some(theirs)) => ours.extend(theirs),
            _ => self.labels = None,
        }
    }

    fn has_matchers(&self, matchers: &[Matcher]) -> bool {
        let is_same = |(ours, theirs): (&Matcher, &Matcher)| {
            ours.label() == theirs.label()
                && ours.operator() == theirs.operator()
                && ours.value() == theirs.value()
        };
        self.matchers.len() == matchers.len() && self.matchers.iter().zip(matchers).all(is_same)
    }

    /// Whether it gives all that a request for these `matchers` and times asks for.
    pub fn serves(&self, matchers: &[Matcher], times_ms: &RangeInclusive<i64>) -> bool {
        self.has_matchers(matchers)
            && self.times_ms.contains(times_ms.start())
            && self.times_ms.contains(times_ms.end())
    }
}

/// As a host's `EXPLAIN` shows it.
impl fmt::Display for TableScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = format_time(*self.times_ms.start());
        let last = format_time(*self.times_ms.end());
        write!(f, "scan=[{} from {first} to {last}]", Matcher::format_all(&self.matchers))
    }
}
