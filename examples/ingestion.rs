//! The ingestion runtime: a rule is answered every minute from panes, and raw samples are dropped.

use windrow::stream::Runtime;
use windrow::workload::{Query, Workload};
use windrow::{Dialect, Executor, Result, SeriesSet, TimeUnit};

const MINUTE_MS: i64 = 60_000;

/// The four scrapes of a minute, of a counter that rises by two a second.
fn scrapes(minute: i64) -> Result<SeriesSet> {
    let mut batch = SeriesSet::builder(TimeUnit::Milliseconds);
    let series = batch.series([("__name__", "requests"), ("job", "api")])?;
    for time in (1..=4).map(|scrape| minute * MINUTE_MS + scrape * 15_000) {
        batch.push(series, time, time as f64 / 500.0)?;
    }
    batch.build()
}

fn main() -> Result<()> {
    let rule = Query::new("sum by (job) (rate(requests[5m]))").every_ms(MINUTE_MS);
    let (plan, _costs) = Workload::new(Dialect::PromQl).keep_raw_data(false).query(rule).plan()?;
    let mut runtime = Runtime::builder(plan.clone(), 0).build()?;

    for minute in 0..8 {
        let now = (minute + 1) * MINUTE_MS;
        runtime.push(&scrapes(minute)?)?;
        runtime.advance(now)?;
        match runtime.evaluate_at(0, now) {
            Ok(answer) => println!("minute {}: {:?}", minute + 1, answer.results()[0]),
            // The first windows reach back before the stream's start.
            Err(windrow::Error::Unavailable(reason)) => println!("minute {}: {reason}", minute + 1),
            Err(error) => return Err(error),
        }
    }

    // After a restart, it goes on from its saved state. A sample for a closed time is handed back.
    let mut runtime = Runtime::from_bytes(&runtime.to_bytes()?, plan, Executor::new())?;
    println!("{} samples came too late", runtime.push(&scrapes(7)?)?.sample_count());
    Ok(())
}
