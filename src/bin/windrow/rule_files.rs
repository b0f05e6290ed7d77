//! Choosing among the rules of some files.

use std::path::PathBuf;

use clap::Args;
use windrow::backfill::Backfill;
use windrow::host::with_rule_files;
use windrow::{Dialect, Result};

use crate::arguments::positive_duration;
use crate::console::tell;

#[derive(Args)]
#[command(next_help_heading = "Rules")]
pub struct Choice {
    /// Write only the rules whose whole name matches; those that they read are evaluated too
    #[arg(long, value_name = "REGEX")]
    only: Option<String>,
    /// Also evaluate alerting rules, and write ALERTS and ALERTS_FOR_STATE
    #[arg(long)]
    alerts: bool,
    /// The interval of groups that name none
    #[arg(long, value_name = "D", default_value = "1m", value_parser = positive_duration)]
    interval: i64,
}

impl Choice {
    /// A backfill of the chosen rules in the files and folders at `paths`.
    pub fn backfill(&self, dialect: Dialect, paths: &[PathBuf]) -> Result<Backfill> {
        let backfill = Backfill::new(dialect).alerts(self.alerts).interval_ms(self.interval);
        let backfill = self.only.iter().fold(backfill, Backfill::only);
        with_rule_files(backfill, paths, |note| tell("note", note))
    }
}
