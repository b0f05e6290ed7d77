//! Where something happens in a series, so that a search tells whether a window holds it.

use std::ops::Range;

use crate::function::Function::{self, Changes, Increase, Rate, Resets};
use crate::histogram::{ResetHint, SchemaSet};
use crate::mixed::MixedSamples;

/// The positions of some samples of a series, ascending.
#[derive(Debug, Default)]
pub(super) struct Positions(Vec<u32>);

impl Positions {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For the `nth` event on a pair of neighbours, the position of the pair's earlier sample.
    #[inline]
    pub(super) fn sample_before(&self, nth: usize) -> usize {
        self.0[nth] as usize - 1
    }

    /// The indexes in this list of the positions that lie among `samples`.
    #[inline]
    pub(super) fn within(&self, samples: &Range<usize>) -> Range<usize> {
        let rank = |position: usize| self.0.partition_point(|&own| (own as usize) < position);
        rank(samples.start)..rank(samples.end.max(samples.start))
    }

    /// Like [`within`](Self::within), for events on pairs of neighbours: those whose two samples both lie
    /// among `samples`. A pair is listed at its later sample.
    #[inline]
    pub(super) fn between(&self, samples: &Range<usize>) -> Range<usize> {
        self.within(&(samples.start + 1..samples.end))
    }

    #[inline]
    fn push(&mut self, position: usize) {
        self.0.push(position as u32);
    }

    #[inline]
    fn push_if(&mut self, position: usize, applies: bool) {
        if applies {
            self.push(position);
        }
    }
}

/// Whether some samples are floats, histograms or both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SampleTypes {
    /// Only floats, or no samples at all.
    Floats,
    Histograms,
    Both,
}

/// For each kind of event in a series, the positions at which it happens.
#[derive(Debug, Default)]
pub(super) struct Events {
    /// The neighbours that the function counts: those that differ for `changes`, and else the resets.
    pub(super) pairs: Positions,
    /// The histograms that are gauges.
    pub(super) gauges: Positions,
    /// The samples whose start time lies before the previous sample, and differs from that sample's.
    pub(super) overlaps: Positions,
    /// The histograms whose zero threshold differs from that of the previous histogram.
    pub(super) new_thresholds: Positions,
    /// The floats that follow a histogram, and the histograms that follow a float.
    new_types: Positions,
    /// The histograms whose schema differs from that of the previous histogram.
    new_schemas: Positions,
    /// The positions in `new_schemas`, listed under the schema that begins there.
    by_schema: [Positions; SchemaSet::COUNT],
}

impl Events {
    /// Finds what `function` needs to know of `samples`.
    pub(super) fn find(&mut self, samples: MixedSamples<'_>, function: Function) {
        self.clear();
        for position in 1..samples.entries.len() {
            if samples.entries[position].layout != samples.entries[position - 1].layout {
                self.note_new_layout(samples, position);
            }
        }
        if function == Changes {
            for position in 1..samples.len() {
                self.pairs.push_if(position, samples.at(position).differs_from(&samples.at(position - 1)));
            }
        } else if matches!(function, Rate | Increase | Resets) {
            self.find_counter_events(samples);
        }
    }

    fn clear(&mut self) {
        let Self { pairs, gauges, overlaps, new_thresholds, new_types, new_schemas, by_schema } = self;
        let lists = [pairs, gauges, overlaps, new_thresholds, new_types, new_schemas];
        for positions in lists.into_iter().chain(by_schema) {
            positions.0.clear();
        }
    }

    /// Finds the resets, the gauges and the overlapping start times.
    fn find_counter_events(&mut self, samples: MixedSamples<'_>) {
        let directory_has_all_resets =
            self.types(&samples, &(0..samples.len())) == SampleTypes::Histograms && samples.starts.is_empty();
        for (position, entry) in samples.entries.iter().enumerate() {
            self.pairs.push_if(position, entry.is_reset && directory_has_all_resets && position > 0);
            self.gauges.push_if(position, entry.hint == ResetHint::Gauge);
        }
        if !directory_has_all_resets {
            for position in 1..samples.len() {
                self.pairs.push_if(position, samples.is_reset_at(position));
            }
        }
        for position in 1..samples.starts.len() {
            self.overlaps.push_if(position, samples.at(position).overlaps(&samples.at(position - 1)));
        }
    }

    fn note_new_layout(&mut self, samples: MixedSamples<'_>, position: usize) {
        let Some((before, now)) = samples.histogram(position - 1).zip(samples.histogram(position)) else {
            self.new_types.push(position);
            return;
        };
        let is_new_schema = now.layout.schema() != before.layout.schema();
        self.new_schemas.push_if(position, is_new_schema);
        self.by_schema[SchemaSet::position(now.layout.schema())].push_if(position, is_new_schema);
        self.new_thresholds.push_if(position, now.layout.zero_threshold() != before.layout.zero_threshold());
    }

    #[inline]
    pub(super) fn types(&self, samples: &MixedSamples<'_>, range: &Range<usize>) -> SampleTypes {
        if !self.new_types.between(range).is_empty() {
            SampleTypes::Both
        } else if range.is_empty() || samples.entry(range.start).is_float() {
            SampleTypes::Floats
        } else {
            SampleTypes::Histograms
        }
    }

    /// The schemas of the histograms in `range`.
    #[inline]
    pub(super) fn schemas(&self, samples: &MixedSamples<'_>, range: &Range<usize>) -> SchemaSet {
        if range.is_empty() {
            return SchemaSet::default();
        }
        let Some(first) = samples.histogram(range.start) else {
            return SchemaSet::default();
        };
        let mut schemas = SchemaSet::of(first.layout.schema());
        if !self.new_schemas.between(range).is_empty() {
            for (bit, begins) in self.by_schema.iter().enumerate() {
                schemas.0 |= u16::from(!begins.between(range).is_empty()) << bit;
            }
        }
        schemas
    }
}
