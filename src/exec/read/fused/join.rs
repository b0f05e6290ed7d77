//! PromQL's operator between two vectors, whose *many* side comes series by series.

use std::sync::Arc;

use windrow_kernels::{Dialect, Scratch};

use super::operator::{FusedOperator, LabelState, RowMatches};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::ops::{Combiner, ResultLabels, TaskContext, mismatch, overlap};
use crate::exec::resources::RowBuffers;
use crate::labels::{LabelIndex, Members};
use crate::plan::{Binary, Side};
use crate::series::{Matrix, Span};

/// A series is evaluated once for each of its partners, which follow each other in time. With more than
/// this many, whole matrices are faster.
const MAX_PARTNERS: usize = 8;

/// No user sees this reason: the run starts again without fusion.
const NOT_FUSED: &str = "the series may not match one to one";

pub(super) struct Join {
    binary: Binary,
    combiner: Combiner,
    /// The *one* side. No two rows agree in their key and in the labels that results take from them.
    one: Arc<Matrix>,
    keys: LabelIndex,
    /// The rows of `one` by their key.
    partners: Members,
    /// Without a group modifier: whether each key has been matched.
    is_matched: Vec<bool>,
}

impl Join {
    pub(super) fn new(task: TaskContext<'_>, binary: &Binary, mut one: Arc<Matrix>) -> Result<Self> {
        let matching = &binary.matching;
        let mut keys = LabelIndex::default();
        let mut key_of = keys.intern_rows(&one.labels, |name| matching.is_key(name));
        if keys.len() < one.len() {
            let result = ResultLabels { dialect: Dialect::PromQl, binary };
            let mut merged = task.context.own(one)?;
            let is_read =
                |name: &str| matching.is_key(name) || result.included().any(|included| included == name);
            merged.labels.remove(|name| !is_read(name));
            merged.merge_equal_labels()?;
            key_of = keys.intern_rows(&merged.labels, |name| matching.is_key(name));
            one = Arc::new(merged);
        }
        let partners = Members::new(&key_of, keys.len());
        for (key, rows) in partners.iter().enumerate() {
            let points = one.mixed_rows_at(rows).map(|row| (row.span(), move |word| row.word(word)));
            if rows.len() > MAX_PARTNERS || overlap(points, |_| u64::MAX) {
                return Err(mismatch(NOT_FUSED, keys.table().row(key)));
            }
        }
        let is_matched = vec![false; keys.len()];
        Ok(Self {
            binary: binary.clone(),
            combiner: Combiner::new(task, binary),
            one,
            keys,
            partners,
            is_matched,
        })
    }
}

impl FusedOperator for Join {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        let matching = &self.binary.matching;
        let mut sources = Vec::with_capacity(state.labels.len());
        let mut partners = Vec::with_capacity(state.labels.len());
        for (row, key) in (0..).zip(self.keys.find_rows(&state.labels, |name| matching.is_key(name))) {
            let Some(key) = key.map(|key| key as usize) else { continue };
            if matching.many.is_none() && std::mem::replace(&mut self.is_matched[key], true) {
                return Err(mismatch(NOT_FUSED, self.keys.table().row(key)));
            }
            for &partner in self.partners.of(key) {
                sources.push(row);
                partners.push(partner);
            }
        }
        let result = ResultLabels { dialect: Dialect::PromQl, binary: &self.binary };
        state.may_repeat =
            state.labels.varies_in(|name| !result.keeps(name)) || self.keys.len() < self.one.len();
        state.labels = result.of_pairs([&state.labels, &self.one.labels], [&sources, &partners]);
        Ok(RowMatches { sources: Some(sources), partners: partners.into_iter().map(Some).collect() })
    }

    fn drops_series(&self) -> bool {
        true
    }

    fn span(&self, span: Span, partner: Option<u32>) -> Span {
        match partner {
            Some(partner) => span.intersection(self.one.mixed_row(partner as usize).span()),
            None => Span::default(),
        }
    }

    fn apply(&self, rows: &mut RowBuffers, partner: Option<u32>, _: &mut Scratch) -> Result<()> {
        let one = partner.map(|partner| self.one.mixed_row(partner as usize)).unwrap_or_default();
        rows.replace(self.span(rows.current().span(), partner), |many, out| {
            if self.binary.matching.many == Some(Side::Right) {
                self.combiner.apply(one, many, out)
            } else {
                self.combiner.apply(many, one, out)
            }
        })
    }
}
