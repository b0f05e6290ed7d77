//! The stages that keep every series, and compute each point from the same point.

use std::sync::Arc;

use windrow_kernels::{Dialect, Scratch};

use super::stage::{Matches, Routing, Stage};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::ops::{self, Combiner, Filter};
use crate::exec::resources::Rows;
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

impl Stage for Map {
    fn route(&mut self, _: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        routing.remove(|name| !self.keeps_name && goes_with_name(self.dialect, name));
        Ok(Matches::default())
    }

    fn apply(&self, rows: &mut Rows, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        rows.replace(rows.current().span(), |input, out| {
            ops::map_row(self.function, self.dialect, input, &self.parameters, out)
        })
    }
}

/// A function of each native histogram.
pub(super) struct OfHistogram(pub(super) HistogramFunction);

impl Stage for OfHistogram {
    fn route(&mut self, _: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        routing.remove(|name| goes_with_name(Dialect::PromQl, name));
        Ok(Matches::default())
    }

    fn apply(&self, rows: &mut Rows, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        rows.replace(rows.current().span(), |input, out| {
            ops::summarise_row(self.0, input, out.floats);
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

impl Stage for WithScalar {
    fn route(&mut self, _: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        routing.remove(|name| !self.keeps_name && goes_with_name(self.dialect, name));
        Ok(Matches::default())
    }

    fn apply(&self, rows: &mut Rows, _: Option<u32>, _: &mut Scratch) -> Result<()> {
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

impl Stage for SetLabel {
    fn route(&mut self, context: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        routing.may_repeat |= ops::set_label(context, &mut routing.labels, &self.label, &self.with)?;
        Ok(Matches::default())
    }

    fn apply(&self, _: &mut Rows, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        Ok(())
    }
}

/// One of MetricsQL's other label functions.
pub(super) struct RewriteLabels(pub(super) Call);

impl Stage for RewriteLabels {
    fn route(&mut self, context: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        ops::rewrite_labels(context, &mut routing.labels, &self.0)?;
        routing.may_repeat = true;
        Ok(Matches::default())
    }

    fn apply(&self, _: &mut Rows, _: Option<u32>, _: &mut Scratch) -> Result<()> {
        Ok(())
    }
}

/// The left side of a set operator that removes points.
pub(super) struct Filtered {
    pub(super) filter: Filter,
    pub(super) matching: Matching,
}

impl Stage for Filtered {
    fn route(&mut self, _: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        Ok(Matches { sources: None, partners: self.filter.keys_of(&self.matching, &routing.labels) })
    }

    fn apply(&self, rows: &mut Rows, key: Option<u32>, _: &mut Scratch) -> Result<()> {
        let passes = self.filter.mask(key);
        if rows.current().has_histograms() {
            return rows.replace(rows.current().span(), |input, mut out| out.copy_where(input, passes));
        }
        rows.current_floats().retain(passes);
        Ok(())
    }
}
