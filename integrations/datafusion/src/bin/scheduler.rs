//! A Ballista scheduler that knows windrow's functions.

mod server;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use ballista_core::object_store::session_config_with_s3_support;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use clap::Parser;

/// A Ballista scheduler that knows windrow's functions.
#[derive(Parser)]
#[command(name = "windrow-scheduler", version)]
struct Arguments {
    /// The address to listen on. Whoever reaches it can run any query
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind_host: IpAddr,

    /// The port for clients and executors
    #[arg(long, default_value_t = 50050)]
    bind_port: u16,

    /// An executor that is silent for this long is dead, and its tasks run again. A busy one reports every 5
    /// s
    #[arg(long, default_value_t = 180, value_parser = clap::value_parser!(u64).range(10..))]
    executor_timeout_seconds: u64,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let config = SchedulerConfig {
        bind_host: arguments.bind_host.to_string(),
        bind_port: arguments.bind_port,
        executor_timeout_seconds: arguments.executor_timeout_seconds,
        no_executors_grace_period_seconds: arguments.executor_timeout_seconds,
        expire_dead_executor_interval_seconds: arguments.executor_timeout_seconds.div_ceil(12),
        scheduling_policy: server::SCHEDULING,
        override_config_producer: Some(Arc::new(session_config_with_s3_support)),
        override_physical_codec: Some(windrow_datafusion::physical_codec()),
        override_session_builder: Some(Arc::new(server::session)),
        ..SchedulerConfig::default()
    };
    server::run(async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        start_server(cluster, SocketAddr::new(arguments.bind_host, arguments.bind_port), Arc::new(config))
            .await
    })
}
