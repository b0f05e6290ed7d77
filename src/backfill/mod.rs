//! Recomputing recording and alerting rules over a long range, in parallel and in bounded memory.
//!
//! Start at [`Backfill`], which has an example. The range is cut into *chunks*, of two hours by default. Each
//! becomes a file or blocks in the output folder, and a line in its *manifest*, so a run that was interrupted
//! can go on where it stopped. A *shard* is a consecutive share of the chunks, for one of several processes.
//!
//! A rule may read the past of another rule. That one is then also evaluated before the start, without being
//! written: its *warm-up*.
//!
//! # Inside
//!
//! `compile` reads the `rules`, and `dependencies`, `hoist` and `program` turn them into stages; `program`
//! has a worked example. `run` goes through the chunks in time order: `stages` evaluates the `demand` of the
//! next ones, from the `input` and from earlier results in the `store`; `output` writes them; and the
//! `manifest` records them.

mod alerts;
mod budget;
mod cadence;
mod compile;
mod demand;
mod dependencies;
mod evaluate;
mod explain;
mod graph;
mod hoist;
mod ids;
mod input;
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
    /// Checks the settings and every rule, as [`run`](Self::run) does first. It reads no input.
    ///
    /// # Errors
    ///
    /// - [`Error::Rules`](crate::Error::Rules) with every rule, group or file that is refused.
    /// - [`Error::Input`](crate::Error::Input) if a setting is invalid, or there is no rule to evaluate.
    /// - [`Error::Regex`](crate::Error::Regex) if the pattern of [`only`](Self::only) is invalid.
    /// - [`Error::Limit`](crate::Error::Limit) if the rules together pass one of the
    ///   [`limits`](crate::limits).
    pub fn check(&self) -> Result<()> {
        self.compile(None).map(drop)
    }

    /// Evaluates the rules on the input at `paths`, and writes a file per chunk and a manifest to `folder`.
    /// If the folder already holds part of the same backfill, only the rest is done.
    ///
    /// A rule that fails while it runs is no error here; see [`Summary::has_failures`].
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check), and:
    ///
    /// - [`Error::Resume`](crate::Error::Resume) if `folder` holds another backfill, a damaged manifest, or a
    ///   file that would be overwritten.
    /// - [`Error::Input`](crate::Error::Input) if the input is damaged, `folder` is not allowed, or the range
    ///   is not valid.
    /// - [`Error::Rules`](crate::Error::Rules) if there are several shards, and a rule reads its own output.
    /// - [`Error::Io`](crate::Error::Io) if reading, writing or a remote write fails.
    /// - [`Error::Limit`](crate::Error::Limit), [`Error::Memory`](crate::Error::Memory),
    ///   [`Error::Cancelled`](crate::Error::Cancelled) or [`Error::Deadline`](crate::Error::Deadline) if the
    ///   run passes a limit or is stopped.
    ///
    /// Chunks that were finished before the error stay in `folder`, and the next run goes on from there.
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
