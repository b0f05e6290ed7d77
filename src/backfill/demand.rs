//! What a part of the output needs. [`program`](super::program) defines the words.
//!
//! A stage evaluates one *slice* of time at once, usually a chunk. The *demand* of some output is the slices
//! and the input that it needs. It is found by going through the stages backwards, from readers to what they
//! read.

use std::collections::BTreeMap;

use super::ids::{ProducerId, StageId};
use super::program::{Extents, Program, Stage, Strategy};
use crate::id_vec::IdVec;
use crate::period::Period;
use crate::plan::NodeIndex;

/// What must be evaluated and read to write some period of the output.
pub(super) struct Demand {
    /// For each stage, the times to evaluate, widened to whole slices.
    pub(super) stages: IdVec<StageId, Option<Period>>,
    /// For each producer, the times that are written, read or evaluated.
    pub(super) producers: IdVec<ProducerId, Option<Period>>,
    /// The times to read of each scan that may match the input.
    pub(super) scans: BTreeMap<NodeIndex, Period>,
}

impl Demand {
    /// The times to read of the input, for all scans together.
    pub(super) fn input(&self) -> Option<Period> {
        Period::around(self.scans.values().copied())
    }
}

impl Program {
    /// What must be evaluated and read to write `times`. Later times never need anything earlier.
    pub(super) fn demand(&self, extents: &Extents, times: Period) -> Demand {
        // A marker follows from the evaluation before it.
        let mut producers = self
            .producers
            .map(|producer| producer.rule.is_some().then(|| times.starting_earlier(producer.cadence.step)));
        let mut stages = self.stages.map(|_| None);
        let mut scans = BTreeMap::new();
        for (stage_id, stage) in self.stages.entries().rev() {
            let wanted =
                stage.producers.iter().filter_map(|&id| extents.evaluated_within(id, producers[id]?));
            let Some(wanted) = Period::around(wanted) else { continue };
            let first_slice = self.slice_at(stage, extents, wanted.first);
            let last_slice = self.slice_at(stage, extents, wanted.last);
            let slices = first_slice.hull(last_slice);
            stages[stage_id] = Some(slices);
            for &id in &stage.producers {
                slices.add_to(&mut producers[id]);
                let Some(evaluated) = extents.evaluated_within(id, slices) else { continue };
                for (input, needed) in self.needs(id, evaluated) {
                    needed.add_to(&mut producers[input]);
                }
                for read in &self.producers[id].reads {
                    if !self.hoisted_by_scan.contains_key(&read.scan) {
                        read.reach.times_read(evaluated).add_at(read.scan, &mut scans);
                    }
                }
            }
        }
        Demand { stages, producers, scans }
    }

    /// The slice of a stage that holds `time`. Since slices depend only on the rules, the range and the chunk
    /// length, every run computes the same bits.
    pub(super) fn slice_at(&self, stage: &Stage, extents: &Extents, time: i64) -> Period {
        let width = match stage.strategy {
            Strategy::LongRollup { chunks, .. } => self.chunk_ms.saturating_mul(chunks),
            _ => self.chunk_ms,
        };
        let slot = Period::slot(time.div_euclid(width), width);
        // A slice lies either in the warm-up or in the output.
        let start = extents.output.first;
        if time < start {
            Period { last: slot.last.min(start - 1), ..slot }
        } else {
            Period { first: slot.first.max(start), ..slot }
        }
    }
}

impl Stage {
    /// A measure for progress: how many milliseconds of `times` it evaluates, summed over its producers.
    pub(super) fn work(&self, extents: &Extents, times: Period) -> f64 {
        let evaluated = self.producers.iter().filter_map(|&id| extents.evaluated_within(id, times));
        evaluated.map(|times| times.duration_ms() as f64).sum()
    }
}
