//! Stored pane states: cut anywhere and merged, they give the uncut answer.

use proptest::prelude::*;
use windrow_kernels::pane::*;
use windrow_kernels::summary::*;
use windrow_kernels::*;

use crate::bounds::Seen;
use crate::cases::{Query, Series, config, query, series};

fn range_functions() -> impl Iterator<Item = (Function, SummaryKind, Vec<f64>)> {
    Dialect::PromQl.functions().iter().filter_map(|signature| {
        let parameters = vec![0.5; signature.arguments().len() - 1];
        Some((signature.function(), SummaryKind::of(signature.function())?, parameters))
    })
}

/// Prometheus's sum of squares overflows here in ways that depend on the order.
fn overflows(kind: SummaryKind, series: &Series) -> bool {
    kind == SummaryKind::Variance
        && series.values.iter().any(|value| value.is_finite() && value.abs() > 1e140)
}

/// A summary with the function to read from it, which makes it a rollup.
#[derive(Clone)]
struct Reading {
    summary: Summary,
    function: Function,
}

impl PaneState for Reading {
    fn empty(&self) -> Self {
        Self { summary: self.summary.empty(), function: self.function }
    }

    fn add(&mut self, run: Samples<'_>) {
        self.summary.add(run);
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.summary.merge(&later.summary)
    }
}

impl PaneRollup for Reading {
    fn finish(&self, window: Span) -> Option<f64> {
        self.summary.read(self.function, &[], window, window.end).unwrap()
    }
}

/// Cuts `series` into panes of the lengths in `cuts` and a rest, stores them, and merges them again.
fn check_cuts(series: &Series, cuts: &[usize]) -> Result<(), TestCaseError> {
    let (Some(first), Some(last)) = (series.timestamps.first(), series.timestamps.last()) else {
        return Ok(());
    };
    let window = Span::new(first - 1000, last + 1000, series.unit);
    let seen = Seen::between(series, window.start, window.end, window.end);
    for (function, kind, parameters) in range_functions().filter(|(_, kind, _)| !overflows(*kind, series)) {
        let mut merged = Pane::new(&Summary::new(kind));
        let mut rest = series.samples();
        for &len in cuts.iter().chain(&[usize::MAX]) {
            let mut pane = Pane::new(merged.state());
            let (run, later) = rest.split_at(len);
            pane.add(run).unwrap();
            let stored = Summary::from_words(kind, &pane.state().to_words()).unwrap();
            merged.merge(&Pane::from_parts(stored, pane.times())).unwrap();
            rest = later;
        }
        let got = merged.state().read(function, &parameters, window, window.end).unwrap();

        let rollup =
            Rollup::builder(Dialect::PromQl, function, Grid::new(window.end, window.end, 1).unwrap());
        let rollup =
            parameters.into_iter().fold(rollup, RollupBuilder::parameter).window(window.end - window.start);
        let want =
            reference::evaluate(&rollup.unit(series.unit).build().unwrap(), series.samples()).unwrap()[0];
        let bound = seen.bound(
            Dialect::PromQl,
            Mode::Range,
            function,
            series.unit.seconds(window.end - window.start),
            want,
        );
        prop_assert!(bound.holds(got, want) || got == want, "{function}: got {got:?}, want {want:?}");
    }
    Ok(())
}

fn check_sliding(query: Query, series: &Series) -> Result<(), TestCaseError> {
    let query = Query { offset: 0, at: None, ..query };
    let grid = query.grid(series.unit);
    let window = query.window * series.unit.per_millisecond();
    for (kind, function) in
        [(SummaryKind::Changes, Function::Changes), (SummaryKind::Values, Function::MadOverTime)]
    {
        let mut out = PointsBuffer::new(grid.points());
        let reading = Reading { summary: Summary::new(kind), function };
        roll_up(&reading, series.samples(), grid, window, out.as_points_mut()).unwrap();
        let rollup = query.builder(Dialect::PromQl, function, series.unit).build().unwrap();
        let want = reference::evaluate(&rollup, series.samples());
        prop_assert_eq!(crate::cases::bits(&out.to_vec()), crate::cases::bits(&want.unwrap()));
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn cutting_anywhere_gives_the_uncut_answer(
        series in series(false),
        cuts in prop::collection::vec(0..90_usize, 0..6),
    ) {
        check_cuts(&series, &cuts)?;
    }

    #[test]
    fn sliding_a_state_gives_each_window(query in query(), series in series(false)) {
        check_sliding(query, &series)?;
    }
}

#[test]
fn overlapping_panes_are_an_error_and_not_a_reset() {
    let pane = |timestamps: &[i64]| {
        let mut pane = Pane::new(&Summary::new(SummaryKind::Edges));
        pane.add(Samples::new(timestamps, &[1.0, 2.0], TimeUnit::Milliseconds).unwrap()).unwrap();
        pane
    };
    let mut earlier = pane(&[10, 20]);
    assert_eq!(earlier.merge(&pane(&[19, 30])), Err(Error::Overlap { earlier_end: 20, later_start: 19 }));
    assert_eq!(earlier.times(), Some((10, 20, TimeUnit::Milliseconds)));
    assert_eq!(
        earlier.add(Samples::new(&[99], &[1.0], TimeUnit::Nanoseconds).unwrap()),
        Err(Error::UnitMismatch)
    );
    assert_eq!(earlier.merge(&pane(&[20, 30])), Ok(()));
}

#[test]
fn summaries_of_different_kinds_do_not_mix() {
    assert_eq!(
        Summary::new(SummaryKind::Sum).merge(&Summary::new(SummaryKind::Line)),
        Err(Error::InvalidSummary)
    );
    assert_eq!(Summary::from_words(SummaryKind::Sum, &[1, 2]).unwrap_err(), Error::InvalidSummary);
}
