//! The positions of rules, producers and stages, as types that cannot be mixed up.

use crate::id_vec::{TypedId, typed_id};

typed_id! {
    /// A rule, in the order of the files. Its expression is the query at this position in the rules' plan.
    pub(super) struct RuleId;
}

typed_id! {
    /// A producer of a [program](super::program).
    pub(super) struct ProducerId;
}

typed_id! {
    /// A stage of a [program](super::program), in the order of evaluation.
    pub(super) struct StageId;
}

impl From<RuleId> for ProducerId {
    /// The first producers are the rules, in the same order.
    fn from(rule: RuleId) -> Self {
        Self::from_position(rule.position())
    }
}
