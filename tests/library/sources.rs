//! What a `Source` is asked for, and what it may give.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use proptest::sample::select;
use windrow::kernels::PointsBuffer;
use windrow::*;

use crate::random_queries::query;
use crate::support::*;

/// Gives its batches whatever is asked, and notes the requests.
#[derive(Default)]
struct Recorder {
    batches: Vec<SeriesSet>,
    requests: Mutex<Vec<(String, RangeInclusive<i64>)>>,
}

impl Source for Recorder {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        self.requests.lock().unwrap().push((format!("{:?}", request.matchers()), request.times_ms()));
        Ok(Box::new(self.batches.iter().cloned().map(Ok)))
    }
}

#[test]
fn a_source_that_repeats_a_series_is_right_or_refused() {
    let count = |batches: &[&[(&str, i64)]]| {
        let batch = |batch: &&[(&str, i64)]| {
            set(&batch.iter().map(|&(labels, time)| series(labels, [(time, 1.0)])).collect::<Vec<_>>())
        };
        let source = Recorder { batches: batches.iter().map(batch).collect(), ..Recorder::default() };
        let answer = Executor::new().run_instant(&promql("count(m)"), &source, 60_000)?;
        Ok::<_, Error>(answer.results()[0].get(0).unwrap().1.get(0))
    };
    let continued =
        count(&[&[("m i=1", 10), ("m i=2", 10)], &[("m i=2", 20)], &[("m i=2", 30), ("m i=3", 10)]]);
    assert_eq!(continued.unwrap(), Some(3.0));
    let error = count(&[&[("m i=1", 10), ("m i=2", 10)], &[("m i=1", 20), ("m i=2", 20)]]).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Input && error.to_string().contains(r#"m{i="1"} is in two batches"#),
        "{error}"
    );
}

#[test]
fn the_scans_of_a_plan_are_those_of_its_run() {
    let inputs = (query(), 0..300_000_i64, select(vec![Mode::Range, Mode::PerPoint]));
    count_outcomes(400, inputs, |((dialect, query), start, mode)| {
        let plan = Plan::compile(dialect, [query]).unwrap();
        let grid = grid(start, start + 100_000, 50_000);
        let source = Recorder::default();
        Executor::new().mode(mode).run(&plan, &source, grid).unwrap();
        let requests = source.requests.into_inner().unwrap();
        let scans = plan.scans(grid, mode).unwrap();
        let scans: Vec<_> =
            scans.iter().map(|scan| (format!("{:?}", scan.matchers()), scan.times_ms())).collect();
        for (matchers, asked) in &requests {
            let covers =
                |times: &RangeInclusive<i64>| times.contains(asked.start()) && times.contains(asked.end());
            assert!(
                scans.iter().any(|scan| scan.0 == *matchers && covers(&scan.1)),
                "{asked:?} is not in {scans:?}"
            );
        }
        for (_, times) in &scans {
            assert!(
                requests.iter().any(|(_, asked)| asked.start() == times.start()),
                "{times:?} starts too early"
            );
            assert!(requests.iter().any(|(_, asked)| asked.end() == times.end()), "{times:?} ends too late");
        }
        "compared"
    });
}

#[test]
fn the_id_of_another_builder_is_refused() {
    let [mut one, mut other] = [(); 2].map(|()| SeriesSet::builder(TimeUnit::Milliseconds));
    let foreign = one.series([("job", "a")]).unwrap();
    let own = other.series([("job", "b")]).unwrap();
    assert_eq!(other.push(foreign, 0, 1.0).unwrap_err().kind(), ErrorKind::Input);
    let foreign_columns = one.columns(vec![0], vec![1.0]).unwrap();
    other.columns(vec![0], vec![2.0]).unwrap();
    assert_eq!(other.share(own, foreign_columns, 0..1).unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(other.build().unwrap().sample_count(), 0);
}

#[test]
fn a_refused_row_leaves_a_matrix_as_it_was() {
    let points = PointsBuffer::from_iter([Some(1.0), None]);
    let mut builder = Matrix::builder(grid(0, 10, 10));
    assert_eq!(
        builder.push([("a", "1"), ("a", "2")], points.as_points()).unwrap_err().kind(),
        ErrorKind::Input
    );
    assert!(matches!(builder.push([("a", "1")], PointsBuffer::new(3).as_points()), Err(Error::Kernel(_))));
    builder.push([("b", "2"), ("a", "")], points.as_points()).unwrap();
    assert_eq!(table(&builder.build()), Table::from([(series("b=2", []).labels, vec![Some(1.0), None])]));
}
