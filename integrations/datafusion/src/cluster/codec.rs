//! The operators of a query on their way from the scheduler to an executor.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{Result, internal_datafusion_err, internal_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::query::exec::{PackExec, QueryExec, Reading, Spec};
use crate::query::{Call, Query};

/// Ballista's codec together with that of windrow's operators. A scheduler or an executor of your own needs
/// it as its `override_physical_codec` to run `promql` and `metricsql`.
pub fn physical_codec() -> Arc<dyn PhysicalExtensionCodec> {
    let codecs: Vec<Arc<dyn PhysicalExtensionCodec>> =
        vec![Arc::new(BallistaPhysicalExtensionCodec::default()), Arc::new(OperatorCodec)];
    Arc::new(ComposedPhysicalExtensionCodec::new(codecs))
}

/// The bytes start with this, since they have no meaning to another release.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
enum Operator {
    Pack(Reading),
    Query(Spec),
}

/// The bytes end with this, since a damaged operator might well decode, and then read the wrong column.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(0, bytes).to_le_bytes()
}

#[derive(Debug)]
struct OperatorCodec;

impl PhysicalExtensionCodec for OperatorCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let (query, operator) = if let Some(pack) = node.downcast_ref::<PackExec>() {
            (&pack.query, Operator::Pack(pack.reading.clone()))
        } else if let Some(stage) = node.downcast_ref::<QueryExec>() {
            (&stage.query, Operator::Query(stage.spec.clone()))
        } else {
            return not_impl_err!("{} cannot be sent to an executor", node.name());
        };
        let body = postcard::to_stdvec(&(RELEASE, &query.call, operator))
            .map_err(|error| internal_datafusion_err!("{error}"))?;
        bytes.extend(&body);
        bytes.extend(checksum(&body));
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _task: &TaskContext,
        _converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let damaged = |error| internal_datafusion_err!("an operator of windrow is damaged: {error}");
        let body = match bytes.split_last_chunk() {
            Some((body, sent)) if *sent == checksum(body) => body,
            _ => return internal_err!("an operator of windrow is damaged: its checksum is wrong"),
        };
        let (release, rest): (&str, _) = postcard::take_from_bytes(body).map_err(damaged)?;
        if release != RELEASE {
            return not_impl_err!("the scheduler has windrow {release}, and this executor {RELEASE}");
        }
        let (call, operator): (Call, Operator) = postcard::from_bytes(rest).map_err(damaged)?;
        let query = Query::new(call)?;
        match (operator, inputs) {
            (Operator::Pack(reading), [input]) => {
                Ok(Arc::new(PackExec::new(query, reading, Arc::clone(input))))
            }
            (Operator::Pack(_), _) => internal_err!("packing takes one input"),
            (Operator::Query(spec), _) => Ok(Arc::new(QueryExec::new(query, spec, inputs.to_vec())?)),
        }
    }
}
