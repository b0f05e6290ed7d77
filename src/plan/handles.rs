//! The typed handles by which a host names the nodes of a [`PlanBuilder`](super::PlanBuilder).
//!
//! Code within the crate works with the positions of nodes instead.

use super::index::NodeIndex;

/// A node of some builder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeHandle {
    pub(super) position: NodeIndex,
    /// A hash of the node and of all below it. A builder accepts a handle if it has the same node at that
    /// position, as a clone of the builder that gave the handle does.
    pub(super) fingerprint: u64,
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(pub(crate) NodeHandle);
    )*};
}

handles! {
    /// A node that gives raw samples.
    Scan,
    /// A node that keeps a chain of tumbling panes.
    Panes,
    /// A node that gives each series' state over a period.
    Segment,
    /// A node that gives one number per point.
    Scalar,
    /// A node that gives series.
    Vector,
    /// A [`Scalar`] or a [`Vector`].
    Operand,
}

impl From<Scalar> for Operand {
    fn from(scalar: Scalar) -> Self {
        Self(scalar.0)
    }
}

impl From<Vector> for Operand {
    fn from(vector: Vector) -> Self {
        Self(vector.0)
    }
}
