//! How code names a node of a plan: by its position, which is not the id in files and messages.

use serde::{Deserialize, Serialize};

use crate::id_vec::{IdVec, typed_id};

typed_id! {
    /// The position of a node in its plan or builder. Inputs have lower positions than their readers.
    ///
    /// The default only fills an input that is set later, or never read.
    #[derive(Default, Serialize, Deserialize)]
    #[serde(transparent)]
    pub(crate) struct NodeIndex;
}

/// A value for each node of a plan.
pub(crate) type ByNode<T> = IdVec<NodeIndex, T>;
