//! The kernels on plain slices: one rollup, many series, and memory that is allocated once.
//!
//! This needs only the `windrow-kernels` crate, which `windrow` re-exports as `windrow::kernels`.

use windrow_kernels::{
    Dialect, Function, Grid, PointsMut, Result, Rollup, Samples, Scratch, TimeUnit, validity_words,
};

fn main() -> Result<()> {
    // Two counters in one pair of columns. The second is reset after 30 s.
    let timestamps = [15_000, 30_000, 45_000, 60_000, 15_000, 30_000, 45_000, 60_000];
    let values = [130.0, 160.0, 190.0, 220.0, 70.0, 85.0, 15.0, 30.0];
    let series = [0..4, 4..8];

    let grid = Grid::new(0, 60_000, 30_000)?;
    let rate = Rollup::builder(Dialect::PromQl, Function::Rate, grid).window(60_000).build()?;

    let mut rates = vec![0.0; grid.points()];
    let mut validity = vec![0; validity_words(grid.points())];
    let mut scratch = Scratch::new();
    for rows in series {
        let samples = Samples::new(&timestamps[rows.clone()], &values[rows], TimeUnit::Milliseconds)?;
        let mut out = PointsMut::new(&mut rates, &mut validity)?;
        rate.evaluate(samples, out.reborrow(), &mut scratch)?;
        println!("{:?}", out.as_points().iter().collect::<Vec<_>>());
    }
    Ok(())
}
