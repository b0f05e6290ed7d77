//! The Gregorian calendar in UTC, over the whole range of 64-bit seconds.

const SECONDS_PER_DAY: i64 = 86_400;
const DAYS_PER_400_YEARS: i64 = 146_097;

/// The first of January 1970 was a Thursday.
const EPOCH_DAY_OF_WEEK: i64 = 4;

/// The calendar fields of a time.
pub(super) struct DateTime {
    pub(super) year: i64,
    /// From 1 to 12.
    pub(super) month: i64,
    /// From 1 to 31.
    pub(super) day_of_month: i64,
    /// From 1 to 366.
    pub(super) day_of_year: i64,
    /// Sunday is 0.
    pub(super) day_of_week: i64,
    pub(super) days_in_month: i64,
    pub(super) second_of_day: i64,
}

impl DateTime {
    pub(super) fn at(unix_seconds: i64) -> Self {
        let days = unix_seconds.div_euclid(SECONDS_PER_DAY);
        // The estimate is at most a year off, either way.
        let estimate = 1970 + (days * 400).div_euclid(DAYS_PER_400_YEARS);
        let year =
            estimate - i64::from(days < new_year(estimate)) + i64::from(days >= new_year(estimate + 1));
        let february = 28 + (new_year(year + 1) - new_year(year) - 365);
        let day_of_year = days - new_year(year) + 1;
        let month_lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let mut month = 0;
        let mut day_of_month = day_of_year;
        let mut days_in_month = 0;
        for length in month_lengths {
            if day_of_month > days_in_month {
                month += 1;
                day_of_month -= days_in_month;
                days_in_month = length;
            }
        }
        let day_of_week = (days + EPOCH_DAY_OF_WEEK).rem_euclid(7);
        let second_of_day = unix_seconds.rem_euclid(SECONDS_PER_DAY);
        Self { year, month, day_of_month, day_of_year, day_of_week, days_in_month, second_of_day }
    }
}

/// The days from the epoch to the first of January.
fn new_year(year: i64) -> i64 {
    let leap_days_before =
        |year: i64| (year - 1).div_euclid(4) - (year - 1).div_euclid(100) + (year - 1).div_euclid(400);
    365 * (year - 1970) + leap_days_before(year) - leap_days_before(1970)
}
