//! The text that users give beside a query: times, durations, selectors, URLs, and the arguments and options
//! of the SQL and Python functions.

use std::ops::ControlFlow;

use windrow::backfill::RemoteWrite;
use windrow::host::{Constant, RollupCall, RollupScratch, Settings};
use windrow::time::{format_duration, format_time, parse_duration, parse_relative_time, parse_time};
use windrow::{Dialect, Matcher, TimeUnit};

use crate::plans::executor;

/// A rollup on a larger grid is checked, but would take too long to evaluate.
const MAX_EVALUATED_POINTS: usize = 10_000;

/// Each line is one argument.
pub fn arguments(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let lines: Vec<&str> = text.lines().take(16).collect();
    for line in &lines {
        parse_alone(line);
    }
    let constants: Vec<Constant> = lines.iter().map(|line| constant(line)).collect();
    call_rollup(&constants);
    set_options(&lines, &constants);
}

fn constant(text: &str) -> Constant {
    if let Ok(integer) = text.parse() {
        Constant::Integer(integer)
    } else if let Ok(number) = text.parse() {
        Constant::Number(number)
    } else if let Ok(truth) = text.parse() {
        Constant::Boolean(truth)
    } else {
        Constant::Text(text.to_owned())
    }
}

/// A time or a duration that is read must be written so that it reads back.
fn parse_alone(text: &str) {
    if let Some(ms) = parse_duration(text) {
        assert_eq!(parse_duration(&format_duration(ms)), Some(ms));
    }
    if let Some(ms) = parse_relative_time(text, 1_700_000_000_000) {
        assert_eq!(parse_time(&format_time(ms)), Some(ms));
    }
    let _ = Matcher::parse_selector(text).map_err(|error| error.to_string());
    // This only parses the URL. Nothing is sent.
    let _ = format!("{:?}", RemoteWrite::new(text));
}

fn call_rollup(constants: &[Constant]) {
    let timestamps = [30_000, 0, 15_000, 15_000, 600_000];
    let values = [3.0, 1.0, 2.0, 2.0, 0.5];
    for (dialect, unit) in
        [(Dialect::PromQl, TimeUnit::Milliseconds), (Dialect::MetricsQl, TimeUnit::Nanoseconds)]
    {
        let Ok(call) = RollupCall::new(dialect, constants, unit) else { continue };
        let _ = call.reach();
        if call.grid_ms().points() <= MAX_EVALUATED_POINTS {
            let scratch = &mut RollupScratch::default();
            let _ = call.evaluate(&timestamps, &values, None, scratch, |_, _| ControlFlow::Continue(()));
        }
    }
}

/// The lines are taken in pairs, as the name and the value of an option.
fn set_options(lines: &[&str], constants: &[Constant]) {
    let mut settings = Settings::new(executor());
    for (name, value) in lines.iter().zip(constants.iter().skip(1)).step_by(2) {
        let Ok(changed) = settings.with(name, value) else { return };
        settings = changed;
    }
    if let Ok(request) = settings.request(Dialect::PromQl, "max_over_time(m[1m:])", false) {
        let _ = request.range.scans(&request.plan);
        let _ = request.range.grid_over(Some(0..=600_000));
    }
}
