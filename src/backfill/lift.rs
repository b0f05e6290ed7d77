//! Rewriting rules so that no chunk reads far into the past.
//!
//! A rollup with a long window is *lifted* out of its rule: it is evaluated for as many chunks at
//! once as its window is long, and the rule reads the stored points. The inner expression of a long
//! subquery is lifted too, which makes the subquery such a rollup. A selector with a distant offset
//! gets a scan of its own, so that the time between is not read.
//!
//! ```text
//! With chunks of 2 hours:   sum(rate(m[1d]))
//!
//! lifted unit   rate(m[1d])               evaluated for 12 chunks at once, and stored
//! the rule      sum(the stored points)    evaluated a chunk at a time
//! ```
//!
//! Without this, each of the 12 chunks would read a whole day of `m`.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use windrow_kernels::{Dialect, Function};

use super::clock::Cadence;
use crate::error::Result;
use crate::plan::lower::depends_on_range;
use crate::plan::{At, Duration, Kind, Op, Operand, Plan, PlanBuilder, Rollup, Selection};

/// A window or an offset of more chunks than this is long.
pub(super) const LONG_CHUNKS: i64 = 2;

/// An expression whose points are stored, and read through the stored node `scan`.
pub(super) struct Lifted {
    pub(super) root: usize,
    pub(super) cadence: Cadence,
    pub(super) scan: usize,
    /// The length of the window, if the expression is a rollup with a long one.
    pub(super) window_ms: Option<i64>,
}

/// Where in a rule a node stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// When it is evaluated. `None` if nothing may be lifted here.
    cadence: Option<Cadence>,
    /// The time of the `@` around it, and the sum of the offsets.
    shift: (Option<i64>, i64),
}

pub(super) struct Lifter<'a> {
    old: &'a Plan,
    dialect: Dialect,
    long_ms: i64,
    is_evaluated_alone: Vec<bool>,
    new: PlanBuilder,
    moved: BTreeMap<(usize, Place), usize>,
    /// The copy of each scan for each distance from the rule's time.
    scans: BTreeMap<(usize, Option<i64>, i64), usize>,
    lifted: Vec<Lifted>,
}

impl<'a> Lifter<'a> {
    /// Nothing is lifted that has a scan which `reads_a_cycle` below it, since that is known only a point at
    /// a time.
    pub(super) fn new(
        old: &'a Plan,
        dialect: Dialect,
        chunk_ms: i64,
        reads_a_cycle: impl Fn(usize) -> bool,
    ) -> Self {
        let mut is_over_cycle: Vec<bool> = Vec::new();
        for (position, node) in old.nodes.iter().enumerate() {
            let is_scan_of_one = node.op.gives_samples() && reads_a_cycle(position);
            is_over_cycle
                .push(is_scan_of_one || node.op.inputs().into_iter().any(|input| is_over_cycle[input]));
        }
        let either = depends_on_range(old).into_iter().zip(is_over_cycle).map(|(one, other)| one || other);
        Self {
            old,
            dialect,
            long_ms: chunk_ms.saturating_mul(LONG_CHUNKS),
            is_evaluated_alone: either.collect(),
            new: PlanBuilder::new(dialect),
            moved: BTreeMap::new(),
            scans: BTreeMap::new(),
            lifted: Vec::new(),
        }
    }

    /// Copies the expression at `root`, and returns the copy. Without a `cadence` it lifts nothing.
    pub(super) fn rule(&mut self, root: usize, cadence: Option<Cadence>) -> Result<usize> {
        let top = (root, Place { cadence, shift: (None, 0) });
        let mut pending = BTreeSet::from([top]);
        let mut found = Vec::new();
        while let Some(next) = pending.pop_last() {
            if !self.moved.contains_key(&next) {
                pending.extend(self.inputs(next));
                found.push(next);
            }
        }
        for next in found.into_iter().rev() {
            let copy = self.copy(next)?;
            self.moved.insert(next, copy);
        }
        self.new.root("", Operand(self.moved[&top]));
        Ok(self.moved[&top])
    }

    /// The new plan, whose nodes keep their numbers since a root needs each.
    pub(super) fn finish(self) -> Result<(Plan, Vec<Lifted>)> {
        Ok((self.new.build()?, self.lifted))
    }

