//! A column of values in text.

use std::net::Ipv4Addr;
use std::sync::OnceLock;

use super::scan::{CellScan, first_proof};
use crate::error::{Message, Setting};
use crate::io::read::text::quoted;

windrow_kernels::named_enum! {
    /// What comes before a number's fraction. The other mark may group its digits.
    pub enum DecimalMark {
        Point = "point", Comma = "comma",
    }
}

/// What tools write for no value.
const MISSING: [&str; 11] = ["", "-", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "undefined", "\\n"];

/// A longer word after a number is not taken for a unit.
const LONGEST_UNIT_CHARS: usize = 5;

pub(in crate::io) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether `cell` is a number, or one with a unit, which must not pass for a label.
pub(in crate::io) fn is_quantity(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['$', '€', '£']).trim_end_matches(['%', '€']);
    let before_unit = cell
        .rsplit_once(' ')
        .filter(|(_, unit)| unit.chars().count() <= LONGEST_UNIT_CHARS)
        .map(|(number, _)| number);
    let has_number = [Some(bare.trim()), before_unit]
        .into_iter()
        .flatten()
        .any(|text| interpretations(text) != [None, None]);
    // An address can look like a number with its thousands marked.
    has_number && cell.parse::<Ipv4Addr>().is_err()
}

/// Parses the cells of columns of values, which all have one decimal mark.
pub(in crate::io) struct NumberParser<'a> {
    scan: CellScan<'a>,
    /// The mark that the user named or a cell proves. It is searched for only once a cell needs it.
    mark: OnceLock<Option<DecimalMark>>,
    /// The mark that the file's separator suggests.
    usual: DecimalMark,
}

impl<'a> NumberParser<'a> {
    pub(in crate::io) fn new(mark: Option<DecimalMark>, usual: DecimalMark, scan: CellScan<'a>) -> Self {
        Self { scan, mark: mark.map_or_else(OnceLock::new, |mark| Some(mark).into()), usual }
    }

    /// Whether a number such as `1,250` was read with a decimal comma, though no other number proves that.
    pub(in crate::io) fn has_assumed_a_comma(&self) -> bool {
        self.usual == DecimalMark::Comma && self.mark.get() == Some(&None)
    }

    /// `None` is a cell without a value.
    #[inline]
    pub(in crate::io) fn parse(&self, cell: &str) -> Result<Option<f64>, Message> {
        let has_points =
            || self.mark.get().is_some_and(|proven| proven.unwrap_or(self.usual) == DecimalMark::Point);
        match cell.parse() {
            Ok(number) if has_points() || !cell.contains('.') => Ok(Some(number)),
            _ if cell.is_empty() => Ok(None),
            _ => self.parse_spelled(cell.trim()),
        }
    }

    fn parse_spelled(&self, cell: &str) -> Result<Option<f64>, Message> {
        let [with_point, with_comma] = interpretations(cell);
        if with_point.map(f64::to_bits) == with_comma.map(f64::to_bits) {
            return match (with_point, &*cell.to_lowercase()) {
                (Some(number), _) => Ok(Some(number)),
                (_, "true") => Ok(Some(1.0)),
                (_, "false") => Ok(Some(0.0)),
                _ if is_missing(cell) => Ok(None),
                _ if is_quantity(cell) => {
                    Err(format!("{} has a unit; export the values unformatted", quoted(cell)).into())
                }
                _ => Err(format!("{} is not a number", quoted(cell)).into()),
            };
        }
        let written = if cell.contains(',') { DecimalMark::Comma } else { DecimalMark::Point };
        let proven = *self.mark.get_or_init(|| first_proof(self.scan, proven_mark));
        let mark = proven.or((written == self.usual).then_some(written)).ok_or_else(|| {
            let problem = format!("the {written} in {} may mark decimals or thousands", quoted(cell));
            Message::naming(format!("{problem}; name the decimal mark with "), Setting::DecimalMark)
        })?;
        let number = if mark == DecimalMark::Point { with_point } else { with_comma };
        number.map(Some).ok_or_else(|| {
            format!("{} is not a number with a decimal {mark}, as the others are", quoted(cell)).into()
        })
    }
}

fn proven_mark(cell: &str) -> Option<DecimalMark> {
    match interpretations(cell) {
        [Some(_), None] => Some(DecimalMark::Point),
        [None, Some(_)] => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// The number with a decimal point, and with a decimal comma.
fn interpretations(cell: &str) -> [Option<f64>; 2] {
    [DecimalMark::Point, DecimalMark::Comma].map(|mark| ungrouped(cell, mark)?.parse().ok())
}

/// `cell` as Rust spells it. `None` if its digits are not grouped in threes.
pub(super) fn ungrouped(cell: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let bracketed = || cell.strip_prefix('(')?.strip_suffix(')');
    let negative = cell.strip_prefix(['-', '−']).or_else(bracketed).or_else(|| cell.strip_suffix('-'));
    let (sign, digits) = match negative {
        Some(digits) => ("-", digits),
        None => ("", cell.strip_prefix('+').unwrap_or(cell)),
    };
    let (whole, fraction) = digits.split_at(digits.find(decimal).unwrap_or(digits.len()));
    let separator = whole.chars().find(|c| [' ', '\u{a0}', '\u{202f}', '\'', '’'].contains(c));
    let groups: Vec<_> = whole.split(separator.unwrap_or(grouping)).collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
    {
        let are_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
        let is_leading = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !are_digits || !is_leading || rest.iter().any(|group| group.len() != 3) {
            return None;
        }
    }
    let whole = if whole == "∞" { "inf".to_owned() } else { groups.concat() };
    Some(format!("{sign}{whole}{}", fraction.replacen(decimal, ".", 1)))
}
