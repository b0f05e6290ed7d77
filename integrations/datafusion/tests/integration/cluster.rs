use std::fs::File;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::execution::SessionStateBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::processes::{Cluster, Executor, PATIENCE, until};
use crate::support::*;

fn summed_rates() -> String {
    format!(
        "SELECT op, point.timestamp, sum(point.value)
         FROM (SELECT op, unnest(promql_rollup(timestamp, value, 'rate', '1h', {GRID})) AS point
               FROM m GROUP BY op, instance)
         GROUP BY op, point.timestamp"
    )
}

/// Every series has samples in every file.
fn parquet_folder(fleet: &[Series]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, batch) in shuffled(fleet, 20_000, 0).iter().enumerate() {
        let file = File::create(folder.path().join(format!("{number}.parquet"))).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        writer.write(batch).unwrap();
        writer.close().unwrap();
    }
    folder
}

async fn with_folder(context: SessionContext, folder: &TempDir) -> SessionContext {
    windrow_datafusion::register(&context);
    context
        .register_parquet("m", folder.path().to_str().unwrap(), ParquetReadOptions::default())
        .await
        .unwrap();
    context
}

async fn client(cluster: &Cluster, folder: &TempDir) -> SessionContext {
    let config = SessionConfig::new_with_ballista().with_target_partitions(8);
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    with_folder(SessionContext::remote_with_state(&cluster.url(), state).await.unwrap(), folder).await
}

#[tokio::test(flavor = "multi_thread")]
async fn two_executors_give_the_answer_of_one_machine() {
    let fleet = fleet(300);
    let (folder, cluster) = (parquet_folder(&fleet), Cluster::start(180).await);
    let remote = client(&cluster, &folder).await;
    let local = with_folder(SessionContext::new(), &folder).await;

    let alone = points(&local, &summed_rates()).await.unwrap();
    assert_close(&alone, &expected_rates(&fleet, |series| series.op), "the reference");
    let until_both_have_worked = async {
        // On a busy machine, one executor may take every task of a run.
        while !cluster.executors.iter().all(Executor::has_worked) {
            assert_close(&points(&remote, &summed_rates()).await.unwrap(), &alone, "one machine");
        }
    };
    timeout(PATIENCE, until_both_have_worked).await.unwrap();

    let call = format!("metricsql_rollup(timestamp, value, 'quantiles_over_time', '1h', {GRID}, 0.5, 0.9)");
    let quantiles = timeout(PATIENCE, points(&remote, &per_instance(&call))).await.unwrap().unwrap();
    assert_eq!(quantiles, points(&local, &per_instance(&call)).await.unwrap());

    assert_refused(&remote, "SELECT * FROM promql('m', 'm', 0)", "serialize").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_executor_never_leaves_a_partial_answer() {
    let fleet = fleet(300);
    let (folder, sql) = (parquet_folder(&fleet), summed_rates());
    // While files are read; and while series are rolled up, when finished work is lost too.
    for stage in [1, 2] {
        let mut cluster = Cluster::start(10).await;
        let remote = client(&cluster, &folder).await;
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
