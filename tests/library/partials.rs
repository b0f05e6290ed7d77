//! Merged partials give the answer of one run.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::*;

use crate::random_queries::{query, rounding_query};
use crate::support::*;

/// Runs `plan` on each node's series, and sends the partials as bytes.
fn distributed(executor: &Executor, plan: &Plan, nodes: &[Vec<Series>], grid: Grid) -> Result<Answer> {
    let mut merged: Option<Partial> = None;
    for series in nodes {
        let partial = Partial::from_bytes(&executor.run_partial(plan, &set(series), grid)?.to_bytes()?)?;
        merged = Some(match merged {
            Some(merged) => merged.merge(partial)?,
            None => partial,
        });
    }
    Executor::new().finish(plan, merged.unwrap())
}

fn partial(query: &str, series: &[Series], grid: Grid) -> Partial {
    Executor::new().run_partial(&promql(query), &set(series), grid).unwrap()
}

#[test]
fn merged_partials_give_the_answer_of_one_run() {
    let case = prop_oneof![(query(), random_series()), (rounding_query(), rounding_series())];
    let modes = select(vec![Mode::Range, Mode::Range, Mode::PerPoint]);
    let inputs = (case, 0..300_000_i64, modes, [0..3_usize, 0..3, 0..3, 0..3, 0..3, 0..3]);
    let outcomes = count_outcomes(1_500, inputs, |(((dialect, query), data), start, mode, node_of)| {
        let plan = Plan::compile(dialect, [query]).unwrap();
        let grid = grid(start, start + 200_000, 40_000);
        let executor = Executor::new().mode(mode);
        let mut nodes = vec![Vec::new(); 3];
        for (series, node) in data.into_iter().zip(node_of) {
            nodes[node].push(series);
        }
        // Ties go to the first series, so the one run has them in the order of the nodes.
        match (distributed(&executor, &plan, &nodes, grid), executor.run(&plan, &set(&nodes.concat()), grid))
        {
            (Err(Error::Unsupported(_)), _) if mode == Mode::PerPoint => "unsupported",
            (Ok(got), Ok(want)) => {
                assert_within(&table(&got.results()[0]), &table(&want.results()[0]), 1e-12, 1e-12);
                assert_eq!(got.typed_warnings(), want.typed_warnings());
                assert_eq!(got.statistics().series(), want.statistics().series());
                if want.results()[0].is_empty() { "empty" } else { "compared" }
            }
            (got, want) => {
                assert_eq!(
                    got.map(drop).map_err(|error| error.kind()),
                    want.map(drop).map_err(|error| error.kind())
                );
                "refused"
            }
        }
    });
    assert!(outcomes.share("compared") > 0.55 && outcomes.share("unsupported") < 0.15, "{outcomes:?}");
}

#[test]
fn an_aggregate_travels_as_one_state_however_many_series_went_in() {
    let size = |count| {
        partial("avg by (job) (rate(m[1m]))", &counters(count, 40), grid(0, 200_000, 20_000))
            .to_bytes()
            .unwrap()
            .len()
    };
    assert!(size(300) < size(3) + 32);
}

#[test]
fn workloads_with_panes_are_distributed_too() {
    use windrow::workload::{Query, Workload};
    let queries = ["sum(rate(m[2m]))", "max_over_time(m[1m])", "max_over_time(m[3m])"];
    let workload =
        queries.into_iter().fold(Workload::new(Dialect::PromQl).keep_raw_data(false), |workload, query| {
            workload.query(Query::new(query).every_ms(60_000))
        });
    let (plan, _) = workload.plan().unwrap();
    let data = counters(6, 100);
    let grid = grid(180_000, 480_000, 60_000);
    let got = distributed(&Executor::new(), &plan, &[data[..2].to_vec(), data[2..].to_vec()], grid).unwrap();
    for (got, want) in got.results().iter().zip(run(&plan, &set(&data), grid)) {
        assert!(!want.is_empty());
        assert_close(&table(got), &want);
    }
}

