//! What the scheduler and the executor share.

use std::process::ExitCode;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::Result;
use ballista_core::extension::SessionConfigExt;
use ballista_core::object_store::runtime_env_with_s3_support;
use ballista_core::utils::default_session_builder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};

/// Decoding and planning recurse deeply, so Ballista's own scheduler has stacks of this size too.
const STACK_BYTES: usize = 32 << 20;

/// When it pushes tasks, Ballista 55 never gets back the cores of those that it cancels because
/// another executor died, and queries hang. An executor that pulls counts its own cores.
pub const SCHEDULING: TaskSchedulingPolicy = TaskSchedulingPolicy::PullStaged;

/// Ballista's session, with windrow's functions and with S3.
pub fn session(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    // The adaptive planner says that it does not cover the loss of an executor.
    let config = config.with_ballista_adaptive_query_planner(false);
    let runtime = runtime_env_with_s3_support(&config)?;
    let state =
        SessionStateBuilder::new_from_existing(default_session_builder(config)?).with_runtime_env(runtime);
    let context = SessionContext::new_with_state(state.build());
    windrow_datafusion::register(&context);
    Ok(context.state())
}

/// Runs `server` to its end, logging to standard error as `RUST_LOG` says.
pub fn run(server: impl Future<Output = Result<()>>) -> ExitCode {
    // A task reads only some partitions of a scan, and DataFusion would warn each time that it declares more.
    let filter = "info,datafusion_datasource::file_scan_config=error";
    env_logger::init_from_env(env_logger::Env::new().default_filter_or(filter));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(server)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
