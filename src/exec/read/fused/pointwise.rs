//! The operators that keep every series, and compute each point from the same point.

use std::sync::Arc;

use windrow_kernels::{Dialect, Scratch};

use super::operator::{FusedOperator, LabelState, RowMatches};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::ops::{self, Combiner, SetFilter};
use crate::exec::resources::RowBuffers;
use crate::labels::goes_with_name;
use crate::plan::{Call, HistogramFunction, Matching, Math, Relabel};
use crate::series::Matrix;

/// A function of each value.
pub(super) struct Map {
    pub(super) dialect: Dialect,
    pub(super) function: Math,
    pub(super) parameters: Vec<Arc<Matrix>>,
    pub(super) keeps_name: bool,
}

impl FusedOperator for Map {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        state.remove(|name| !self.keeps_name && goes_with_name(self.dialect, name));
        Ok(RowMatches::default())
    }

    fn apply(&self, rows: &mut RowBuffers, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        rows.replace(rows.current().span(), |input, out| {
            ops::map_row(self.function, self.dialect, input, &self.parameters, out)
        })
    }
}

/// A function of each native histogram.
pub(super) struct OfHistogram {
    pub(super) function: HistogramFunction,
}

impl FusedOperator for OfHistogram {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        state.remove(|name| goes_with_name(Dialect::PromQl, name));
        Ok(RowMatches::default())
    }

    fn apply(&self, rows: &mut RowBuffers, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        rows.replace(rows.current().span(), |input, out| {
            ops::summarise_row(self.function, input, out.floats);
            Ok(())
        })
    }
}

/// An operator whose other side is a scalar.
pub(super) struct WithScalar {
    pub(super) dialect: Dialect,
    pub(super) combiner: Combiner,
    pub(super) scalar: Arc<Matrix>,
    pub(super) scalar_is_left: bool,
    pub(super) keeps_name: bool,
}

impl FusedOperator for WithScalar {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        state.remove(|name| !self.keeps_name && goes_with_name(self.dialect, name));
        Ok(RowMatches::default())
    }

    fn apply(&self, rows: &mut RowBuffers, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        let scalar = self.scalar.mixed_row(0);
        rows.replace(rows.current().span(), |input, out| {
            if self.scalar_is_left {
                self.combiner.apply(scalar, input, out)
            } else {
                self.combiner.apply(input, scalar, out)
            }
        })
    }
}

/// A label function.
pub(super) struct SetLabel {
    pub(super) label: String,
    pub(super) with: Relabel,
}

impl FusedOperator for SetLabel {
    fn map_labels(&mut self, context: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        state.may_repeat |= ops::set_label(context, &mut state.labels, &self.label, &self.with)?;
        Ok(RowMatches::default())
    }

    fn apply(&self, _: &mut RowBuffers, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        Ok(())
    }
}

/// One of MetricsQL's other label functions.
pub(super) struct RewriteLabels {
    pub(super) call: Call,
}

impl FusedOperator for RewriteLabels {
    fn map_labels(&mut self, context: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        ops::rewrite_labels(context, &mut state.labels, &self.call)?;
        state.may_repeat = true;
        Ok(RowMatches::default())
    }

    fn apply(&self, _: &mut RowBuffers, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        Ok(())
    }
}

/// The left side of a set operator that removes points.
pub(super) struct Filtered {
    pub(super) filter: SetFilter,
    pub(super) matching: Matching,
}

impl FusedOperator for Filtered {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        Ok(RowMatches { sources: None, partners: self.filter.keys_of(&self.matching, &state.labels) })
    }

    fn apply(&self, rows: &mut RowBuffers, key: Option<u32>, _: &mut Scratch) -> Result<()> {
        let passes = self.filter.mask(key);
        if rows.current().has_histograms() {
            return rows.replace(rows.current().span(), |input, mut out| out.copy_where(input, passes));
        }
        rows.current_floats().retain(passes);
        Ok(())
    }
}
