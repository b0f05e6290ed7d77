//! Finding rule files, and choosing among their rules.

use std::path::{Path, PathBuf};

use clap::Args;
use walkdir::WalkDir;
use windrow::backfill::Backfill;
use windrow::{Dialect, Error, Result};

use crate::arguments::positive_duration;
use crate::console::tell;
use crate::input::read_text;

const RULE_EXTENSIONS: [&str; 3] = ["yaml", "yml", "rules"];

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
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut backfill =
            Backfill::new(dialect).variables(variables).alerts(self.alerts).interval_ms(self.interval);
        backfill = self.only.iter().fold(backfill, Backfill::only);
        for path in paths {
            for file in if path.is_dir() { rule_files_in(path)? } else { vec![path.clone()] } {
                backfill = backfill.rules(file.display().to_string(), read_text(&file)?);
            }
        }
        Ok(backfill)
    }
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|own| RULE_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The files in a folder and below, by name. Hidden ones are left out: Kubernetes mounts each file of a ConfigMap a
/// second time in a hidden folder.
fn files_in(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let visible = entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files = visible.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(|entry| entry.map(walkdir::DirEntry::into_path))
}

fn rule_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let failed = |cause| Error::Io { place: folder.display().to_string(), cause };
    let files: Vec<PathBuf> =
        files_in(folder).collect::<Result<_, _>>().map_err(|error| failed(error.into()))?;
    let (rules, others): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| is_rule_file(file) && file.file_stem() != Some("kustomization".as_ref()));
    if rules.is_empty() {
        return Err(failed(std::io::Error::other("it has no file that ends in .yaml, .yml or .rules")));
    }
    if let Some(example) = others.first() {
        let count = others.len();
        tell(
            "note",
            format_args!("skipped {count} files that are no rule files by their names, such as {example:?}"),
        );
    }
    Ok(rules)
}

/// Whether `path` is a rule file by its name, or a folder of nothing else. A shell makes many arguments of
/// `--rules *.yaml`, and all but the first stand among the inputs.
pub fn holds_only_rules(path: &Path) -> bool {
    if !path.is_dir() {
        return is_rule_file(path);
    }
    let mut files = files_in(path).peekable();
    files.peek().is_some() && files.all(|file| file.is_ok_and(|file| is_rule_file(&file)))
}
