//! Time against the length of the window.

use windrow::kernels::{Argument, Class};
use windrow::{Dialect, Executor, Function, Mode, Plan};

use crate::data::*;
use crate::{Suite, dataset};

pub fn bench(suite: &mut Suite) {
    let week = dataset(WEEK);
    for window in ["615s", "30m", "1h", "1d"] {
        suite.query(
            &format!("rate/{window}"),
            &format!("sum by (op) (rate(m[{window}]))"),
            &week,
            WEEK.grid(10 * MINUTE),
        );
    }

    let resetting = dataset(Shape { resets: 0.5, ..WEEK });
    let modes = [
        ("promql", Dialect::PromQl, Mode::Range),
        ("metricsql", Dialect::MetricsQl, Mode::Range),
        ("per-point", Dialect::MetricsQl, Mode::PerPoint),
    ];
    for ((name, dialect, mode), window) in modes.into_iter().flat_map(|mode| [(mode, "5m"), (mode, "1d")]) {
        let plan = Plan::compile(dialect, [format!("rate(m[{window}])")]).unwrap();
        suite.plan(
            &format!("half-resets/{name} {window}"),
            &Executor::new().mode(mode),
            &plan,
            &resetting,
            WEEK.grid(MINUTE),
        );
    }

    let gauge = dataset(GAUGE);
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let is_timed = |function| dialect == Dialect::PromQl && function == Function::QuantileOverTime;
        for signature in dialect
            .functions()
            .iter()
            .filter(|signature| signature.class() == Class::Mergeable || is_timed(signature.function()))
        {
            // The step does not divide the last two.
            for window in ["5m", "1d", "5m7s", "1d7s"] {
                let arguments = signature.arguments().iter().map(|argument| {
                    if *argument == Argument::Series { format!("m[{window}]") } else { "0.5".to_owned() }
                });
                let plan = Plan::compile(
                    dialect,
                    [format!("{}({})", signature.function(), arguments.collect::<Vec<_>>().join(", "))],
                )
                .unwrap();
                let name = format!("window/{} {} {window}", dialect.name(), signature.function());
                suite.plan(&name, &Executor::new(), &plan, &gauge, GAUGE.grid(MINUTE));
            }
        }
    }
}
