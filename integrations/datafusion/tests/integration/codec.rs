//! Operators on their way from the scheduler to an executor.

use std::sync::Arc;

use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::DefaultPhysicalProtoConverter;
use windrow_datafusion::physical_codec;

use crate::support::*;
use crate::tables::*;

fn own_operators(plan: &Arc<dyn ExecutionPlan>) -> Vec<Arc<dyn ExecutionPlan>> {
    let mut operators: Vec<_> = plan.children().into_iter().flat_map(own_operators).collect();
    if plan.name().starts_with("Windrow") {
        operators.push(Arc::clone(plan));
    }
    operators
}

#[tokio::test]
async fn an_operator_arrives_whole_or_is_refused() {
    let context = empty_session(SessionConfig::new().with_target_partitions(3));
    run(&context, "SET windrow.partials = true").await;
    let folder = parquet_folder(&by_time(&sorted(&fleet(3)), 2));
    add_files(&context, &folder, &[]).await;
    let plan = context.sql(&summed_rates()).await.unwrap().create_physical_plan().await.unwrap();
    let operators = own_operators(&plan);
    assert_eq!(operators.len(), 4, "pack, shard, edges and finish");

    let codec = physical_codec();
    let converter = DefaultPhysicalProtoConverter {};
    let describe = |operator: &dyn ExecutionPlan| displayable(operator).one_line().to_string();
    for operator in operators {
        let inputs: Vec<_> = operator.children().into_iter().cloned().collect();
        let decode = |bytes: &[u8]| codec.try_decode(bytes, &inputs, &context.task_ctx(), &converter);
        let mut bytes = Vec::new();
        codec.try_encode(Arc::clone(&operator), &mut bytes, &converter).unwrap();
        assert_eq!(describe(&*decode(&bytes).unwrap()), describe(&*operator));

        for position in 0..bytes.len() {
            assert!(decode(&bytes[..position]).is_err(), "cut at {position}");
            for bit in 0..8 {
                let mut damaged = bytes.clone();
                damaged[position] ^= 1 << bit;
                assert!(decode(&damaged).is_err(), "bit {bit} of byte {position}");
            }
        }
    }
}
