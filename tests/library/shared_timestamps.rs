//! Series that share their timestamps give the bits of series that do not.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use windrow::kernels::Samples;
use windrow::storage::{Chunk, Listing, Storage};
use windrow::*;

use crate::random_queries::rounding_query;
use crate::support::*;

/// Series that each have a range of the timestamps of one of a few targets.
#[derive(Debug)]
struct Targets {
    columns: Vec<Vec<i64>>,
    /// The target, the first row and the values of each series.
    series: Vec<(usize, usize, Vec<f64>)>,
}

impl Targets {
    fn samples(&self, nth: usize) -> Samples<'_> {
        let (target, first, values) = &self.series[nth];
        Samples::new(&self.columns[*target][*first..][..values.len()], values, TimeUnit::Milliseconds)
            .unwrap()
    }

    fn labels(nth: usize) -> [(&'static str, &'static str); 3] {
        [(METRIC_NAME, "m"), ("i", &"abcdefghijklmnop"[nth..=nth]), ("job", ["a", "b"][nth % 2])]
    }

    /// A series in two runs shares nothing.
    fn to_set(&self, runs: usize) -> SeriesSet {
        let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
        for nth in 0..self.series.len() {
            let series = builder.series(Self::labels(nth)).unwrap();
            let samples = self.samples(nth);
            let (head, tail) = samples.split_at(samples.len() / runs);
            for run in [head, tail] {
                let columns = builder.columns(run.timestamps().to_vec(), run.values().to_vec()).unwrap();
                builder.share(series, columns, 0..run.len()).unwrap();
            }
        }
        builder.build().unwrap()
    }
}

/// It declares what is shared by lending the same memory.
impl Storage for Targets {
    fn list<'a>(&'a self, _: usize, _: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        for nth in 0..self.series.len() {
            listing.add(Self::labels(nth), [Chunk::borrowed(self.samples(nth))])?;
        }
        Ok(())
    }
}

fn targets() -> impl Strategy<Value = Targets> {
    let gaps = prop::collection::vec(
        prop_oneof![60 => Just(5_000_i64), 10 => 4_990..5_010_i64, 1 => Just(65_000_i64)],
        150,
    );
    let column = (0..5_000_i64, gaps).prop_map(|(mut time, gaps)| {
        let times = gaps.into_iter().map(|gap| {
            time += gap;
            time
        });
        times.collect()
    });
    let cut =
        || prop::option::weighted(0.3, any::<Index>()).prop_map(|cut| cut.map_or(0, |cut| cut.index(50)));
    let step = prop_oneof![100 => 0.0..9.0_f64, 1 => Just(-1e9)];
    let one = (0..2_usize, cut(), cut(), prop::collection::vec(step, 150), any::<bool>()).prop_map(
        |(target, late, early, steps, is_marked)| {
            let counter = steps[late..150 - early].iter().scan(0.0, |total: &mut f64, step| {
                *total = (*total + step).max(0.0);
                Some(*total)
            });
            let mut values: Vec<f64> = counter.collect();
            if is_marked {
                values.pop();
                values.push(kernels::STALE_MARKER);
            }
            (target, late, values)
        },
    );
    (prop::collection::vec(column, 2), prop::collection::vec(one, 6..16))
        .prop_map(|(columns, series)| Targets { columns, series })
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn sharing_changes_no_bit(
        (dialect, query) in rounding_query(),
        scale in select(&["", " * 3"][..]),
        targets in targets(),
        (start, step) in (0..200_000_i64, select(&[5_000_i64, 5_000, 7_300, 20_000][..])),
    ) {
        let query = format!("{})", query.replace("n{", "m{").strip_suffix(')').unwrap().to_owned() + scale);
        let plan = Plan::compile(dialect, [query]).unwrap();
        let grid = grid(start, start + 700_000, step);
        let want = exact(&run(&plan, &targets.to_set(2), grid));
        prop_assert_eq!(&exact(&run(&plan, &targets.to_set(1), grid)), &want);
        prop_assert_eq!(&exact(&run(&plan, &targets, grid)), &want);
    }
}