    fn inputs(&self, (node, place): (usize, Place)) -> Vec<(usize, Place)> {
        let op = &self.old.nodes[node].op;
        let mut inputs: Vec<_> = op.inputs().into_iter().map(|input| (input, place)).collect();
        if let Op::Rollup(Rollup { selection, .. }) = op {
            // The points of a MetricsQL subquery depend on its range, so they cannot be shared.
            let is_shareable = place.cadence.is_some() && !self.is_evaluated_alone[node];
            let step = selection.step.as_ref().and_then(Duration::fixed).filter(|&step| step > 0);
            let (pin, offset) = match selection.at {
                Some(At::Time(time)) => (Some(time), 0),
                _ => place.shift,
            };
            inputs[0].1 = Place {
                cadence: step.filter(|_| is_shareable).map(|step| Cadence { step, phase: 0 }),
                shift: (pin, offset.saturating_add(selection.offset.fixed().unwrap_or(0))),
            };
        }
        inputs
    }

    fn copy(&mut self, (node, place): (usize, Place)) -> Result<usize> {
        let mut op = self.old.nodes[node].op.clone();
        let inputs = self.inputs((node, place));
        let mut copies = inputs.iter().map(|input| self.moved[input]);
        op.renumber_inputs(|old| copies.next().unwrap_or(old));
        match op {
            scan @ Op::Scan { .. } => {
                let (pin, offset) = place.shift;
                match self.scans.entry((node, pin, offset / self.long_ms)) {
                    Entry::Occupied(known) => Ok(*known.get()),
                    Entry::Vacant(new) => Ok(*new.insert(self.new.add_distinct(scan)?)),
                }
            }
            Op::Rollup(rollup) if !self.is_evaluated_alone[node] => {
                let window = rollup.selection.window.as_ref().and_then(Duration::fixed);
                match place.cadence.zip(window.filter(|&window| window > self.long_ms)) {
                    Some((cadence, window)) => self.lift_rollup(rollup, &inputs, cadence, window),
                    None => self.new.add(Op::Rollup(rollup)),
                }
            }
            op => self.new.add(op),
        }
    }

    /// Lifts a rollup with a long window if it can, and returns the node that stands for it. `rollup` refers
    /// to nodes of the new plan, and `inputs` to those of the old.
    fn lift_rollup(
        &mut self,
        mut rollup: Rollup,
        inputs: &[(usize, Place)],
        cadence: Cadence,
        window_ms: i64,
    ) -> Result<usize> {
        let (series, inner) = inputs[0];
        if let Some(cadence) = inner.cadence.filter(|_| self.old.kinds[series] != Kind::Samples) {
            rollup.input = self.lift(rollup.input, cadence, None, None)?;
            rollup.selection.step = None;
        } else if self.old.kinds[series] != Kind::Samples {
            return self.new.add(Op::Rollup(rollup));
        }
        let mut below_parameters = inputs[1..].iter().flat_map(|input| self.old.nodes_below(input.0));
        if below_parameters.any(|node| self.old.kinds[node] == Kind::Samples) {
            return self.new.add(Op::Rollup(rollup));
        }
        // The name is stored, since it may tell series apart, and dropped when the points are read.
        let keep_name = rollup.keeps_name(self.dialect);
        let root = self.new.add(Op::Rollup(Rollup { keep_name: true, ..rollup }))?;
        let scan = self.lift(root, cadence, Some(window_ms), self.old.metric_of(series))?;
        // Both give a lone sample as it is.
        let function =
            if self.dialect == Dialect::PromQl { Function::LastOverTime } else { Function::SumOverTime };
        self.new.add(Op::Rollup(Rollup {
            keep_name,
            drop_name: !keep_name,
            ..Rollup::new(function, scan, Selection::window_ms(1), vec![])
        }))
    }

    /// Returns the node that gives the points of `root`, which all have the name `metric` if that is given.
    fn lift(
        &mut self,
        root: usize,
        cadence: Cadence,
        window_ms: Option<i64>,
        metric: Option<&str>,
    ) -> Result<usize> {
        let is_same =
            |known: &&Lifted| (known.root, known.cadence, known.window_ms) == (root, cadence, window_ms);
        if let Some(known) = self.lifted.iter().find(is_same) {
            return Ok(known.scan);
        }
        let scan = self.new.add(Op::Stored { id: self.lifted.len(), metric: metric.map(str::to_owned) })?;
        self.new.root("", Operand(root));
        self.lifted.push(Lifted { root, cadence, scan, window_ms });
        Ok(scan)
    }
}
