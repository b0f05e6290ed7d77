//! Computing one output of a series, and handing it to the caller.

use crate::asof::WindowEdges;
use crate::error::Result;
use crate::function::Function;
use crate::interrupt::Meter;
use crate::points::{Points, PointsBuffer};
use crate::rank::rank;
use crate::rollup::{PreparedSeries, TileScratch};
use crate::simd::Lanes;

/// Takes an output's label value and its points.
pub(crate) type Emit<'a> = dyn FnMut(Option<&str>, Points<'_>) -> Result<()> + 'a;

/// Where the outputs of one frame are computed, one after another.
pub(super) struct Outputs<'a, 'e> {
    pub(super) row: PointsBuffer,
    pub(super) scratch: &'a mut TileScratch,
    pub(super) meter: &'a Meter<'a>,
    pub(super) emit: &'a mut Emit<'e>,
}

impl Outputs<'_, '_> {
    pub(super) fn output<V: Lanes>(
        &mut self,
        series: &PreparedSeries<'_>,
        function: Function,
        label: Option<&str>,
    ) -> Result<()> {
        series.evaluate::<V>(function, 0, self.row.as_points_mut(), self.scratch, self.meter)?;
        (self.emit)(label, self.row.as_points())
    }

    /// A candle covers `[T − W, T)`: the window less its last tick, led by a previous sample that
    /// lies exactly on its start.
    pub(super) fn candle<V: Lanes>(
        &mut self,
        series: &PreparedSeries<'_>,
        function: Function,
        label: &str,
    ) -> Result<()> {
        let edges = series.edges;
        let samples = series.samples;
        let mut open_ended = *series;
        open_ended.edges = WindowEdges::new(edges.end(0) - 1, edges.step, edges.width - 1, edges.points);
        let mut out = self.row.as_points_mut();
        open_ended.evaluate::<V>(function, 0, out.reborrow(), self.scratch, self.meter)?;
        for point in 0..edges.points {
            let first = rank(samples.timestamps, edges.start(point));
            if first == 0 || first == samples.len() || samples.timestamps[first - 1] != edges.start(point) {
                continue;
            }
            let lead = samples.values[first - 1];
            let beats_lead = |&value: &f64| match function {
                Function::MinOverTime => value < lead,
                Function::MaxOverTime => value > lead,
                _ => function == Function::LastOverTime,
            };
            out.set(point, out.as_points().get(point).filter(beats_lead).or(Some(lead)));
        }
        (self.emit)(Some(label), self.row.as_points())
    }
}
