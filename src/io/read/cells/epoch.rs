//! Times that are numbers.

use std::ops::Range;

use windrow_kernels::TimeUnit;

use crate::error::{Message, Setting};

windrow_kernels::named_enum! {
    /// What a number counts since 1970.
    pub enum EpochUnit {
        Seconds = "s", Milliseconds = "ms", Microseconds = "us", Nanoseconds = "ns",
    }
}

/// Where the seconds of this century land if they are taken for milliseconds.
pub(in crate::io) const SECONDS_AS_MILLISECONDS: Range<i64> = 946_684_800..4_102_444_800;

/// Times this early have no telling magnitude.
pub(in crate::io) const BEFORE_1973_MS: Range<i64> = i64::MIN..100_000_000_000;

const BILLION: u32 = 1_000_000_000;

/// A time, to the nanosecond.
#[derive(Clone, Copy)]
pub(in crate::io) struct Instant {
    ms: i64,
    nanos: u32,
}

impl Instant {
    /// The coarsest unit that holds it.
    #[inline]
    pub(in crate::io) fn unit(self) -> TimeUnit {
        match self.nanos {
            0 => TimeUnit::Milliseconds,
            nanos if nanos % 1_000 == 0 => TimeUnit::Microseconds,
            _ => TimeUnit::Nanoseconds,
        }
    }

    #[inline]
    pub(in crate::io) fn ticks(self, unit: TimeUnit) -> Option<i64> {
        let per_ms = unit.per_millisecond();
        self.ms.checked_mul(per_ms)?.checked_add(i64::from(self.nanos) * per_ms / 1_000_000)
    }

    pub(super) fn timestamp(self) -> Result<jiff::Timestamp, jiff::Error> {
        jiff::Timestamp::from_millisecond(self.ms)?
            .checked_add(jiff::SignedDuration::from_nanos(self.nanos.into()))
    }
}

impl From<jiff::Timestamp> for Instant {
    #[inline]
    fn from(time: jiff::Timestamp) -> Self {
        let nanos = time.subsec_nanosecond();
        let ms = time.as_second() * 1_000 + i64::from(nanos.div_euclid(1_000_000));
        Self { ms, nanos: nanos.rem_euclid(1_000_000).unsigned_abs() }
    }
}

/// A time as a number of some unit since 1970: its floor, and the rest.
#[derive(Clone, Copy)]
pub(in crate::io) struct EpochNumber {
    pub(in crate::io) whole: i64,
    billionths: u32,
}

impl From<i64> for EpochNumber {
    fn from(whole: i64) -> Self {
        Self { whole, billionths: 0 }
    }
}

impl EpochNumber {
    /// Reads a plain decimal exactly, to nine places.
    #[inline]
    pub(in crate::io) fn parse(text: &str) -> Option<Self> {
        let digits = text.bytes().skip(1).take_while(u8::is_ascii_digit).count() + 1;
        let (whole, rest) = text.split_at_checked(digits)?;
        if rest.is_empty() {
            return whole.parse::<i64>().ok().map(Self::from);
        }
        let fraction =
            rest.strip_prefix('.').filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))?;
        let places = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
        let billionths = places.fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
        let whole: i64 = whole.parse().ok()?;
        if text.starts_with('-') && billionths > 0 {
            return Some(Self { whole: whole.checked_sub(1)?, billionths: BILLION - billionths });
        }
        Some(Self { whole, billionths })
    }

    /// Rounds to the places that a float of this size holds, so that `….667` stays 667 ms.
    pub(in crate::io) fn from_float(number: f64) -> Option<Self> {
        let parts = if number.abs() < 1e11 { 1_000_000 } else { 1_000 };
        let floor = number.floor();
        let rest = ((number - floor) * f64::from(parts)).round() as u32;
        // Anything larger does not fit in 64 bits.
        (number.abs() < 9e18).then(|| Self {
            whole: floor as i64 + i64::from(rest / parts),
            billionths: rest % parts * (BILLION / parts),
        })
    }

    pub(in crate::io) fn has_fraction(self) -> bool {
        self.billionths > 0
    }

    #[inline]
    pub(in crate::io) fn instant(self, unit: EpochUnit) -> Result<Instant, String> {
        let Self { whole, billionths } = self;
        let (ms, nanos) = match unit {
            EpochUnit::Seconds => {
                let ms =
                    whole.checked_mul(1_000).and_then(|ms| ms.checked_add((billionths / 1_000_000).into()));
                (ms.ok_or_else(|| format!("{whole} seconds are out of range"))?, billionths % 1_000_000)
            }
            EpochUnit::Milliseconds => (whole, billionths / 1_000),
            EpochUnit::Microseconds => {
                (whole.div_euclid(1_000), whole.rem_euclid(1_000) as u32 * 1_000 + billionths / 1_000_000)
            }
            EpochUnit::Nanoseconds => (whole.div_euclid(1_000_000), whole.rem_euclid(1_000_000) as u32),
        };
        Ok(Instant { ms, nanos })
    }

    /// The unit in which this is a time from 1973 to 2286. Smaller numbers are seconds.
    #[inline]
    fn magnitude(self) -> Option<EpochUnit> {
        match self.whole.unsigned_abs().checked_ilog10().unwrap_or(0) {
            ..=9 => Some(EpochUnit::Seconds),
            11 | 12 => Some(EpochUnit::Milliseconds),
            14 | 15 => Some(EpochUnit::Microseconds),
            17.. => Some(EpochUnit::Nanoseconds),
            _ => None,
        }
    }

    /// Whether its digits spell a date and a time of day, as those of 2026010210 and 202601021059 do.
    pub(in crate::io) fn spells_a_date(self) -> bool {
        let digits = self.whole.to_string();
        let padded = match digits.len() {
            _ if self.has_fraction() => return false,
            10 | 12 if digits.starts_with("20") => format!("{digits:0<14}"),
            // The year has two digits, and there are seconds.
            12 => format!("20{digits}"),
            _ => return false,
        };
        jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", padded).is_ok()
    }

    /// The unit of a column that starts with this number. `all_spell_dates` asks the rest of the column.
    pub(in crate::io) fn column_unit(
        self,
        all_spell_dates: impl FnOnce() -> bool,
    ) -> Result<EpochUnit, Message> {
        let problem = match self.whole {
            30_000..60_000 => "may be a spreadsheet's count of days",
            19_700_101..21_000_000 => "may be a date without separators",
            _ if self.spells_a_date() && all_spell_dates() => "may be a date and time without separators",
            _ => match self.magnitude() {
                Some(unit) => return Ok(unit),
                None => "is not a likely time in any unit",
            },
        };
        let reason =
            format!("{} {problem}; write dates as 2024-01-31, or say what it counts with ", self.whole);
        Err(Message::naming(reason, Setting::EpochUnit))
    }

    /// Refuses a number whose magnitude is not that of its column.
    #[inline]
    pub(in crate::io) fn expect_unit(self, unit: EpochUnit) -> Result<(), Message> {
        if self.magnitude() == Some(unit) {
            return Ok(());
        }
        Err(self.of_another_unit(unit))
    }

    #[cold]
    fn of_another_unit(self, unit: EpochUnit) -> Message {
        let reason = format!("{} does not count {unit} as the first time does; ", self.whole);
        Message::naming(reason, Setting::EpochUnit).and(" sets one unit for all")
    }
}
