//! One function on one series, against the reference and on every back end. The fuzz targets use it too.

use std::ops::ControlFlow;

use windrow_kernels::reference::{self, Outputs};
use windrow_kernels::*;

use crate::bounds::{Bound, Seen};
use crate::cases::{Query, Series, bits};

pub fn outputs(rollup: &Rollup, samples: Samples<'_>, scratch: &mut Scratch) -> Result<Outputs> {
    let mut outputs = Outputs::new();
    rollup.evaluate_outputs(samples, scratch, |label, points| {
        outputs.insert(label.map(str::to_owned), points.iter().collect());
        ControlFlow::Continue(())
    })?;
    Ok(outputs)
}

/// How many points of a check had a value, and how many of those values were excused as undecided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub values: usize,
    pub undecided: usize,
}

pub fn check(
    dialect: Dialect,
    function: Function,
    modifier: Option<Modifier>,
    query: &Query,
    series: &Series,
    scratch: &mut Scratch,
) -> Counts {
    let mut counts = Counts::default();
    let mut builder = query.builder(dialect, function, series.unit);
    if let Some(modifier) = modifier {
        builder = builder.modifier(modifier);
    }
    let rollup = builder.clone().build().unwrap();
    let samples = series.samples();
    let (got, want) =
        match (outputs(&rollup, samples, scratch), reference::evaluate_outputs(&rollup, samples)) {
            (Ok(got), Ok(want)) => (got, want),
            (got, want) => {
                assert_eq!(got.map(drop), want.map(drop), "{function}");
                return counts;
            }
        };
    for backend in Backend::supported().filter(|&backend| backend != Backend::detect()) {
        let same = outputs(&builder.clone().backend(backend).build().unwrap(), samples, scratch).unwrap();
        assert!(
            got.values().map(|points| bits(points)).eq(same.values().map(|points| bits(points))),
            "{function} on {backend:?}"
        );
    }

    let window =
        if query.has_window(dialect, function) { query.window } else { query.step.min(300_000) } as f64 / 1e3;
    for label in got.keys().chain(want.keys()) {
        for point in 0..rollup.grid().points() {
            let [got, want] =
                [&got, &want].map(|outputs| outputs.get(label).and_then(|points| points[point]));
            counts.values += usize::from(want.is_some());
            if Bound::Exact.holds(got, want) {
                continue;
            }
            let bound = match label.as_deref() {
                Some("avg") => Bound::Within(1e-12 * largest_output(&rollup, samples)),
                _ => Seen::at(&rollup, dialect, query, series, point, modifier.is_some())
                    .bound(dialect, query.mode, function, window, want),
            };
            assert!(bound.holds(got, want), "{function} {label:?} at {point}: got {got:?}, want {want:?}");
            counts.undecided += usize::from(matches!(bound, Bound::Undecided));
        }
    }
    counts
}

/// The `rollup_*` functions average rewritten values, whose extremes they also give.
fn largest_output(rollup: &Rollup, samples: Samples<'_>) -> f64 {
    let outputs = reference::evaluate_outputs(rollup, samples).unwrap();
    outputs
        .into_values()
        .flatten()
        .flatten()
        .map(f64::abs)
        .filter(|size| size.is_finite())
        .fold(0.0, f64::max)
}
