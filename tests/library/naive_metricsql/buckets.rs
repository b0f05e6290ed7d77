//! The twins of the functions of buckets. Their operand has series with an `le` or a `vmrange`.

use windrow::METRIC_NAME;

use super::rows::*;

pub const ROUNDING: &[Twin] = &[
    ("prometheus_buckets(Q)", |rows, _| Some(cumulative(rows))),
    ("histogram_quantile(0.6, Q)", |rows, _| each(rows, |buckets| quantile_of(0.6, buckets)[0])),
    (r#"histogram_quantile(0.3, Q, "t")"#, |rows, _| with_bounds(rows, |buckets| quantile_of(0.3, buckets))),
    (r#"histogram_quantiles("t", 0.5, 0.9, Q)"#, |rows, _| {
        let of = |share: f64| {
            labelled(each(rows.clone(), |buckets| quantile_of(share, buckets)[0]), &share.to_string())
        };
        Some([of(0.5), of(0.9)].concat())
    }),
    (r#"histogram_share(1.5, Q, "t")"#, |rows, _| with_bounds(rows, |buckets| share_of(1.5, buckets))),
    ("histogram_fraction(1, 6, Q)", |rows, _| {
        each(rows, |buckets| share_of(6.0, buckets)[0] - share_of(1.0, buckets)[0])
    }),
    ("histogram_avg(Q)", |rows, _| each(rows, |buckets| moment(1, buckets))),
    ("histogram_stdvar(Q)", |rows, _| each(rows, spread)),
    ("histogram_stddev(Q) ^ 2", |rows, _| each(rows, spread)),
    ("buckets_limit(3, Q)", |rows, _| Some(limited(cumulative(rows)))),
];

fn bound(row: &Row) -> f64 {
    get(&row.0, "le").parse().unwrap()
}

fn cumulative(rows: Vec<Row>) -> Vec<Row> {
    let (ranges, mut result): (Vec<Row>, Vec<Row>) =
        rows.into_iter().partition(|row| row.0.contains_key("vmrange"));
    let bounds = |row: &Row| get(&row.0, "vmrange").split("...").map(str::to_owned).collect::<Vec<_>>();
    for (labels, mut buckets) in groups(ranges, |labels| with(labels, "vmrange", "")) {
        buckets.retain(|bucket| most(&bucket.1) > 0.0);
        let mut edges: Vec<String> = buckets.iter().flat_map(bounds).filter(|edge| edge != "0").collect();
        edges.extend(buckets.first().map(|_| "+Inf".to_owned()));
        edges.sort();
        edges.dedup();
        for edge in edges {
            let is_below = |bucket: &&Row| bounds(bucket)[1].parse::<f64>().unwrap() <= edge.parse().unwrap();
            let count = |at: usize| buckets.iter().filter(is_below).map(|bucket| bucket.1[at].max(0.0)).sum();
            result.push((with(&labels, "le", &edge), (0..buckets[0].1.len()).map(count).collect()));
        }
    }
    result
}

/// A `value` of the bounds and counts of each histogram at each point.
fn each(rows: Vec<Row>, value: impl Fn(&[(f64, f64)]) -> f64) -> Option<Vec<Row>> {
    let mut rows = cumulative(rows);
    rows.sort_by(|a, b| bound(a).total_cmp(&bound(b)));
    let histograms =
        groups(rows, |labels| keep(labels, |name| name != "le" && name != METRIC_NAME)).into_iter();
    let at = |buckets: &[Row], at: usize| {
        value(&buckets.iter().map(|row| (bound(row), row.1[at])).collect::<Vec<_>>())
    };
    Some(
        histograms
            .map(|(labels, buckets)| {
                (labels, (0..buckets[0].1.len()).map(|point| at(&buckets, point)).collect())
            })
            .collect(),
    )
}

fn labelled(rows: Option<Vec<Row>>, value: &str) -> Vec<Row> {
    rows.unwrap().into_iter().map(|row| (with(&row.0, "t", value), row.1)).collect()
}

fn with_bounds(rows: Vec<Row>, values: impl Fn(&[(f64, f64)]) -> [f64; 3]) -> Option<Vec<Row>> {
    Some(
        (0..3)
            .flat_map(|nth| {
                labelled(each(rows.clone(), |buckets| values(buckets)[nth]), ["", "lower", "upper"][nth])
            })
            .collect(),
    )
}

/// With the origin first. No two buckets of these tests have one bound.
fn repaired(buckets: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let count = |nth: usize| {
        buckets[..=nth]
            .iter()
            .fold(if buckets.len() == 1 { HOLE } else { 0.0 }, |most, bucket| most.max(bucket.1))
    };
    [(0.0, 0.0)].into_iter().chain((0..buckets.len()).map(|nth| (buckets[nth].0, count(nth)))).collect()
}

fn quantile_of(share: f64, buckets: &[(f64, f64)]) -> [f64; 3] {
    let highest =
        most(&buckets.iter().map(|bucket| bucket.0).filter(|bound| bound.is_finite()).collect::<Vec<_>>());
    let buckets = repaired(buckets);
    let all = buckets.last().unwrap().1;
    if all == 0.0 {
        return [HOLE; 3];
    }
    match buckets.windows(2).find(|pair| pair[1].1 >= share * all || all.is_nan()) {
        None => [HOLE; 3],
        Some(pair) if pair[1].0.is_infinite() => [highest, highest, f64::INFINITY],
        Some(pair) => [
            pair[0].0 + (pair[1].0 - pair[0].0) * (share * all - pair[0].1) / (pair[1].1 - pair[0].1),
            pair[0].0,
            pair[1].0,
        ],
    }
}

fn share_of(limit: f64, buckets: &[(f64, f64)]) -> [f64; 3] {
    let buckets = repaired(buckets);
    let all = buckets.last().unwrap().1;
    let Some(&[below, bucket]) = buckets.windows(2).find(|pair| pair[1].0 > limit) else { return [1.0; 3] };
    let lower = below.1 / all;
    let upper = bucket.1 / all;
    match limit {
        _ if bucket.0.is_infinite() => [lower, lower, 1.0],
        _ if limit == below.0 => [lower; 3],
        _ => [lower + (upper - lower) * (limit - below.0) / (bucket.0 - below.0), lower, upper],
    }
}

fn moment(power: i32, buckets: &[(f64, f64)]) -> f64 {
    let finite: Vec<_> = [(0.0, 0.0)].iter().chain(buckets).filter(|bucket| bucket.0.is_finite()).collect();
    let weighted = |power| {
        finite
            .windows(2)
            .map(|pair| ((pair[0].0 + pair[1].0) / 2.0).powi(power) * (pair[1].1 - pair[0].1))
            .sum::<f64>()
    };
    if weighted(0) == 0.0 { HOLE } else { weighted(power) / weighted(0) }
}

fn spread(buckets: &[(f64, f64)]) -> f64 {
    (moment(2, buckets) - moment(1, buckets).powi(2)).clamp(0.0, f64::INFINITY)
}

fn limited(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by(|a, b| bound(a).total_cmp(&bound(b)));
    let mut result = Vec::new();
    for (_, buckets) in groups(rows, |labels| with(labels, "le", "")) {
        let totals: Vec<f64> = buckets.iter().map(|bucket| bucket.1.iter().sum()).collect();
        let mut kept: Vec<(Row, f64)> = buckets
            .into_iter()
            .enumerate()
            .map(|(nth, row)| (row, totals[nth] - if nth == 0 { 0.0 } else { totals[nth - 1] }))
            .collect();
        while kept.len() > 3 && kept.last().unwrap().1 == 0.0 {
            kept.pop();
        }
        while kept.len() > 3 && kept[0].1 == 0.0 {
            kept.remove(0);
        }
        while kept.len() > 3 {
            let hits = |lower: usize| kept[lower].1 + kept[lower + 1].1;
            let lower = (2..kept.len() - 2)
                .fold(1, |best, lower| if hits(lower) < hits(best) { lower } else { best });
            let (_, moved) = kept.remove(lower);
            kept[lower].1 += moved;
        }
        result.extend(kept.into_iter().map(|(row, _)| row));
    }
    result
}
