use ballista::prelude::SessionContextExt;
use ballista_core::object_store::state_with_s3_support;
use datafusion::prelude::SessionContext;
use tokio::time::timeout;

use crate::conformance::{Layout, own_cases, use_dataset, write_dataset};
use crate::object_store::ObjectStore;
use crate::processes::{Cluster, Executor, PATIENCE, until};
use crate::support::*;
use crate::tables::*;

fn summed_rollups() -> String {
    format!(
        "SELECT op, point.timestamp, sum(point.value)
         FROM (SELECT op, unnest(promql_rollup(timestamp, value, 'rate', '1h', {GRID})) AS point
               FROM m GROUP BY op, instance)
         GROUP BY op, point.timestamp"
    )
}

async fn with_functions(context: SessionContext) -> SessionContext {
    windrow_datafusion::register(&context);
    run(&context, "SET datafusion.execution.target_partitions = 4").await;
    context
}

async fn client(cluster: &Cluster) -> SessionContext {
    with_functions(SessionContext::remote(&cluster.url()).await.unwrap()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn two_executors_give_the_aggregate_of_one_machine() {
    let fleet = fleet(300);
    let folder = parquet_folder(&shuffled(&fleet, 20_000, 0));
    let cluster = Cluster::start(180).await;
    let remote = client(&cluster).await;
    let local = with_functions(SessionContext::new()).await;
    add_files(&remote, &folder, &[]).await;
    add_files(&local, &folder, &[]).await;

    let alone = points(&local, &summed_rollups()).await.unwrap();
    assert_close(&alone, &expected_rates(&fleet, |series| series.op), "the reference");
    let until_both_have_worked = async {
        // On a busy machine, one executor may take every task of a run.
        while !cluster.executors.iter().all(Executor::has_worked) {
            assert_close(&points(&remote, &summed_rollups()).await.unwrap(), &alone, "one machine");
        }
    };
    timeout(PATIENCE, until_both_have_worked).await.unwrap();

    let call = format!("metricsql_rollup(timestamp, value, 'quantiles_over_time', '1h', {GRID}, 0.5, 0.9)");
    let quantiles = timeout(PATIENCE, points(&remote, &per_instance(&call))).await.unwrap().unwrap();
    assert_eq!(quantiles, points(&local, &per_instance(&call)).await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_shuffles_no_more_than_the_placement_of_its_files_demands() {
    let fleet = fleet(200);
    let rows = sorted(&fleet);
    let cluster = Cluster::start(180).await;
    let remote = client(&cluster).await;
    for (parts, declared, stage, most_share) in [
        (by_series(&rows, 6), "m", "stage=partial", 0.03),
        (by_time(&rows, 6), "", "stage=edges", 0.35),
        (by_series(&rows, 6), "", "WindrowPackExec", 1.2),
    ] {
        let folder = parquet_folder(&parts);
        add_files(&remote, &folder, &ORDER).await;
        run(&remote, &format!("SET windrow.partitioned_by_series = '{declared}'")).await;
        let plan = explain(&remote, &summed_rates()).await;
        assert!(plan.contains(stage) && plan.contains("DataSourceExec"), "{plan}");

        let earlier = cluster.bytes_by_job();
        let sums = timeout(PATIENCE, points(&remote, &summed_rates())).await.unwrap().unwrap();
        assert_close(&sums, &expected_rates(&fleet, |series| series.op), stage);
        let bytes: u64 =
            cluster.bytes_by_job().iter().filter(|job| !earlier.contains_key(job.0)).map(|job| job.1).sum();
        let share = bytes as f64 / (rows.num_rows() * 16) as f64;
        assert!(0.0 < share && share < most_share, "{stage}: {share}");
    }

    let folder = parquet_folder(&by_time(&rows, 2));
    add_files(&remote, &folder, &ORDER).await;
    run(&remote, "SET windrow.partitioned_by_series = 'm'").await;
    assert_refused(&remote, &summed_rates(), "not partitioned by series").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_take_part_in_any_sql_on_a_cluster() {
    let cluster = Cluster::start(180).await;
    let remote = client(&cluster).await;
    let local = with_functions(SessionContext::new()).await;
    let folder = parquet_folder(&by_time(&sorted(&fleet(5)), 3));
    for context in [&remote, &local] {
        add_files(context, &folder, &ORDER).await;
        run(context, "SET windrow.warnings = true").await;
        run(context, &format!("CREATE VIEW counts AS SELECT labels['op'] AS op, timestamp, value FROM promql('m', 'count by (op) (m)', {GRID})")).await;
    }
    let call = |query: &str| format!("promql('m', '{query}', {GRID})");
    for sql in [
        format!("SELECT count(*) FROM {}", call(r#"m{instance=~"h.*[12]"}"#)),
        format!(
            "SELECT max(value) FROM {} UNION ALL SELECT count(*) FROM {} ORDER BY 1",
            call("vector(7)"),
            call("m")
        ),
        format!(
            "SELECT count(*) FROM (SELECT * FROM {} UNION ALL SELECT * FROM {})",
            call("m"),
            call("nothing or vector(1)")
        ),
        format!(
            "SELECT count(*) FROM {} a JOIN {} b ON a.timestamp = b.timestamp",
            call("m"),
            call("max(m)")
        ),
        format!("SELECT max(value) FROM {}", call("quantile_over_time(scalar(count(m)) / 5, m[1h])")),
        format!("SELECT warning FROM {} WHERE warning IS NOT NULL", call("quantile_over_time(2, m[1h])")),
        "SELECT value FROM promql('counts', 'sum(counts)', 3000000)".to_owned(),
    ] {
        let [found, expected] =
            [&remote, &local].map(|context| async { context.sql(&sql).await?.to_string().await });
        let expected = expected.await.unwrap();
        assert_eq!(timeout(PATIENCE, found).await.unwrap().unwrap(), expected, "{sql}");
        assert!(expected.lines().count() > 4, "{sql} gives no row");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn conformance_cases_pass_on_two_executors_from_a_shared_path_and_from_an_object_store() {
    let cluster = Cluster::start(180).await;
    let layouts = [Layout::Shuffled, Layout::BySeries, Layout::ByTime].into_iter().cycle();
    for (nth, (case, layout)) in own_cases().iter().step_by(50).zip(layouts).enumerate() {
        let (folder, order) = write_dataset(case, layout);
        let store = ObjectStore::start(folder.path());
        let is_in_store = nth % 2 == 0;
        let remote =
            SessionContext::remote_with_state(&cluster.url(), state_with_s3_support().unwrap()).await;
        let remote = with_functions(remote.unwrap()).await;
        for setting in store.settings() {
            run(&remote, &format!("SET {setting}")).await;
        }
        let location = if is_in_store { ObjectStore::LOCATION.as_ref() } else { folder.path() };
        use_dataset(&remote, location, &order, layout).await;
        timeout(PATIENCE, case.check(&remote)).await.unwrap().unwrap();
        assert_eq!(store.reads.lock().unwrap().is_empty(), !is_in_store);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_executor_never_leaves_a_partial_answer() {
    let fleet = fleet(300);
    let rows = sorted(&fleet);
    // While files are read; and while series are rolled up, when finished work is lost too.
    let kills = [
        (summed_rollups(), shuffled(&fleet, 20_000, 0), 1),
        (summed_rollups(), shuffled(&fleet, 20_000, 0), 2),
        (summed_rates(), by_series(&rows, 8), 1),
        (summed_rates(), by_time(&rows, 8), 2),
    ];
    let kills = kills.map(async |(sql, parts, stage)| {
        let folder = parquet_folder(&parts);
        let mut cluster = Cluster::start(10).await;
        let remote = client(&cluster).await;
        add_files(&remote, &folder, &[]).await;
        run(&remote, &format!("SET windrow.partitioned_by_series = '{}'", if stage == 1 { "m" } else { "" }))
            .await;
        let mut query = std::pin::pin!(points(&remote, &sql));
        let first_there = || cluster.executors.iter().position(|executor| executor.has_reached(stage));
        let victim = tokio::select! {
            biased;
            victim = until(first_there) => victim,
            answer = &mut query => panic!("the query ended before stage {stage}: {answer:?}"),
        };
        cluster.executors[victim].server.kill();

        match timeout(PATIENCE, query).await.expect("the query hangs") {
            Ok(sums) => assert_close(&sums, &expected_rates(&fleet, |series| series.op), "after the kill"),
            Err(error) => println!("after a kill in stage {stage} the query failed, as it may: {error}"),
        }
    });
    for kill in kills {
        kill.await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn servers_listen_on_loopback_only() {
    let cluster = Cluster::start(180).await;
    let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let servers = cluster.executors.iter().map(|executor| &executor.server).chain([&cluster.scheduler]);
    for port in servers.map(|server| server.port) {
        let listening = format!("{:08X}:{port:04X} 00000000:0000 0A", u32::from_ne_bytes([127, 0, 0, 1]));
        assert!(sockets.contains(&listening), "port {port}");
    }
}
