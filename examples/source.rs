//! A [`Source`] over a database's own storage: series in blocks of an hour.
//!
//! The matchers choose series, the time range chooses blocks, and a series is read only when the
//! executor gets to it. So an aggregation holds a batch at a time, however many series there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use windrow::{Batches, Dialect, Executor, Grid, Plan, Result, ScanRequest, SeriesSet, Source, TimeUnit};

const HOUR_MS: i64 = 3_600_000;
const SERIES_PER_BATCH: usize = 1_000;

struct Database(Vec<StoredSeries>);

struct StoredSeries {
    labels: BTreeMap<&'static str, String>,
    /// By hour since the epoch.
    blocks: BTreeMap<i64, Block>,
}

struct Block {
    timestamps: Arc<[i64]>,
    values: Arc<[f64]>,
}

impl Source for Database {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        let matchers = request.matchers().to_vec();
        let times = request.times_ms();
        let hours = times.start().div_euclid(HOUR_MS)..=times.end().div_euclid(HOUR_MS);
        Ok(Box::new(self.0.chunks(SERIES_PER_BATCH).map(move |chunk| {
            let mut batch = SeriesSet::builder(TimeUnit::Milliseconds);
            for stored in chunk {
                let label = |name| stored.labels.get(name).map_or("", String::as_str);
                if !matchers.iter().all(|matcher| matcher.matches(label(matcher.label()))) {
                    continue;
                }
                let series =
                    batch.series(stored.labels.iter().map(|(&name, value)| (name, value.as_str())))?;
                for (_, block) in stored.blocks.range(hours.clone()) {
                    let columns = batch.columns(Arc::clone(&block.timestamps), Arc::clone(&block.values))?;
                    batch.share(series, columns, 0..block.values.len())?;
                }
            }
            batch.build()
        })))
    }
}

/// Six hours of a counter that is scraped every minute, and rises by one a second.
fn counter(host: usize) -> StoredSeries {
    let block = |hour: i64| {
        let timestamps: Arc<[i64]> = (0..60).map(|minute| hour * HOUR_MS + minute * 60_000).collect();
        let values = timestamps.iter().map(|&time| time as f64 / 1e3).collect();
        (hour, Block { timestamps, values })
    };
    let zone = ["east", "north", "west"][host % 3];
    let labels = [("__name__", "requests".into()), ("host", host.to_string()), ("zone", zone.into())];
    StoredSeries { labels: labels.into(), blocks: (0..6).map(block).collect() }
}

fn main() -> Result<()> {
    let database = Database((0..3_000).map(counter).collect());
    let plan = Plan::compile(Dialect::PromQl, [r#"sum by (zone) (rate(requests{zone!="north"}[10m]))"#])?;
    let answer = Executor::new().run(&plan, &database, Grid::new(4 * HOUR_MS, 5 * HOUR_MS, HOUR_MS / 2)?)?;
    for (labels, points) in answer.results()[0].iter() {
        println!("{labels}: {:?}", points.iter().collect::<Vec<_>>());
    }
    println!(
        "{} samples of {} series were read",
        answer.statistics().samples(),
        answer.statistics().series()
    );
    Ok(())
}
