//! One query over two nodes. Each runs the rollups and aggregations on its own series, and sends a
//! few states, in place of its samples, to the node that finishes the query.

use windrow::{Dialect, Executor, Grid, Partial, Plan, Result, SeriesSet, TimeUnit};

const QUERY: &str = r#"sum by (zone) (rate(requests{code="500"}[5m])) / sum by (zone) (rate(requests[5m]))"#;

/// An hour of counters. A series lies wholly on one node, here by the number of its host.
fn series_of_node(node: usize) -> Result<SeriesSet> {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for host in (0..300).filter(|host| host % 2 == node) {
        let zone = ["east", "north", "west"][host % 3];
        let errors = (1 + host % 3) as f64;
        for (code, per_second) in [("200", 100.0 - errors), ("500", errors)] {
            let labels =
                [("__name__", "requests"), ("host", &host.to_string()), ("zone", zone), ("code", code)];
            let series = builder.series(labels)?;
            for second in (0..=3_600).step_by(15) {
                builder.push(series, second * 1_000, second as f64 * per_second)?;
            }
        }
    }
    builder.build()
}

/// What a node does with a request. The plan comes as a plan file, and the partial goes back as bytes.
fn answer_on_node(node: usize, plan: &str, grid: Grid) -> Result<Vec<u8>> {
    let series = series_of_node(node)?;
    let bytes = Executor::new().run_partial(&Plan::from_json(plan)?, &series, grid)?.to_bytes()?;
    println!("node {node} has {} samples, and sends {} kB", series.sample_count(), bytes.len() / 1_000);
    Ok(bytes)
}

fn main() -> Result<()> {
    let plan = Plan::compile(Dialect::PromQl, [QUERY])?;
    let grid = Grid::new(1_800_000, 3_600_000, 900_000)?;

    let first = Partial::from_bytes(&answer_on_node(0, &plan.to_json(), grid)?)?;
    let second = Partial::from_bytes(&answer_on_node(1, &plan.to_json(), grid)?)?;
    let answer = Executor::new().finish(&plan, first.merge(second)?)?;
    for (labels, points) in answer.results()[0].iter() {
        println!("{labels}: {:.3?}", points.iter().flatten().collect::<Vec<_>>());
    }
    Ok(())
}
