//! Finding out whether an input brings the rows of each series together.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::columns::Layout;
use super::fixed::FixedLabel;
use super::keys::KeyColumn;

/// As many of `columns` as each partition of `input` is sorted by, in that order.
fn sorted_columns(input: &Arc<dyn ExecutionPlan>, columns: &[usize]) -> Result<Vec<KeyColumn>> {
    let schema = input.schema();
    let column =
        |&index: &usize| Arc::new(Column::new(schema.field(index).name(), index)) as Arc<dyn PhysicalExpr>;
    let expressions: Vec<_> = columns.iter().map(column).collect();
    let (order, positions) = input.equivalence_properties().find_longest_permutation(&expressions)?;
    Ok(order
        .iter()
        .zip(positions)
        .map(|(sort, position)| KeyColumn::new(columns[position], sort.options))
        .collect())
}

impl Layout {
    /// This layout with the order of `input`, if that is sorted by the column `id`, which alone tells series
    /// apart, or else by all keys but those that are `fixed`.
    pub(crate) fn ordered_as(
        &self,
        input: &Arc<dyn ExecutionPlan>,
        id: Option<usize>,
        fixed: &[FixedLabel],
    ) -> Result<Option<Self>> {
        let columns: Vec<usize> = self.keys.iter().map(|key| key.index).collect();
        let mut order = sorted_columns(input, &columns)?;
        let is_sorted_by = |index: usize| order.iter().any(|key| key.index == index);
        let fixed: Vec<FixedLabel> =
            fixed.iter().filter(|label| !is_sorted_by(label.index)).cloned().collect();
        let is_fixed = |index: usize| fixed.iter().any(|label| label.index == index);
        let others: Vec<_> =
            self.keys.iter().filter(|key| !is_sorted_by(key.index) && !is_fixed(key.index)).collect();
        if !others.is_empty() && !id.is_some_and(is_sorted_by) {
            return Ok(None);
        }
        let keys = order.iter().chain(others).copied().collect();

        let schema = input.schema();
        for nulls_first in [false, true] {
            let time = KeyColumn::new(self.timestamp, SortOptions::new(false, nulls_first));
            let with_time = order.iter().chain([&time]).map(|key| key.sort_expression(&schema));
            if input.equivalence_properties().ordering_satisfy(with_time)? {
                order.push(time);
                break;
            }
        }
        Ok(Some(Self { keys, fixed, order, ..self.clone() }))
    }
}
