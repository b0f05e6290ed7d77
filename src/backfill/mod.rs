//! Recomputing recording rules over a long range, in parallel and in bounded memory.
//!
//! `rules`, `graph`, `lift` and `program` turn rule files into stages. `input` copies what those read
//! to a `store` on disk. `run` goes through the chunks in time order: `stages` evaluates what the
//! next ones need, `output` writes them, and the `manifest` records them.

mod budget;
mod clock;
mod evaluate;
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
mod settings;
mod source;
mod stages;
mod stand_in;
mod store;
mod summary;

use std::path::Path;

pub use crate::error::RuleError;
#[cfg(feature = "remote-write")]
pub use remote::RemoteWrite;
pub use settings::Backfill;
pub use summary::{RuleSummary, Summary};

use self::graph::Recorders;
use self::rules::Rules;
use crate::error::{Error, Result};
use crate::io::Format;
use crate::plan::Plan;

impl Backfill {
    /// Checks every rule, as [`run`](Self::run) does first. [`Error::Rules`] has all that are refused.
    pub fn check(&self) -> Result<()> {
        self.compile().map(drop)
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
        let (rules, plan) = self.compile()?;
        run::run(self, rules, &plan, paths, folder.as_ref())
    }

    /// The rules, and a plan whose query `i` is the expression of rule `i`.
    fn compile(&self) -> Result<(Rules, Plan)> {
        let wrong_setting = [
            (self.interval_ms <= 0, "the interval must be more than zero"),
            (self.chunk_ms.is_some_and(|ms| ms <= 0), "the chunk length must be more than zero"),
            (self.shard.0 >= self.shard.1, "the shard must be less than the number of shards"),
            (self.format == Format::Table, "it cannot write a table; choose another format"),
        ];
        if let Some((_, reason)) = wrong_setting.into_iter().find(|&(is_wrong, _)| is_wrong) {
            return Err(Error::input("backfill", reason));
        }
        let (mut rules, mut builder) = (Rules::default(), self.compiler.clone());
        self.files.iter().for_each(|(name, yaml)| rules.read(name, yaml, self.interval_ms, self.phase_ms));
        rules.rules.retain(|rule| {
            builder
                .query(&rule.definition.expr)
                .map_err(|error| rules.errors.push(rule.refuse(error)))
                .is_ok()
        });
        if rules.rules.is_empty() && rules.errors.is_empty() {
            return Err(Error::input("backfill", "the rule files have no recording rule"));
        }
        if rules.rules.is_empty() {
            return Err(Error::Rules(rules.errors));
        }
        let plan = builder.build()?;
        for (rule, &root) in rules.rules.iter().zip(&plan.roots) {
            rules
                .errors
                .extend(crate::plan::reach::instant_scans(&plan, root).err().map(|error| rule.refuse(error)));
        }
        rules.errors.extend(Recorders::new(&rules.rules, &plan).cycles());
        if rules.errors.is_empty() { Ok((rules, plan)) } else { Err(Error::Rules(rules.errors)) }
    }
}
