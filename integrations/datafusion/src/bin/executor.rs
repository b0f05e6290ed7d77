//! A Ballista executor that knows windrow's functions.

mod server;

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use ballista_core::object_store::{runtime_env_with_s3_support, session_config_with_s3_support};
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use clap::Parser;

/// A Ballista executor that knows windrow's functions.
#[derive(Parser)]
#[command(name = "windrow-executor", version)]
struct Arguments {
    /// The address to listen on. Whoever reaches it can run any query
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind_host: IpAddr,

    /// The port that serves results
    #[arg(long, default_value_t = 50051)]
    bind_port: u16,

    /// The name by which others reach this machine [default: the address that the scheduler sees]
    #[arg(long)]
    external_host: Option<String>,

    /// The scheduler's name or address. It must be running
    #[arg(long, default_value = "127.0.0.1")]
    scheduler_host: String,

    /// The scheduler's port
    #[arg(long, default_value_t = 50050)]
    scheduler_port: u16,

    /// How many partitions to work on at once [default: one per core]
    #[arg(long)]
    vcores: Option<NonZeroUsize>,

    /// The memory that tasks may hold before they spill [default: 70% of the machine's]
    #[arg(long)]
    memory_pool_bytes: Option<u64>,

    /// The folder for shuffled and spilled data [default: a temporary one]
    #[arg(long)]
    work_dir: Option<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    server::run(async {
        let defaults = ExecutorProcessConfig::default();
        let functions = BallistaFunctionRegistry::from(&server::session(session_config_with_s3_support())?);
        let config = ExecutorProcessConfig {
            // Ballista appends the port to it.
            bind_host: match arguments.bind_host {
                IpAddr::V4(address) => address.to_string(),
                IpAddr::V6(address) => format!("[{address}]"),
            },
            port: arguments.bind_port,
            external_host: arguments.external_host,
            scheduler_host: arguments.scheduler_host,
            scheduler_port: arguments.scheduler_port,
            vcores: arguments.vcores.map_or(defaults.vcores, usize::from),
            memory_pool_size: arguments.memory_pool_bytes,
            work_dir: arguments.work_dir,
            task_scheduling_policy: server::SCHEDULING,
            override_function_registry: Some(Arc::new(functions)),
            override_config_producer: Some(Arc::new(session_config_with_s3_support)),
            override_runtime_producer: Some(Arc::new(runtime_env_with_s3_support)),
            override_physical_codec: Some(windrow_datafusion::physical_codec()),
            ..defaults
        };
        start_executor_process(Arc::new(config)).await
    })
}
