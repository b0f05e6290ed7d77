//! Collecting samples by group, behind DataFusion's two accumulator traits.

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use windrow::host::{RollupCall, RollupScratch};

use super::columns::{GroupSamples, SampleLists, SampleRows};
use super::points::PointLists;

#[derive(Debug)]
pub(super) struct Groups {
    call: RollupCall,
    groups: Vec<GroupSamples>,
    /// Kept as a sum, since DataFusion asks for the size after every batch.
    sample_bytes: usize,
}

impl Groups {
    pub(super) fn new(call: RollupCall) -> Self {
        Self { call, groups: Vec::new(), sample_bytes: 0 }
    }

    /// A list of points for each of `groups`.
    fn roll_up(&self, groups: Vec<GroupSamples>) -> Result<ArrayRef> {
        let mut lists = PointLists::new(&self.call);
        let mut scratch = RollupScratch::default();
        for group in groups {
            lists.push(&group.timestamps, &group.values, None, &mut scratch)?;
        }
        lists.into_array()
    }

    fn extend(&mut self, group: usize, timestamps: &[i64], values: &[f64]) {
        let samples = &mut self.groups[group];
        self.sample_bytes -= samples.allocated_bytes();
        samples.extend(timestamps, values);
        self.sample_bytes += samples.allocated_bytes();
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<GroupSamples> {
        let taken = emit_to.take_needed(&mut self.groups);
        self.sample_bytes -= taken.iter().map(GroupSamples::allocated_bytes).sum::<usize>();
        taken
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        group_of_row: &[usize],
        filter: Option<&BooleanArray>,
        groups: usize,
    ) -> Result<()> {
        self.groups.resize_with(groups, GroupSamples::default);
        let rows = SampleRows::new(arguments, filter, self.call.reach())?;
        for (mut start, end) in rows.is_sample.set_slices() {
            for run in group_of_row[start..end].chunk_by(usize::eq) {
                let run_rows = start..start + run.len();
                start = run_rows.end;
                self.extend(run[0], &rows.timestamps[run_rows.clone()], &rows.values[run_rows]);
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, state: &[ArrayRef], group_of_row: &[usize], groups: usize) -> Result<()> {
        self.groups.resize_with(groups, GroupSamples::default);
        let lists = SampleLists::new(&state[0])?;
        for (&group, rows) in group_of_row.iter().zip(lists.ranges()) {
            self.extend(group, &lists.timestamps[rows.clone()], &lists.values[rows]);
        }
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![SampleLists::array(self.take(emit_to))?])
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![SampleRows::new(arguments, filter, self.call.reach())?.into_lists()?])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let groups = self.take(emit_to);
        self.roll_up(groups)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<GroupSamples>() + self.sample_bytes
    }
}

/// For an aggregate without `GROUP BY`, and for window frames, which evaluate it again and again.
#[derive(Debug)]
pub(super) struct OneGroup(pub(super) Groups);

impl OneGroup {
    fn copy(&self) -> Vec<GroupSamples> {
        vec![self.0.groups.first().cloned().unwrap_or_default()]
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.0.update_batch(arguments, &vec![0; arguments[0].len()], None, 1)
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(state, &vec![0; state[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&SampleLists::array(self.copy())?, 0)?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.0.roll_up(self.copy())?, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.size()
    }
}
