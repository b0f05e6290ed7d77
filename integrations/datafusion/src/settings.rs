//! What `SET windrow.…` can change.

use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::extensions_options;

extensions_options! {
    /// The settings of a session.
    pub(crate) struct Settings {
        /// The tables, separated by commas, each of whose files holds whole series.
        pub partitioned_by_series: String, default = String::new()
        /// Plans queries as on a cluster: each partition computes a partial result.
        pub partials: bool, default = false
        /// Gives a query's warnings as rows, in a column `warning`.
        pub warnings: bool, default = false
        /// Uses the column `start_timestamp`, as Prometheus does with `use-start-timestamps`.
        pub start_timestamps: bool, default = false
        /// Runs `promql_rollup` on ordered rows without hashing them.
        pub rollup_operator: bool, default = true
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "windrow";
}

impl Settings {
    pub(crate) fn add_to(options: &mut ConfigOptions) {
        options.extensions.insert(Self::of(options));
    }

    pub(crate) fn of(options: &ConfigOptions) -> Self {
        options.extensions.get().cloned().unwrap_or_default()
    }
}

/// Whether the session is Ballista's, whose stages run in separate processes.
pub(crate) fn is_on_cluster(options: &ConfigOptions) -> bool {
    options.extensions.iter().any(|(prefix, _)| prefix == "ballista")
}
