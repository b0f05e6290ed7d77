//! The twins of the functions that read or write labels, and of those that order series.

use windrow::METRIC_NAME;

use super::rows::*;
use crate::support::LabelSet;

pub const EXACT: &[Twin] = &[
    (r#"label_set(Q, "t", "x.y", "i", "")"#, |rows, _| {
        each(rows, |labels| with(&with(labels, "t", "x.y"), "i", ""))
    }),
    (r#"alias(Q, "a.b.c")"#, |rows, _| each(rows, |labels| with(labels, METRIC_NAME, "a.b.c"))),
    (r#"label_del(Q, "job", "__name__")"#, |rows, _| {
        each(rows, |labels| keep(labels, |name| name != "job" && name != METRIC_NAME))
    }),
    (r#"label_keep(Q, "job", "i")"#, |rows, _| {
        each(rows, |labels| keep(labels, |name| name == "job" || name == "i"))
    }),
    (r#"label_copy(Q, "i", "job")"#, |rows, _| {
        each(rows, |labels| labels.get("i").map_or(labels.clone(), |i| with(labels, "job", i)))
    }),
    (r#"label_move(Q, "i", "t")"#, |rows, _| {
        each(rows, |labels| labels.get("i").map_or(labels.clone(), |i| with(&with(labels, "i", ""), "t", i)))
    }),
    (r#"label_uppercase(Q, "job")"#, |rows, _| {
        each(rows, |labels| with(labels, "job", &get(labels, "job").to_uppercase()))
    }),
    (r#"label_lowercase(Q, "job")"#, |rows, _| {
        each(rows, |labels| with(labels, "job", &get(labels, "job").to_lowercase()))
    }),
    (r#"label_map(Q, "i", "1", "", "", "7")"#, |rows, _| {
        each(rows, |labels| {
            with(
                labels,
                "i",
                match get(labels, "i") {
                    "1" => "",
                    "" => "7",
                    other => other,
                },
            )
        })
    }),
    (r#"label_transform(Q, "job", "[ab]", "$0$0")"#, |rows, _| {
        each(rows, |labels| with(labels, "job", &get(labels, "job").replace('a', "aa").replace('b', "bb")))
    }),
    ("label_graphite_group(Q, 0, 2)", |rows, _| {
        each(rows, |labels| {
            with(
                labels,
                METRIC_NAME,
                &[0, 2].map(|nth| get(labels, METRIC_NAME).split('.').nth(nth).unwrap_or("")).join("."),
            )
        })
    }),
    (r#"label_value(Q, "i")"#, |rows, _| {
        let of = |(labels, values): Row| {
            (
                labels.clone(),
                values.iter().map(|value| 0.0 * value + get(&labels, "i").parse().unwrap_or(HOLE)).collect(),
            )
        };
        nameless(Some(rows.into_iter().map(of).collect()))
    }),
    (r#"label_match(Q, "job", "a|c")"#, |rows, _| only(rows, |labels| get(labels, "job") == "a")),
    (r#"label_mismatch(Q, "i", "1?")"#, |rows, _| {
        only(rows, |labels| !["", "1"].contains(&get(labels, "i")))
    }),
    (r#"labels_equal(Q, "i", "t")"#, |rows, _| only(rows, |labels| get(labels, "i") == get(labels, "t"))),
    ("drop_common_labels(Q)", |rows, _| {
        each(rows.clone(), |labels| {
            keep(labels, |name| rows.iter().any(|row| get(&row.0, name) != get(labels, name)))
        })
    }),
];

/// Their operand must have series that `job` and `i` tell apart, since any other order is arbitrary.
pub const ORDERED: &[Twin] = &[
    (r#"limit_offset(2, 1, sort_by_label(Q, "i", "job"))"#, |rows, _| {
        Some(by_labels(rows).into_iter().skip(1).take(2).collect())
    }),
    (r#"limit_offset(1, 0, sort_by_label_numeric_desc(Q, "i", "job"))"#, |rows, _| {
        Some(Vec::from_iter(by_labels(rows).pop()))
    }),
    (r#"any(sort_by_label_desc(Q, "i", "job"))"#, |rows, _| Some(Vec::from_iter(by_labels(rows).pop()))),
    (r#"max(sort_by_label(Q, "i", "job")) by (job, i) limit 2"#, |rows, _| {
        nameless(Some(by_labels(rows).into_iter().take(2).collect()))
    }),
    (r#"limit_offset(2, 0, sort_desc(sort_by_label(Q, "i", "job")))"#, |rows, _| {
        let mut rows = by_labels(rows);
        let key = |row: &Row| {
            row.1
                .iter()
                .rev()
                .map(|value| if value.is_nan() { f64::NEG_INFINITY } else { -value })
                .collect::<Vec<_>>()
        };
        rows.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
        Some(rows.into_iter().take(2).collect())
    }),
];

fn each(rows: Vec<Row>, labels: impl Fn(&LabelSet) -> LabelSet) -> Option<Vec<Row>> {
    Some(rows.into_iter().map(|row| (labels(&row.0), row.1)).collect())
}

fn only(rows: Vec<Row>, is_kept: impl Fn(&LabelSet) -> bool) -> Option<Vec<Row>> {
    Some(rows.into_iter().filter(|row| is_kept(&row.0)).collect())
}

fn by_labels(mut rows: Vec<Row>) -> Vec<Row> {
    rows.retain(has_value);
    rows.sort_by_key(|row| ["i", "job"].map(|name| get(&row.0, name).to_owned()));
    rows
}
