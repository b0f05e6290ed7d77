//! Where the series of a matrix are *listed*, in MetricsQL's per-point mode.
//!
//! Each point is an instant query there, whose result may have a series with a value, the series without one,
//! or no such series. A row is listed at least where it has values.

use super::Matrix;
use crate::labels::Labels;
use crate::series::presence::Presence;
use crate::series::row::Row;

impl Matrix {
    /// The points at which a row is listed.
    pub(crate) fn listed(&self, row: usize) -> Presence {
        self.listing.get(row).cloned().flatten().unwrap_or_else(|| Presence::of_row(self.row(row)))
    }

    /// For each row, the points at which it is listed.
    pub(crate) fn all_listed(&self) -> Vec<Presence> {
        (0..self.len()).map(|row| self.listed(row)).collect()
    }

    /// Says where each row is listed.
    pub(crate) fn set_listing(&mut self, listing: impl IntoIterator<Item = Presence>) {
        self.listing = listing.into_iter().map(Some).collect();
    }

    /// Lists each row just where it has values.
    pub(crate) fn clear_listing(&mut self) {
        self.listing.clear();
    }

    /// Adds a row with these `labels`, in which the label `changed` is set to another value.
    pub(crate) fn push(
        &mut self,
        labels: Labels<'_>,
        changed: Option<(&str, &str)>,
        points: Row<'_>,
        listed: Option<Presence>,
    ) {
        if listed.is_some() {
            self.listing.resize(self.len(), None);
            self.listing.push(listed);
        }
        let kept =
            labels.iter().filter(|&(name, _)| changed.is_none_or(|(changed_name, _)| changed_name != name));
        self.labels.push(kept.chain(changed));
        self.cells_mut().push(points);
    }
}
