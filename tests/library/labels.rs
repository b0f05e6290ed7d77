//! Labels mean the same when there are more names than a table has columns for.

use proptest::prelude::*;
use windrow::storage::{Chunk, Listing, Storage};
use windrow::*;

use crate::random_queries::query;
use crate::support::*;

/// Series that no query selects, and that take up the columns before the others come.
fn crowd(names: usize) -> impl Iterator<Item = Series> {
    (0..names).map(|nth| series(&format!("other {}{nth}=x", ["A", "k"][nth % 2]), [(0, 1.0)]))
}

/// It lists every series, whatever is asked for.
struct Listed(SeriesSet);

impl Storage for Listed {
    fn shards(&self) -> usize {
        2
    }

    fn list<'a>(&'a self, shard: usize, _: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        for series in (0..self.0.len()).filter(|series| (series % 20 == 0) == (shard == 1)) {
            listing.add(self.0.labels(series).unwrap().iter(), self.0.runs(series).map(Chunk::borrowed))?;
        }
        Ok(())
    }
}

fn check_rare_labels(
    dialect: Dialect,
    query: &str,
    data: &[Series],
    names: usize,
) -> Result<(), TestCaseError> {
    let plan = Plan::compile(dialect, [query]).unwrap();
    let answer = |source: &dyn Source| {
        let answer = Executor::new().run(&plan, source, grid(0, 600_000, 100_000));
        format!("{:?}", answer.map(|answer| table(&answer.results()[0])).map_err(|error| error.kind()))
    };
    let crowded = set(&crowd(names).chain(data.to_vec()).collect::<Vec<_>>());
    let want = answer(&set(data));
    prop_assert_eq!(&answer(&crowded), &want);
    prop_assert_eq!(&answer(&Listed(crowded)), &want);
    Ok(())
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn rare_labels_give_the_answers_of_columns(
        (dialect, query) in query(),
        data in rounding_series(),
        names in 29..36_usize,
    ) {
        check_rare_labels(dialect, &query, &data, names)?;
    }
}

#[test]
fn a_result_can_have_more_names_than_columns() {
    let data: Vec<Series> = (0..100)
        .map(|nth| series(&format!("m a{}=x z{nth}=y zz={}", nth % 40, nth % 2), [(0, 1.0)]))
        .collect();
    let at_zero = |query: &str| run(&promql(query), &set(&data), grid(0, 0, 1)).remove(0);
    assert_eq!(at_zero("m"), data.iter().map(|series| (series.labels.clone(), vec![Some(1.0)])).collect());
    assert_eq!(at_zero("m + m").len(), 100);
    assert_eq!(at_zero(r#"m{z99="y"} or m{a39!=""}"#).len(), 3);
    assert_eq!(at_zero("count by (a39) (m)").into_values().collect::<Vec<_>>(), [[Some(98.0)], [Some(2.0)]]);
    let relabelled = at_zero(r#"label_replace(m, "z99", "new$1", "a19", "(x)")"#);
    assert_eq!(
        relabelled.keys().filter(|labels| labels.get("z99").is_some_and(|value| value == "newx")).count(),
        3
    );
    assert!(relabelled.keys().all(|labels| labels.len() >= 4));
}

#[test]
fn labels_come_sorted_by_name() {
    let crowded = set(&crowd(40).chain([series("m A0=1 B=2 k1=3 z=4", [(0, 1.0)])]).collect::<Vec<_>>());
    assert!(crowded.labels(40).unwrap().iter().eq([
        ("A0", "1"),
        ("B", "2"),
        (METRIC_NAME, "m"),
        ("k1", "3"),
        ("z", "4")
    ]));
}
