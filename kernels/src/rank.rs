//! The rank of one time: the number of samples at or before it. `asof` ranks a whole grid of times.

/// The number of timestamps at or before `time`.
#[inline(always)]
pub(crate) fn rank(timestamps: &[i64], time: i64) -> usize {
    match *timestamps {
        [.., last] if last <= time => timestamps.len(),
        [first, .., last] if first <= time => interpolate(timestamps, first, last, time),
        _ => 0,
    }
}

/// [`rank`], from a guess in proportion to the time. Scrapes are regular, so that guess is usually within a
/// cache line of the answer.
#[inline(never)]
fn interpolate(timestamps: &[i64], first: i64, last: i64, time: i64) -> usize {
    let share = time.abs_diff(first) as f64 / last.abs_diff(first) as f64;
    rank_near(timestamps, time, (share * (timestamps.len() - 1) as f64) as usize + 1)
}

/// [`rank`] by a galloping search: it jumps away from `guess`, four times as far each time, until it has
/// passed the answer, and then bisects the last jump.
#[inline]
pub(crate) fn rank_near(timestamps: &[i64], time: i64, guess: usize) -> usize {
    let guess = guess.min(timestamps.len());
    let mut low = guess;
    let mut high = guess;
    let mut jump = 1;
    while high < timestamps.len() && timestamps[high] <= time {
        low = high + 1;
        high = (high + jump).min(timestamps.len());
        jump *= 4;
    }
    while low > 0 && timestamps[low - 1] > time {
        high = low - 1;
        low = low.saturating_sub(jump);
        jump *= 4;
    }
    low + timestamps[low..high].partition_point(|&timestamp| timestamp <= time)
}