#[test]
fn what_cannot_be_merged_is_refused() {
    let data = counters(2, 20);
    let at = grid(60_000, 60_000, 1);
    let sum = || partial("sum(m)", &data, at);
    for (error, reason) in [
        (sum().merge(partial("max(m)", &data, at)).unwrap_err(), "another plan"),
        (sum().merge(partial("sum(m)", &data, grid(0, 0, 1))).unwrap_err(), "another grid"),
        (Executor::new().finish(&promql("sum(n)"), sum()).unwrap_err(), "another plan"),
    ] {
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(reason), "{error}");
    }
    let plan = promql("quantile_over_time(scalar(n), m[1m])");
    assert_eq!(
        Executor::new().run_partial(&plan, &set(&data), at).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let on_two_nodes = distributed(&Executor::new(), &promql("rate(m[1m])"), &[data.clone(), data], at);
    assert!(matches!(on_two_nodes, Err(Error::DuplicateSeries { .. })));
}

#[test]
fn damaged_bytes_are_refused_and_forged_ones_do_not_panic() {
    let plan = promql("stddev by (job) (m) + on (job) group_right () rate(m[1m])");
    let bytes = Executor::new()
        .run_partial(&plan, &set(&counters(2, 20)), grid(0, 60_000, 30_000))
        .unwrap()
        .to_bytes()
        .unwrap();
    let body = bytes.len() - 4;
    for position in 0..bytes.len() {
        assert_eq!(Partial::from_bytes(&bytes[..position]).unwrap_err().kind(), ErrorKind::Input);
        for flipped in [1, 0x80] {
            let mut changed = bytes.clone();
            changed[position] ^= flipped;
            assert_eq!(Partial::from_bytes(&changed).unwrap_err().kind(), ErrorKind::Input);
            let checksum = crc32fast::hash(&changed[..body]);
            changed[body..].copy_from_slice(&checksum.to_le_bytes());
            let finished =
                Partial::from_bytes(&changed).and_then(|partial| Executor::new().finish(&plan, partial));
            assert!(
                finished
                    .err()
                    .is_none_or(|error| matches!(error.kind(), ErrorKind::Input | ErrorKind::Evaluation))
            );
        }
    }
}

#[test]
fn a_partial_that_claims_a_huge_grid_is_refused() {
    // From 0 to 99,999,999 in steps of 1, as zigzag varints.
    let grid = b"\x00\xfe\x83\xaf\x5f\x02";
    let fields: [&[u8]; 8] = [
        b"WINDROWP\x01\0\0\0",
        // The plan, and the query's grid.
        b"\x02{}",
        grid,
        // Range mode, and one output, of node 0.
        &[0, 1, 0],
        grid,
        // The output is totals.
        b"\x01\x06stddev\x06promql",
        // One group, with no labels and no states.
        &[1, 0, 0],
        // No warnings, four counts and no times.
        &[0; 6],
    ];
    let mut bytes = fields.concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let error = Partial::from_bytes(&bytes).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(error.to_string().contains("fewer states than its grid has points"), "{error}");
}

#[test]
fn a_partial_of_version_1_opens() {
    let queries = ["sum", "avg", "min", "max", "count", "group", "stdvar", ""]
        .map(|name| format!("{name}(rate(m[1m]))"));
    let plan = Plan::compile(Dialect::PromQl, queries).unwrap();
    let data = counters(6, 40);
    let grid = grid(0, 200_000, 40_000);
    // It holds the first four of those series.
    let path = project_file("tests/fixtures/partial-v1.bin");
    let stored = Partial::from_bytes(&std::fs::read(path).unwrap()).unwrap();
    let merged = stored.merge(Executor::new().run_partial(&plan, &set(&data[4..]), grid).unwrap()).unwrap();
    let answer = Executor::new().finish(&plan, merged).unwrap();
    for (got, want) in answer.results().iter().zip(run(&plan, &set(&data), grid)) {
        assert_close(&table(got), &want);
    }
}
