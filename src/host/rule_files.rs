//! Finding and reading rule files.

use std::fs::File;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use crate::backfill::Backfill;
use crate::error::{Error, Result};

const RULE_EXTENSIONS: [&str; 3] = ["yaml", "yml", "rules"];

/// `backfill` with the rules in the files and folders at `paths`, which may name the environment's variables.
/// `note` is told of files that were passed over.
///
/// # Errors
///
/// If a file cannot be read as text, or a folder has no rule file.
pub fn with_rule_files(backfill: Backfill, paths: &[PathBuf], note: impl Fn(&str)) -> Result<Backfill> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut backfill = backfill.variables(variables);
    for path in paths {
        for file in if path.is_dir() { rule_files_in(path, &note)? } else { vec![path.clone()] } {
            backfill = backfill.rules(file.display().to_string(), read_text(&file)?);
        }
    }
    Ok(backfill)
}

/// A rule file, a workload or a plan, in UTF-8 or with a byte-order mark in UTF-16.
///
/// # Errors
///
/// If it cannot be read, or is no such text.
pub fn read_text(path: &Path) -> Result<String> {
    let decoded = |file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let text = File::open(path).and_then(|file| std::io::read_to_string(decoded(file)));
    text.map_err(|cause| Error::Io { place: path.display().to_string(), cause })
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|own| RULE_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The files in a folder and below, by name. Hidden ones are left out: Kubernetes mounts each file of a
/// ConfigMap a second time in a hidden folder.
fn files_in(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let visible = entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files = visible.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(|entry| entry.map(walkdir::DirEntry::into_path))
}

fn rule_files_in(folder: &Path, note: &dyn Fn(&str)) -> Result<Vec<PathBuf>> {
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
        note(&format!("skipped {count} files that are no rule files by their names, such as {example:?}"));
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
