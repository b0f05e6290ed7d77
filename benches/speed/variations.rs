//! What the fourteen workloads leave out. Each variation is timed beside its nearest workload, and
//! its name says by how much it has more samples and points.

use windrow::{Dialect, Executor, Grid, Plan, TimeUnit};

use crate::data::*;
use crate::{Suite, dataset, promql};

const SUM_RATE: &str = "sum by (op) (rate(m[5m]))";

struct Case {
    shape: Shape,
    dialect: Dialect,
    query: &'static str,
    grid: Grid,
}

impl Case {
    fn new(shape: Shape, query: &'static str, step_ms: i64) -> Self {
        Self { shape, dialect: Dialect::PromQl, query, grid: shape.grid(step_ms) }
    }

    /// Its samples, plus its points within each series' life.
    fn size(&self) -> f64 {
        let points = (self.shape.scrapes * self.shape.scrape_ms / self.grid.step())
            .clamp(1, self.grid.points() as i64);
        self.shape.series as f64 * (self.shape.scrapes + points) as f64
    }

    fn time(&self, suite: &mut Suite, name: &str) {
        suite.plan(
            name,
            &Executor::new(),
            &Plan::compile(self.dialect, [self.query]).unwrap(),
            &dataset(self.shape),
            self.grid,
        );
    }
}

pub fn bench(suite: &mut Suite) {
    let fleet = |shape: Shape| Case::new(shape, SUM_RATE, 15 * SECOND);
    let week = |shape: Shape| Case::new(shape, "sum by (op) (rate(m[1h]))", 10 * MINUTE);
    let gauge = |shape: Shape| Case::new(shape, "avg_over_time(m[5m])", MINUTE);
    let churn = || Case::new(CHURN, SUM_RATE, MINUTE);
    let metricsql = |case: Case| Case { dialect: Dialect::MetricsQl, ..case };
    let families = [
        (
            "fleet",
            fleet(FLEET),
            vec![
                ("metricsql", metricsql(fleet(FLEET))),
                ("irregular", fleet(Shape { is_irregular: true, ..FLEET })),
                ("scrape-1s", fleet(Shape { scrape_ms: SECOND, ..FLEET })),
                ("scrape-60s", fleet(Shape { scrape_ms: MINUTE, ..FLEET })),
                ("odd-step", Case::new(FLEET, SUM_RATE, 17_300)),
                ("markers", fleet(Shape { markers: 0.05, ..FLEET })),
                ("resets", fleet(Shape { resets: 0.25, ..FLEET })),
                ("nanoseconds", fleet(Shape { unit: TimeUnit::Nanoseconds, ..FLEET })),
                ("10000-groups", Case::new(FLEET, "sum by (instance) (rate(m[5m]))", 15 * SECOND)),
                (
                    "histogram",
                    Case::new(FLEET, "histogram_quantile(0.9, sum by (le) (rate(m[5m])))", 15 * SECOND),
                ),
            ],
        ),
        (
            "week",
            week(WEEK),
            vec![
                ("metricsql", metricsql(week(WEEK))),
                ("irregular", week(Shape { is_irregular: true, ..WEEK })),
                ("markers", week(Shape { markers: 0.05, ..WEEK })),
                ("resets", week(Shape { resets: 0.25, ..WEEK })),
                ("one-series", week(Shape { series: 1, scrapes: 50_000_000, ..WEEK })),
            ],
        ),
        (
            "gauge",
            gauge(GAUGE),
            vec![
                ("metricsql", metricsql(gauge(GAUGE))),
                ("irregular", gauge(Shape { is_irregular: true, ..GAUGE })),
                ("odd-step", Case::new(GAUGE, "avg_over_time(m[5m])", 67_300)),
            ],
        ),
        (
            "churn",
            churn(),
            vec![
                ("metricsql", metricsql(churn())),
                (
                    "instant",
                    Case {
                        shape: Shape { stagger_ms: 15 * SECOND, ..CHURN },
                        grid: Grid::new(EPOCH + 5 * MINUTE, EPOCH + 5 * MINUTE, MINUTE).unwrap(),
                        ..churn()
                    },
                ),
            ],
        ),
    ];
    for (family, base, variations) in families {
        base.time(suite, &format!("vary/{family}"));
        for (name, case) in &variations {
            case.time(suite, &format!("vary/{family} {name} {:.2}", case.size() / base.size()));
        }
    }

    // Both sizes are beyond the caches, or the ratio would measure those.
    let tenth = Shape { series: 4_000, ..FLEET };
    for (name, shape) in [
        ("base", tenth),
        ("series", Shape { series: 40_000, ..tenth }),
        ("samples", Shape { scrapes: 14_400, ..tenth }),
    ] {
        fleet(shape).time(suite, &format!("scale/{name}"));
    }

    let data = dataset(FLEET);
    let grid = FLEET.grid(15 * SECOND);
    suite.query("other/median", "quantile_over_time(0.5, m[1h])", &dataset(GAUGE), GAUGE.grid(MINUTE));
    suite.query("other/ratio", "rate(m[5m]) / on (instance) rate(m[10m])", &data, grid);
    let five = ["sum by (op)", "avg by (le)", "max by (op)", "min", "count by (le)"]
        .map(|aggregation| format!("{aggregation} (rate(m[5m]))"));
    suite.plan("five/together", &Executor::new(), &promql(five.iter().map(String::as_str)), &data, grid);
    for (nth, query) in five.iter().enumerate() {
        suite.query(&format!("five/apart {nth}"), query, &data, grid);
    }
}
