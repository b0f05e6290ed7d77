//! Reading an index. A section is verified when it is first needed, so a query pays only for what it uses.

use std::sync::OnceLock;

use super::entry::{ChunkLocation, MAGIC, SeriesId, TOC_BYTES};
use super::postings::{Matcher, PostingsTable};
use crate::bytes::{CUT_SHORT, FieldReader};
use crate::error::{Damage, Error, Result, ensure};
use crate::file::FileBytes;

#[derive(Debug)]
pub(crate) struct Index {
    file: FileBytes,
    symbols_offset: usize,
    table_offset: usize,
    /// Where each symbol is, counted from `symbols_offset`.
    symbols: OnceLock<Result<Vec<u32>, Damage>>,
    postings_table: OnceLock<Result<PostingsTable, Damage>>,
}

impl Index {
    pub(crate) fn new(file: FileBytes) -> Result<Self> {
        ensure(file.starts_with(&MAGIC[..4]), "this is no index").map_err(file.damaged_at(0))?;
        ensure(file.starts_with(&MAGIC), "only version 2 of the index is supported")
            .map_err(file.damaged_at(4))?;
        let toc_offset = file.len().saturating_sub(TOC_BYTES);
        let read_toc = || {
            let mut toc = FieldReader::at(&file, toc_offset).checked(TOC_BYTES - size_of::<u32>())?;
            let symbols = toc.u64()?;
            // The four offsets between these two are not needed.
            toc.bytes(4 * size_of::<u64>())?;
            let postings_table = toc.u64()?;
            let offsets = [symbols, postings_table];
            ensure(offsets.iter().all(|&offset| offset < toc_offset as u64), CUT_SHORT)?;
            Ok(offsets.map(|offset| offset as usize))
        };
        let [symbols_offset, table_offset] = read_toc().map_err(file.damaged_at(toc_offset))?;
        Ok(Self {
            file,
            symbols_offset,
            table_offset,
            symbols: OnceLock::new(),
            postings_table: OnceLock::new(),
        })
    }

    /// The offset of each symbol. They are found on the first call.
    fn symbols(&self) -> Result<&[u32]> {
        let symbols = self.symbols.get_or_init(|| {
            let section = &self.file[self.symbols_offset..];
            let mut fields = FieldReader { rest: section }.frame()?;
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

    fn postings_table(&self) -> Result<&PostingsTable> {
        let postings_table =
            self.postings_table.get_or_init(|| PostingsTable::new(&self.file, self.table_offset));
        postings_table.as_ref().map_err(|&damage| self.file.damaged_at(self.table_offset)(damage))
    }

    /// The series that pass all `matchers`, ascending.
    pub(crate) fn select(&self, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        self.postings_table()?.select(&self.file, matchers)
    }

    /// The values that a label has, ascending.
    pub(crate) fn values_of(&self, name: &str) -> Result<Vec<&str>> {
        self.postings_table()?.values_of(&self.file, name)
    }

    fn entry(&self, series: SeriesId) -> Result<FieldReader<'_>, Damage> {
        let mut fields = FieldReader::at(&self.file, series.offset());
        let len = fields.count()?;
        fields.checked(len)
    }

    /// Adds the names and values of a series to `labels`.
    pub(crate) fn labels<'a>(&'a self, series: SeriesId, labels: &mut Vec<(&'a str, &'a str)>) -> Result<()> {
        let symbols = self.symbols()?;
        let read_symbol = |entry: &mut FieldReader<'_>| {
            let offset = usize::try_from(entry.varint()?).ok().and_then(|number| symbols.get(number));
            let offset = *offset.ok_or("a series has a label that is not among the symbols")?;
            FieldReader::at(&self.file, self.symbols_offset + offset as usize).text()
        };
        let mut read = || {
            let mut entry = self.entry(series)?;
            for _ in 0..entry.count()? {
                let name = read_symbol(&mut entry)?;
                let value = read_symbol(&mut entry)?;
                labels.push((name, value));
            }
            Ok(())
        };
        read().map_err(self.file.damaged_at(series.offset()))
    }

    /// Calls `visit` with the location of each chunk of a series, in time order.
    #[inline]
    pub(crate) fn each_chunk(
        &self,
        series: SeriesId,
        mut visit: impl FnMut(&ChunkLocation) -> Result<()>,
    ) -> Result<()> {
        let damaged = self.file.damaged_at(series.offset());
        let mut entry = self.entry(series).map_err(&damaged)?;
        // Skip the labels, each of which is two symbols.
        let symbols = 2 * entry.count().map_err(&damaged)?;
        for _ in 0..symbols {
            entry.varint().map_err(&damaged)?;
        }
        let mut previous = None;
        for _ in 0..entry.count().map_err(&damaged)? {
            let location = ChunkLocation::read(&mut entry, previous.as_ref()).map_err(&damaged)?;
            visit(&location)?;
            previous = Some(location);
        }
        Ok(())
    }

    /// The error for a series whose entry is wrong in a way that only the caller can tell.
    pub(crate) fn damaged(&self, series: SeriesId, damage: Damage) -> Error {
        self.file.damaged_at(series.offset())(damage)
    }
}
