//! What a summary refuses.

use windrow_kernels::pane::{PaneState, Span};
use windrow_kernels::summary::{Summary, SummaryKind};
use windrow_kernels::{Error, Function, Samples, TimeUnit};

fn line(timestamps: &[i64], unit: TimeUnit) -> Summary {
    let mut summary = Summary::new(SummaryKind::Line);
    summary.add(Samples::new(timestamps, &[1.0, 2.0], unit).unwrap());
    summary
}

#[test]
fn lines_in_different_units_are_not_merged() {
    let mut earlier = line(&[1_000, 2_000], TimeUnit::Milliseconds);
    let later = line(&[3_000_000, 4_000_000], TimeUnit::Microseconds);
    let before = earlier.to_words();
    assert_eq!(earlier.merge(&later), Err(Error::UnitMismatch));
    assert_eq!(earlier.to_words(), before);

    // An empty summary has no unit yet.
    assert_eq!(Summary::new(SummaryKind::Line).merge(&later), Ok(()));
    assert_eq!(earlier.merge(&Summary::new(SummaryKind::Line)), Ok(()));
}

#[test]
fn an_empty_summary_checks_the_number_of_parameters() {
    let window = Span::new(0, 10, TimeUnit::Milliseconds);
    let functions = [
        (Function::MadOverTime, 0),
        (Function::QuantileOverTime, 1),
        (Function::DoubleExponentialSmoothing, 2),
    ];
    for (function, needed) in functions {
        for given in 0..4 {
            let result = Summary::new(SummaryKind::Values).read(function, &vec![0.5; given], window, 10);
            if given == needed {
                assert_eq!(result, Ok(None));
            } else {
                assert!(matches!(result, Err(Error::Unsupported { .. })), "{function}: {result:?}");
            }
        }
    }
}
