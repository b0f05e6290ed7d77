//! How often series were scraped.

use windrow::SeriesSet;

/// The times between one series' samples.
pub fn gaps_ms(set: &SeriesSet, series: usize) -> impl Iterator<Item = i64> {
    let times = move || set.mixed_runs(series).flat_map(|run| run.timestamps());
    let gaps = times().zip(times().skip(1)).map(|(a, b)| b.saturating_sub(*a) / set.unit().per_millisecond());
    gaps.filter(|&gap| gap > 0)
}

/// The median gap, as whole seconds if it is within the usual jitter of them.
pub fn scrape_interval_ms(gaps_ms: &mut [i64]) -> Option<i64> {
    gaps_ms.sort_unstable();
    let median = *gaps_ms.get(gaps_ms.len() / 2)?;
    let round = median.saturating_add(500) / 1_000 * 1_000;
    Some(if (round - median).abs() <= median / 100 { round } else { median })
}

/// The scrape interval of the series that is scraped most often, judged by the first gaps of each.
pub fn shortest_interval_ms(set: &SeriesSet) -> Option<i64> {
    const GAPS_EACH: usize = 9;
    let mut gaps = Vec::new();
    let intervals = (0..set.len()).filter_map(|series| {
        gaps.clear();
        gaps.extend(gaps_ms(set, series).take(GAPS_EACH));
        scrape_interval_ms(&mut gaps)
    });
    intervals.min()
}
