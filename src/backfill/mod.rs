//! Recomputing recording and alerting rules over a long range, in parallel and in bounded memory.
//!
//! `compile` reads the `rules`, and `graph`, `lift` and `program` turn them into stages. `run` goes through the chunks
//! in time order: `stages` evaluates what the next ones need, from the `input` and from earlier results in the
//! `store`; `output` writes them; and the `manifest` records them.

mod alerts;
mod budget;
mod clock;
mod compile;
mod evaluate;
mod explain;
mod graph;
mod input;
mod lift;
mod manifest;
mod output;
mod program;
mod record;
#[cfg(feature = "remote-write")]
mod remote;
mod rules;
mod run;
mod selection;
mod settings;
mod source;
mod stages;
mod store;
mod summary;

use std::path::Path;

pub use crate::error::RuleError;
pub use alerts::AlertSummary;
pub use explain::Explanation;
#[cfg(feature = "remote-write")]
pub use remote::RemoteWrite;
pub use settings::Backfill;
pub use summary::{RuleSummary, Summary};

use self::manifest::Manifest;
use crate::error::Result;

impl Backfill {
    /// Checks every rule, as [`run`](Self::run) does first. [`Error::Rules`](crate::Error::Rules) has all that are refused.
    pub fn check(&self) -> Result<()> {
        self.compile(None).map(drop)
    }

    /// Evaluates the rules on `paths`, and writes a file per chunk and a manifest to `folder`. If
    /// that holds part of the same backfill, it does the rest.
    ///
    /// A rule that fails while it runs is no error here; see [`Summary::has_failures`].
    pub fn run<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        folder: impl AsRef<Path>,
    ) -> Result<Summary> {
        let manifest = Manifest::open(folder.as_ref());
        let compiled = self.compile(manifest.as_ref().ok().and_then(|manifest| manifest.job.as_ref()))?;
        run::run(self, compiled, manifest?, paths, folder.as_ref()).map_err(input::unwrap_damage)
    }
}
