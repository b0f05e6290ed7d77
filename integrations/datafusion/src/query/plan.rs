//! The operators of a query. From the scans up, they are:
//!
//! | The samples are | Operators |
//! |---|---|
//! | In one process, ordered | `whole` |
//! | In one process, in any order | pack, sort, `whole` |
//! | In partitions by series | `partial` ▸ `finish` |
//! | In partitions by time | `shard` ▸ sort, `edges` ▸ `finish` |
//! | In any partitions | pack ▸ sort, `partial` ▸ `finish` |
//!
//! A name is a [`Stage`] of [`QueryExec`], and ▸ is a shuffle. Partitions by series or by time that are not
//! ordered are first packed and sorted where they are. The operators only declare the order and the
//! distribution that they need, and DataFusion's optimiser adds the sorts and the shuffles.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use windrow::host::Division;

use super::call::Query;
use super::exec::{Input, PackExec, QueryExec, Spec, Stage};
use super::placement::Placement;
use super::scan::Scan;
use super::table::SampleTable;
use crate::error::from_windrow;
use crate::rows::time_unit;
use crate::settings::is_on_cluster;

/// The plan that gives these `columns` of the result.
pub(super) async fn plan_query(
    session: &dyn Session,
    query: &Arc<Query>,
    table: &SampleTable,
    columns: Vec<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut scans = Vec::new();
    for number in 0..query.scans.len() {
        scans.extend(Scan::new(session, query, number, table).await?);
    }
    let is_on_cluster = is_on_cluster(session.config_options());
    let stage = first_stage(session, query, table, &mut scans)?;

    let mut inputs = Vec::new();
    let mut children = Vec::new();
    for scan in scans {
        let ordered = match stage {
            // Another process cannot merge partitions, and pieces are smaller than rows to shuffle.
            Stage::Whole if is_on_cluster => None,
            Stage::Whole => scan.ordered(session, true)?,
            Stage::Partial { is_shuffled: true } => None,
            _ => scan.ordered(session, false)?,
        };
        match ordered {
            Some(Scan { plan, reading, .. }) => {
                inputs.push(Input::Rows(reading));
                children.push(plan);
            }
            None => {
                inputs.push(Input::Pieces { scan: scan.reading.scan });
                children.push(Arc::new(PackExec::new(
                    Arc::clone(query),
                    scan.reading.clone(),
                    scan.filtered()?,
                )));
            }
        }
    }

    let ticks_per_ms = time_unit(&table.time_type).per_millisecond();
    let operator = |stage, inputs, children| -> Result<Arc<dyn ExecutionPlan>> {
        let spec = Spec { stage, inputs, ticks_per_ms, columns: columns.clone() };
        Ok(Arc::new(QueryExec::new(Arc::clone(query), spec, children)?))
    };
    let first = operator(stage.clone(), inputs, children)?;
    match stage {
        Stage::Partial { .. } => operator(Stage::Finish(None), Vec::new(), vec![first]),
        Stage::Shard(shards) => {
            let edges = operator(Stage::Edges(shards.clone()), Vec::new(), vec![first])?;
            operator(Stage::Finish(Some(shards)), Vec::new(), vec![edges])
        }
        _ => Ok(first),
    }
}

/// The stage that reads the `scans`, which are arranged for it.
fn first_stage(
    session: &dyn Session,
    query: &Query,
    table: &SampleTable,
    scans: &mut [Scan],
) -> Result<Stage> {
    // One process computes the whole query unless it is asked not to, since partial sums round differently.
    let needs_partials = is_on_cluster(session.config_options()) || query.call.wants_partials;
    if scans.is_empty() || !(needs_partials || query.call.is_by_series) {
        return Ok(Stage::Whole);
    }
    let division = Division::of(&query.plan, query.grid).map_err(from_windrow)?;
    if division == Division::None {
        return Ok(Stage::Whole);
    }
    Ok(match Placement::arrange(session, query, table, division, scans)? {
        Placement::BySeries => Stage::Partial { is_shuffled: false },
        Placement::ByTime(shards) => Stage::Shard(shards),
        Placement::Unknown if needs_partials => Stage::Partial { is_shuffled: true },
        Placement::Unknown => Stage::Whole,
    })
}
