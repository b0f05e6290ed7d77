//! Changes to DataFusion's scans of files.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{ColumnStatistics, Result};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, replace_children_if_necessary};

/// One process reads all its partitions at once, each with a row group in memory. More files than this are
/// left as DataFusion has packed them.
pub(crate) const MAX_OPEN_FILES: usize = 64;

/// The input of an operator that treats each row by itself.
fn input_of_row_operator(plan: &dyn ExecutionPlan) -> Option<&Arc<dyn ExecutionPlan>> {
    let is_by_row = plan.is::<ProjectionExec>() || plan.is::<FilterExec>() || plan.is::<CooperativeExec>();
    if is_by_row && plan.fetch().is_none() { plan.children().first().copied() } else { None }
}

fn scan_config(plan: &dyn ExecutionPlan) -> Option<&FileScanConfig> {
    match input_of_row_operator(plan) {
        Some(input) => scan_config(input.as_ref()),
        None => plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref(),
    }
}

/// The files that `plan` reads, if it only filters and projects whole files.
pub(crate) fn files_of(plan: &dyn ExecutionPlan) -> Option<Vec<PartitionedFile>> {
    let config = scan_config(plan).filter(|config| config.limit.is_none())?;
    let files: Vec<PartitionedFile> = config.file_groups.iter().flat_map(FileGroup::iter).cloned().collect();
    files.iter().all(|file| file.range.is_none()).then_some(files)
}

/// A plan that has [files](files_of), with a partition for each of `files`. Empty ones bring it to at least
/// `partitions`.
///
/// DataFusion packs several files into a partition, cuts large ones, and lets idle partitions take files
/// from others. That loses the files' order, and what is known of which series or times each one holds.
pub(crate) fn one_per_partition(
    plan: &Arc<dyn ExecutionPlan>,
    files: &[PartitionedFile],
    partitions: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    if let Some(input) = input_of_row_operator(plan.as_ref()) {
        return replace_children_if_necessary(
            Arc::clone(plan),
            vec![one_per_partition(input, files, partitions)?],
        );
    }
    let Some(config) = scan_config(plan.as_ref()) else {
        return Ok(Arc::clone(plan));
    };
    let group = |file: &PartitionedFile| match &file.statistics {
        Some(statistics) => FileGroup::new(vec![file.clone()]).with_statistics(Arc::clone(statistics)),
        None => FileGroup::new(vec![file.clone()]),
    };
    let mut groups: Vec<FileGroup> = files.iter().map(group).collect();
    groups.resize_with(files.len().max(partitions).max(1), FileGroup::default);
    // DataFusion leaves the groups of a scan alone if that declares any partitioning.
    let declared = Partitioning::UnknownPartitioning(groups.len());
    let builder = FileScanConfigBuilder::from(config.clone()).with_file_groups(groups);
    Ok(DataSourceExec::from_data_source(builder.with_output_partitioning(Some(declared)).build()))
}

/// `plan`, and then the same with a partition for each file if that is possible: the plans in which to look
/// for an order.
pub(crate) fn arrangements(plan: &Arc<dyn ExecutionPlan>) -> Result<Vec<Arc<dyn ExecutionPlan>>> {
    let has_order = scan_config(plan.as_ref()).is_some_and(|config| !config.output_ordering.is_empty());
    match files_of(plan.as_ref()).filter(|files| has_order && files.len() <= MAX_OPEN_FILES) {
        Some(files) => Ok(vec![Arc::clone(plan), one_per_partition(plan, &files, 1)?]),
        None => Ok(vec![Arc::clone(plan)]),
    }
}

/// `plan`, made to read the floats of every file.
///
/// Where a file's statistics give one number as both the least and the greatest, DataFusion fills the column
/// with it and reads nothing. But statistics leave out NaN, so a file of `up` would lose its staleness
/// markers.
pub(crate) fn with_floats_read(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let seems_constant = |column: &ColumnStatistics| {
        column.min_value == column.max_value
            && column.min_value.get_value().is_some_and(|value| value.data_type().is_floating())
    };
    let is_at_risk = |file: &PartitionedFile| {
        file.statistics.iter().flat_map(|all| &all.column_statistics).any(seems_constant)
    };
    plan.transform_up(|plan| {
        let config = plan
            .downcast_ref::<DataSourceExec>()
            .and_then(|exec| exec.data_source().downcast_ref::<FileScanConfig>());
        let Some(config) =
            config.filter(|config| config.file_groups.iter().flat_map(FileGroup::iter).any(is_at_risk))
        else {
            return Ok(Transformed::no(plan));
        };
        let mut config = config.clone();
        for group in &mut config.file_groups {
            for file in 0..group.len() {
                let columns = group[file]
                    .statistics
                    .iter_mut()
                    .flat_map(|all| &mut Arc::make_mut(all).column_statistics);
                for column in columns.filter(|column| seems_constant(column)) {
                    column.min_value = column.min_value.clone().to_inexact();
                }
            }
        }
        Ok(Transformed::yes(DataSourceExec::from_data_source(config) as _))
    })
    .data()
}
