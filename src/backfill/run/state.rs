//! What the steps of a run share, and how a run is recorded in the manifest.

use std::collections::BTreeMap;

use crate::backfill::input::reader_settings;
use crate::backfill::manifest::{Job, Manifest};
use crate::backfill::output::Output;
use crate::backfill::program::Program;
use crate::backfill::rules::Rule;
use crate::backfill::settings::Backfill;
use crate::error::{Error, Message, Result};
use crate::labels::format_selector;
use crate::period::Period;

/// One call of [`Backfill::run`], from the moment at which its rules are compiled.
pub(super) struct Run<'a> {
    pub(super) backfill: &'a Backfill,
    pub(super) rules: &'a [Rule],
    pub(super) program: &'a Program,
    pub(super) output: Output<'a>,
    pub(super) manifest: Manifest,
    pub(super) notes: Vec<String>,
}

impl Run<'_> {
    pub(super) fn job(&self, (start_ms, end_ms): (i64, i64), input: Vec<String>) -> Job {
        let backfill = self.backfill;
        let settings = [
            ("dialect", backfill.compiler.dialect.name().to_owned()),
            ("lookback", backfill.compiler.lookback_ms.to_string()),
            ("subquery-step", backfill.compiler.subquery_step_ms.to_string()),
            ("duplicates", backfill.executor.duplicates.name().to_owned()),
            ("format", backfill.blocks.as_ref().map_or(backfill.format.name(), |_| "tsdb").to_owned()),
            ("lossless", self.output.is_lossless.to_string()),
        ];
        // It is left out when it is off, so that folders which do not mention it resume.
        let starts = backfill.executor.uses_starts.then(|| ("start-timestamps", true.to_string()));
        let of_blocks = backfill.blocks.iter().flat_map(|blocks| {
            let labels =
                format_selector(blocks.external_labels.iter().map(|(name, value)| (&**name, "=", &**value)));
            [("block-duration", blocks.block_duration_ms.to_string()), ("external-label", labels)]
        });
        let settings =
            settings.into_iter().chain(starts).chain(of_blocks).chain(reader_settings(&backfill.reader));

        let settings: BTreeMap<_, _> = settings.map(|(name, value)| (name.to_owned(), value)).collect();
        let rules = self.rules.iter().map(|rule| rule.definition.clone()).collect();
        Job { chunk_ms: self.output.chunk_ms, start_ms, end_ms, settings, rules, input }
    }

    pub(super) fn note(&mut self, note: impl Into<Message>) {
        let note = note.into();
        (self.backfill.listener)(&note);
        self.notes.push(note.to_string());
    }

    pub(super) fn begin(&mut self, range: Period, chunks: &[Period], checksums: Vec<String>) -> Result<()> {
        let folder = self.output.folder;
        self.output.blocks.map_or(Ok(()), |blocks| blocks.expect_old_enough(range.last, folder))?;
        let foreign = chunks.iter().map(|&chunk| self.output.path(chunk)).find(|path| path.exists());
        // Another run may have begun while the input was read.
        if let Some(path) = foreign.filter(|_| Manifest::open(folder).is_ok_and(|now| now.job.is_none())) {
            let reason = format!("it has no manifest, and {} would be overwritten", path.display());
            return Err(Error::Resume { folder: folder.to_owned(), reason });
        }
        if self.output.blocks.is_some()
            && self.manifest.job.is_none()
            && windrow_tsdb::Directory::is_at(folder)
        {
            let folder = folder.display();
            self.note(format!("{folder} has other blocks, which stay; any that record the same series will overlap the new ones"));
        }
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder.display(), cause))?;

        self.manifest.begin(self.job((range.first, range.last), checksums))
    }
}
