//! Finding the header and the separator, below any title.

use csv::StringRecord;

use super::quotes::{Delimiters, scan_records};
use super::records::TextSplit;
use crate::error::{Message, Result, Setting};
use crate::io::read::cells::{TimeParser, is_date, is_quantity};
use crate::io::read::column_names::named_time;
use crate::io::read::options::Options;
use crate::io::read::reading::FileReading;
use crate::io::read::text::{line_at, lines, quoted};
use crate::limits::MAX_LINE_BYTES;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MOST_TITLE_LINES: usize = 100;

/// The lines below a header that are searched for a time.
const LOOKAHEAD_LINES: usize = 8;

/// The rows in which InfluxDB describes the next header.
const ANNOTATIONS: [&str; 3] = ["#group", "#datatype", "#default"];

pub(super) struct CsvHeader {
    pub(super) names: Vec<String>,
    /// The columns up to the last one with a name. Every row must have them.
    pub(super) width: usize,
    pub(super) separator: u8,
    /// The offset of its line.
    pub(super) start: usize,
    /// The offset at which the rows start.
    pub(super) end: usize,
}

/// What shows that a line is the header, from the weakest sign to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum HeaderEvidence {
    SeveralNames,
    AboveDates,
    NamesTime,
    NamesTimeAboveTimes,
}

impl CsvHeader {
    pub(super) fn find(reading: &mut FileReading<'_>, text: &str) -> Result<Self> {
        let first = lines(text).next().map_or("", |(_, line)| line);
        // Excel lets a first line such as `sep=;` name the separator.
        let separators = match first.trim_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] if separator.is_ascii() => {
                vec![*separator]
            }
            _ => SEPARATORS.to_vec(),
        };
        // Commas somewhere in a text do not make it a table.
        let is_table = |(evidence, header): &(HeaderEvidence, Self)| {
            let is_first_line = text[..header.start].trim().is_empty();
            *evidence > HeaderEvidence::SeveralNames || is_first_line && !first.contains('{')
        };
        let Some((_, header)) = Self::likeliest(text, &separators, reading.options).filter(is_table) else {
            let reason = "this is no known format, nor a table with a time column (";
            let reason = Message::naming(reason, Setting::TimeColumn);
            return Err(reading.refuse(reason.and(format!(" names one); it starts with {}", quoted(first)))));
        };
        let is_title = |line: &str| !line.starts_with('#') && !line.trim_matches('"').starts_with("sep=");
        if lines(&text[..header.start]).any(|(_, line)| is_title(line)) {
            let line = line_at(text.as_bytes(), header.start);
            reading.note(format!("took line {line} as the header, and skipped what is above it"));
        }
        Ok(header)
    }

    /// The first line with the strongest evidence, under the separator that suits it best.
    fn likeliest(text: &str, separators: &[u8], options: &Options) -> Option<(HeaderEvidence, Self)> {
        let mut best: Option<(HeaderEvidence, Self)> = None;
        for (start, _) in lines(text).take(MOST_TITLE_LINES) {
            let candidates = separators.iter().filter_map(|&separator| Self::at(text, start, separator));
            let weighed = candidates.map(|header| (header.evidence(text, options), header));
            let strongest = weighed.max_by_key(|(evidence, header)| (*evidence, header.width));
            let Some((evidence, header)) = strongest else { continue };
            if best.as_ref().is_none_or(|(best_evidence, _)| evidence > *best_evidence) {
                best = Some((evidence, header));
            }
            if evidence == HeaderEvidence::NamesTimeAboveTimes {
                break;
            }
        }
        best
    }

    /// InfluxDB's Flux puts several tables in one file, and a new header above one that has other columns.
    pub(super) fn of_next_table(&self, text: &str) -> Option<Self> {
        let is_flux = |header: &Self| {
            header.names.iter().filter(|name| !name.is_empty()).take(2).eq(["result", "table"])
        };
        if !is_flux(self) {
            return None;
        }
        let candidates = lines(&text[self.end..]).filter(|(_, line)| line.contains("table"));
        let mut headers =
            candidates.filter_map(|(offset, _)| Self::at(text, self.end + offset, self.separator));
        headers.find(|next| is_flux(next) && next.names != self.names)
    }

    /// Whether it has the names that VictoriaMetrics's export gives its columns.
    pub(super) fn is_victoria_metrics(&self) -> bool {
        self.names.iter().any(|name| name == "__value__")
    }

    /// The line at `start` as a header, unless it has one cell, or a time or only numbers.
    fn at(text: &str, start: usize, separator: u8) -> Option<Self> {
        let rest = &text.as_bytes()[start..];
        let line = &rest[..scan_records(rest, 0, Delimiters::with_any_line_end(&SEPARATORS)).len];
        if line.len() > MAX_LINE_BYTES {
            return None;
        }
        let mut names = Vec::new();
        let read = TextSplit::new(line, separator).visit(|record| {
            names = record.iter().map(str::to_owned).collect();
            Ok(true)
        });
        read.ok()?;
        let width = names.iter().rposition(|name| !name.is_empty())? + 1;
        let is_data = names.iter().any(|name| is_date(name)) || names.iter().all(|name| is_quantity(name));
        if width == 1 || is_data || ANNOTATIONS.contains(&&*names[0]) {
            return None;
        }
        Some(Self { names, width, separator, start, end: start + line.len() })
    }

    fn evidence(&self, text: &str, options: &Options) -> HeaderEvidence {
        let below = &text[self.end..];
        let len = lines(below).nth(LOOKAHEAD_LINES).map_or(below.len(), |(offset, _)| offset);
        let time = named_time(&self.names.iter().map(String::as_str).collect::<Vec<_>>(), options);
        let mut evidence =
            if time.is_some() { HeaderEvidence::NamesTime } else { HeaderEvidence::SeveralNames };
        // The first row decides, unless its time is blank.
        self.visit_rows(&[TextSplit::new(&below.as_bytes()[..len], self.separator)], |row| {
            match time.and_then(|column| row.get(column)) {
                Some("") => return false,
                Some(cell) if TimeParser::is_time(cell) => evidence = HeaderEvidence::NamesTimeAboveTimes,
                None if time.is_none() && row.len() == self.names.len() && row.iter().any(is_date) => {
                    evidence = HeaderEvidence::AboveDates;
                }
                _ => {}
            }
            true
        });
        evidence
    }

    /// Whether a record is blank, a comment, or the header again, as in files that were joined.
    pub(super) fn is_filler(&self, record: &StringRecord) -> bool {
        let first = record.get(0).unwrap_or_default();
        let cells = record.iter().map(|cell| cell.trim_start_matches('\u{feff}'));
        record.as_slice().trim().is_empty()
            || first.starts_with('#') && (record.len() == 1 || ANNOTATIONS.contains(&first))
            || cells.eq(self.names.iter().map(String::as_str))
    }

    /// Shows `visit` each row until it returns true. Reading the rows will report any bad one.
    pub(super) fn visit_rows(&self, splits: &[TextSplit<'_>], mut visit: impl FnMut(&StringRecord) -> bool) {
        for split in splits {
            let visited = split.visit(|record| Ok(!self.is_filler(record) && visit(record)));
            if !matches!(visited, Ok(false)) {
                break;
            }
        }
    }
}
