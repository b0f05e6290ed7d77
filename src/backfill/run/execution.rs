//! What the phases of a run share, and how a run is recorded in the manifest.

use crate::backfill::input::reader_settings;
use crate::backfill::manifest::{Job, Manifest};
use crate::backfill::output::ChunkWriter;
use crate::backfill::program::Program;
use crate::backfill::rules::Rules;
use crate::backfill::settings::Backfill;
use crate::error::{Error, Message, Result};
use crate::labels::format_selector;
use crate::period::Period;

/// One call of [`Backfill::run`], from the moment at which its rules are compiled.
pub(super) struct Execution<'a> {
    pub(super) backfill: &'a Backfill,
    pub(super) rules: &'a Rules,
    pub(super) program: &'a Program,
    pub(super) writer: ChunkWriter<'a>,
    pub(super) manifest: Manifest,
    pub(super) notes: Vec<String>,
}

impl Execution<'_> {
    pub(super) fn job(&self, start_ms: i64, end_ms: i64, input: Vec<String>) -> Job {
        let backfill = self.backfill;
        let format = if backfill.blocks.is_some() { "tsdb" } else { backfill.format.name() };
        let mut settings = vec![
            ("dialect", backfill.compiler.dialect.name().to_owned()),
            ("lookback", backfill.compiler.lookback_ms.to_string()),
            ("subquery-step", backfill.compiler.subquery_step_ms.to_string()),
            ("duplicates", backfill.executor.duplicates.name().to_owned()),
            ("format", format.to_owned()),
            ("lossless", self.writer.is_lossless.to_string()),
        ];
        // It is left out when it is off, so that folders which do not mention it resume.
        if backfill.executor.uses_starts {
            settings.push(("start-timestamps", true.to_string()));
        }
        if let Some(blocks) = &backfill.blocks {
            let labels = blocks.external_labels.iter().map(|(name, value)| (&**name, "=", &**value));
            settings.push(("block-duration", blocks.block_duration_ms.to_string()));
            settings.push(("external-label", format_selector(labels)));
        }
        settings.extend(reader_settings(&backfill.reader));

        let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let rules = self.rules.iter().map(|rule| rule.definition.clone()).collect();
        Job { chunk_ms: self.writer.chunk_ms, start_ms, end_ms, settings, rules, input }
    }

    pub(super) fn note(&mut self, note: impl Into<Message>) {
        let note = note.into();
        (self.backfill.listener)(&note);
        self.notes.push(note.to_string());
    }

    /// Checks the folder, creates it, and records the job in its manifest.
    pub(super) fn begin(&mut self, range: Period, chunks: &[Period], checksums: Vec<String>) -> Result<()> {
        let folder = self.writer.folder;
        if let Some(blocks) = self.writer.blocks {
            blocks.expect_old_enough(range.last, folder)?;
        }
        let existing = chunks.iter().map(|&chunk| self.writer.path(chunk)).find(|path| path.exists());
        // Another run may have begun while the input was read.
        if let Some(path) = existing
            && Manifest::open(folder).is_ok_and(|now| now.job.is_none())
        {
            let reason = format!("it has no manifest, and {} would be overwritten", path.display());
            return Err(Error::Resume { folder: folder.to_owned(), reason });
        }
        if self.writer.blocks.is_some()
            && self.manifest.job.is_none()
            && windrow_tsdb::Directory::is_at(folder)
        {
            let folder = folder.display();
            self.note(format!(
                "{folder} has other blocks, which stay; any that record the same series will overlap the new \
                 ones"
            ));
        }
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder.display(), cause))?;

        self.manifest.begin(self.job(range.first, range.last, checksums))
    }
}
