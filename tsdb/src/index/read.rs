//! Reading an index. A section is verified when it is first needed, so a query pays only for what it uses.

use std::sync::OnceLock;

use super::entry::{CONTENTS_BYTES, ChunkPlace, MAGIC, SeriesId};
use super::postings::{Matcher, Pairs};
use crate::bytes::{CUT_SHORT, Fields};
use crate::error::{Damage, Error, Result, ensure};
use crate::file::FileBytes;

#[derive(Debug)]
pub(crate) struct Index {
    file: FileBytes,
    symbols_offset: usize,
    pairs_offset: usize,
    /// Where each symbol is, counted from `symbols_offset`.
    symbols: OnceLock<Result<Vec<u32>, Damage>>,
    pairs: OnceLock<Result<Pairs, Damage>>,
}

impl Index {
    pub(crate) fn new(file: FileBytes) -> Result<Self> {
        ensure(file.starts_with(&MAGIC[..4]), "this is no index").map_err(file.damaged_at(0))?;
        ensure(file.starts_with(&MAGIC), "only version 2 of the index is supported")
            .map_err(file.damaged_at(4))?;
        let contents_offset = file.len().saturating_sub(CONTENTS_BYTES);
        let read_contents = || {
            let mut contents = Fields::at(&file, contents_offset).checked(CONTENTS_BYTES - 4)?;
            let symbols = contents.u64()?;
            contents.bytes(4 * 8)?;
            let offsets = [symbols, contents.u64()?];
            ensure(offsets.iter().all(|&offset| offset < contents_offset as u64), CUT_SHORT)?;
            Ok(offsets.map(|offset| offset as usize))
        };
        let [symbols_offset, pairs_offset] = read_contents().map_err(file.damaged_at(contents_offset))?;
        Ok(Self { file, symbols_offset, pairs_offset, symbols: OnceLock::new(), pairs: OnceLock::new() })
    }

    fn symbols(&self) -> Result<&[u32]> {
        let symbols = self.symbols.get_or_init(|| {
            let section = &self.file[self.symbols_offset..];
            let mut fields = Fields { rest: section }.frame()?;
            let count = fields.u32()? as usize;
            let mut offsets = Vec::with_capacity(count.min(fields.rest.len()));
            for _ in 0..count {
                offsets.push(fields.offset_in(section) as u32);
                fields.counted_bytes()?;
            }
            Ok(offsets)
        });
        symbols.as_deref().map_err(|&damage| self.file.damaged_at(self.symbols_offset)(damage))
    }

    fn pairs(&self) -> Result<&Pairs> {
        let pairs = self.pairs.get_or_init(|| Pairs::new(&self.file, self.pairs_offset));
        pairs.as_ref().map_err(|&damage| self.file.damaged_at(self.pairs_offset)(damage))
    }

    /// The series that pass all `matchers`, ascending.
    pub(crate) fn select(&self, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        self.pairs()?.select(&self.file, matchers)
    }

    /// The values that a label has, ascending.
    pub(crate) fn values_of(&self, name: &str) -> Result<Vec<&str>> {
        self.pairs()?.values_of(&self.file, name)
    }

    fn entry(&self, series: SeriesId) -> Result<Fields<'_>, Damage> {
        let mut fields = Fields::at(&self.file, series.offset());
        let len = fields.count()?;
        fields.checked(len)
    }

    /// Adds the names and values of a series to `labels`.
    pub(crate) fn labels<'a>(&'a self, series: SeriesId, labels: &mut Vec<(&'a str, &'a str)>) -> Result<()> {
        let symbols = self.symbols()?;
        let read_symbol = |entry: &mut Fields<'_>| {
            let offset = usize::try_from(entry.unsigned()?).ok().and_then(|number| symbols.get(number));
            let offset = *offset.ok_or("a series has a label that is not among the symbols")?;
            Fields::at(&self.file, self.symbols_offset + offset as usize).text()
        };
        let mut read = || {
            let mut entry = self.entry(series)?;
            for _ in 0..entry.count()? {
                labels.push((read_symbol(&mut entry)?, read_symbol(&mut entry)?));
            }
            Ok(())
        };
        read().map_err(self.file.damaged_at(series.offset()))
    }

    /// Shows `visit` where each chunk of a series is, in time order.
    #[inline]
    pub(crate) fn each_chunk(
        &self,
        series: SeriesId,
        mut visit: impl FnMut(&ChunkPlace) -> Result<()>,
    ) -> Result<()> {
        let damaged = self.file.damaged_at(series.offset());
        let mut entry = self.entry(series).map_err(&damaged)?;
        let symbols = 2 * entry.count().map_err(&damaged)?;
        for _ in 0..symbols {
            entry.unsigned().map_err(&damaged)?;
        }
        let mut previous = None;
        for _ in 0..entry.count().map_err(&damaged)? {
            let place = ChunkPlace::read(&mut entry, previous.as_ref()).map_err(&damaged)?;
            visit(&place)?;
            previous = Some(place);
        }
        Ok(())
    }

    /// The error for a series whose entry is wrong in a way that only its user can tell.
    pub(crate) fn damaged(&self, series: SeriesId, damage: Damage) -> Error {
        self.file.damaged_at(series.offset())(damage)
    }
}
