//! Where something happens in a series, so that a search tells whether a window holds it.

use std::ops::Range;

use crate::function::Function::{self, Changes, Increase, Rate, Resets};
use crate::histogram::{ResetHint, Schemas};
use crate::mixed::MixedSamples;

/// The positions of some samples of a series, ascending.
#[derive(Debug, Default)]
pub(super) struct Positions(pub(super) Vec<u32>);

impl Positions {
    /// The indexes in this list of the positions that lie among `samples`.
    #[inline]
    pub(super) fn within(&self, samples: &Range<usize>) -> Range<usize> {
        let rank = |position: usize| self.0.partition_point(|&own| (own as usize) < position);
        rank(samples.start)..rank(samples.end.max(samples.start))
    }

    /// Like [`within`](Self::within), for marks on pairs of neighbours: those whose two samples both lie
    /// among `samples`. A pair is marked at its later sample.
    #[inline]
    pub(super) fn between(&self, samples: &Range<usize>) -> Range<usize> {
        self.within(&(samples.start + 1..samples.end))
    }

    #[inline]
    fn mark(&mut self, position: usize, applies: bool) {
        if applies {
            self.0.push(position as u32);
        }
    }
}

/// Whether some samples are floats, histograms or both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Types {
    /// Only floats, or no samples at all.
    Floats,
    Histograms,
    Both,
}

/// For each kind of event in a series, the positions at which it happens.
#[derive(Debug, Default)]
pub(super) struct Marks {
    /// The neighbours that the function counts: those that differ for `changes`, and else the resets.
    pub(super) pairs: Positions,
    pub(super) gauges: Positions,
    pub(super) overlaps: Positions,
    pub(super) new_thresholds: Positions,
    new_types: Positions,
    new_schemas: Positions,
    /// The positions in `new_schemas`, listed under the schema that begins there.
    by_schema: [Positions; Schemas::COUNT],
}

impl Marks {
    /// Finds what `function` needs to know of `samples`.
    pub(super) fn find(&mut self, samples: MixedSamples<'_>, function: Function) {
        let Self { pairs, gauges, overlaps, new_thresholds, new_types, new_schemas, by_schema } = self;
        for positions in
            [pairs, gauges, overlaps, new_thresholds, new_types, new_schemas].into_iter().chain(by_schema)
        {
            positions.0.clear();
        }
        for position in 1..samples.entries.len() {
            if samples.entries[position].layout != samples.entries[position - 1].layout {
                self.mark_new_layout(samples, position);
            }
        }
        let later = 1..samples.len();
        if function == Changes {
            for position in later {
                self.pairs.mark(position, samples.at(position).differs_from(&samples.at(position - 1)));
            }
        } else if matches!(function, Rate | Increase | Resets) {
            // Between histograms, the directory has the resets already.
            let is_listed =
                self.types(&samples, &(0..samples.len())) == Types::Histograms && samples.starts.is_empty();
            for (position, entry) in samples.entries.iter().enumerate() {
                self.pairs.mark(position, entry.is_reset && is_listed && position > 0);
                self.gauges.mark(position, entry.hint == ResetHint::Gauge);
            }
            for position in later.filter(|_| !is_listed) {
                self.pairs.mark(position, samples.is_reset_at(position));
            }
            for position in 1..samples.starts.len() {
                self.overlaps.mark(position, samples.at(position).overlaps(&samples.at(position - 1)));
            }
        }
    }

    fn mark_new_layout(&mut self, samples: MixedSamples<'_>, position: usize) {
        let Some((before, now)) = samples.histogram(position - 1).zip(samples.histogram(position)) else {
            return self.new_types.mark(position, true);
        };
        let is_new_schema = now.layout.schema() != before.layout.schema();
        self.new_schemas.mark(position, is_new_schema);
        self.by_schema[Schemas::position(now.layout.schema())].mark(position, is_new_schema);
        self.new_thresholds.mark(position, now.layout.zero_threshold() != before.layout.zero_threshold());
    }

    #[inline]
    pub(super) fn types(&self, samples: &MixedSamples<'_>, range: &Range<usize>) -> Types {
        if !self.new_types.between(range).is_empty() {
            Types::Both
        } else if range.is_empty() || samples.entry(range.start).is_float() {
            Types::Floats
        } else {
            Types::Histograms
        }
    }

    /// The schemas of the histograms in `range`.
    #[inline]
    pub(super) fn schemas(&self, samples: &MixedSamples<'_>, range: &Range<usize>) -> Schemas {
        let Some(first) = samples.histogram(range.start).filter(|_| !range.is_empty()) else {
            return Schemas::default();
        };
        let mut schemas = Schemas::of(first.layout.schema());
        if !self.new_schemas.between(range).is_empty() {
            for (bit, begins) in self.by_schema.iter().enumerate() {
                schemas.0 |= u16::from(!begins.between(range).is_empty()) << bit;
            }
        }
        schemas
    }
}
