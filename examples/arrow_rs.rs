//! A query from an arrow-rs record batch to another. Neither the samples nor the result is copied.
//! Run it with `--features arrow_60`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use windrow::{Dialect, Executor, Grid, Plan, arrow_60};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let samples = RecordBatch::try_from_iter([
        ("__name__", Arc::new(StringArray::from(vec!["requests"; 4])) as ArrayRef),
        ("job", Arc::new(StringArray::from(vec!["api", "api", "web", "web"]))),
        ("timestamp", Arc::new(TimestampMillisecondArray::from(vec![30_000, 60_000, 30_000, 60_000]))),
        ("value", Arc::new(Float64Array::from(vec![160.0, 220.0, 1_000.0, 1_030.0]))),
    ])?;
    let series = arrow_60::series_set([&samples])?;

    let plan = Plan::compile(Dialect::PromQl, ["sum by (job) (rate(requests[1m]))"])?;
    for result in Executor::new().run(&plan, &series, Grid::new(0, 60_000, 60_000)?)?.into_results() {
        // A row per series: its labels, and a list with an item per grid point.
        println!("{:#?}", arrow_60::record_batch(result)?.columns());
    }
    Ok(())
}
