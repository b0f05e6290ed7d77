//! A rollup against the reference, and on both back ends.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::*;

use crate::cases::{EPOCH_MS, Query, Series, bits};
use crate::check;

const SPECIAL: [f64; 10] =
    [STALE_MARKER, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1e100, -1e100, 1e200, -1e250];

pub fn check(data: &[u8], classes: &[Class]) {
    let _ = try_check(&mut Unstructured::new(data), classes);
}

fn try_check(input: &mut Unstructured<'_>, classes: &[Class]) -> Result<()> {
    let dialect = *input.choose(&[Dialect::PromQl, Dialect::MetricsQl])?;
    let functions: Vec<_> =
        dialect.functions().iter().filter(|known| classes.contains(&known.class())).collect();
    let function = input.choose(&functions)?.function();
    let unit = *input.choose(&[TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds])?;
    let query = query(input)?;
    let modifier = *input.choose(&[None, Some(Modifier::Anchored), Some(Modifier::Smoothed)])?;
    let builder = query.builder(dialect, function, unit);
    let modifier = modifier.filter(|&modifier| builder.clone().modifier(modifier).build().is_ok());
    if input.ratio(1, 4)? {
        return check_any_bits(input, dialect, function, unit);
    }
    check::check(dialect, function, modifier, &query, &series(input, unit)?, &mut Scratch::new());
    Ok(())
}

pub(crate) fn query(input: &mut Unstructured<'_>) -> Result<Query> {
    let mut duration = |most: i64| Ok(input.int_in_range(1..=most)? * input.choose(&[15_000, 1_000, 1])?);
    let start = duration(200)?;
    let step = duration(60)?;
    let window = duration(250)?;
    let offset = duration(8)?;
    let at = duration(60)?;
    let numbers = [0.5, 0.99, 0.9, 0.01, 0.2, 0.0, 1.0, 3.0, 15.0, -1.0, f64::NAN];
    Ok(Query {
        start: EPOCH_MS - 300_000 + start,
        step,
        points: input.int_in_range(1..=100)?,
        overhang: *input.choose(&[0, 500])?,
        window,
        omits_window: input.arbitrary()?,
        offset: offset * input.int_in_range(-1..=1)?,
        at: input.ratio(1, 16)?.then_some(EPOCH_MS + at),
        mode: *input.choose(&[Mode::Range, Mode::PerPoint])?,
        parameters: (0..input.int_in_range(1..=3)?)
            .map(|_| input.choose(&numbers).copied())
            .collect::<Result<_>>()?,
    })
}

/// Two bytes make a sample. Most are a regular scrape of a counter, so that fast paths are reached.
fn series(input: &mut Unstructured<'_>, unit: TimeUnit) -> Result<Series> {
    let scrape = input.choose(&[15_000, 1_000, 60_000])? * unit.per_millisecond();
    let mut time = EPOCH_MS * unit.per_millisecond();
    let mut value = *input.choose(&[0.0, -40.0, 1e6, 1e15])?;
    let samples = input.bytes(input.len())?.as_chunks().0.iter().map(|&[when, what]| {
        time += match i64::from(when) {
            ..192 => scrape,
            gap @ 192..208 => scrape * (gap - 192),
            part @ 208..240 => scrape * (part - 207) / 23,
            jitter => scrape + jitter - 248,
        };
        value = match what {
            ..128 => value + f64::from(what % 8),
            128..192 => value + (f64::from(what) - 160.0) / 7.0,
            192..208 => value * 0.9375,
            208..224 => f64::from(what - 208),
            _ => return (time, SPECIAL[usize::from(what) % SPECIAL.len()]),
        };
        (time, value)
    });
    let (timestamps, values) = samples.unzip();
    Ok(Series { timestamps, values, unit })
}

/// With any times and values, rounding has no useful bound. But nothing may panic, and the back ends
/// and a fold must still give the same bits.
fn check_any_bits(
    input: &mut Unstructured<'_>,
    dialect: Dialect,
    function: Function,
    unit: TimeUnit,
) -> Result<()> {
    let mut number = || Ok(input.arbitrary::<i64>()? >> input.int_in_range(0..=63)?);
    let start = number()?;
    let step = number()?;
    let window = number()?;
    let offset = number()?;
    let Ok(grid) =
        Grid::new(start, start.saturating_add(step.saturating_mul(input.int_in_range(0..=20)?)), step)
    else {
        return Ok(());
    };
    let parameter: f64 = input.arbitrary()?;
    let mut timestamps = Vec::new();
    let mut values = Vec::new();
    let mut time = start.saturating_sub(window);
    while !input.is_empty() {
        time = time.saturating_add((input.arbitrary::<u64>()? >> input.int_in_range(1..=63)?) as i64);
        timestamps.push(time);
        values.push(input.arbitrary()?);
    }
    let series = Series { timestamps, values, unit };
    let scalars = dialect
        .signature(function)
        .unwrap()
        .arguments()
        .iter()
        .filter(|&&argument| argument == Argument::Scalar);
    let builder = Rollup::builder(dialect, function, grid).unit(unit).window(window).offset(offset);
    let builder = scalars.fold(builder, |builder, _| builder.parameter(parameter));
    let outcomes = Backend::supported().map(|backend| {
        let rollup = builder.clone().backend(backend).build()?;
        let outputs = check::outputs(&rollup, series.samples(), &mut Scratch::new())?;
        check_fold(&rollup, dialect, series.samples());
        Ok::<Vec<_>, Error>(outputs.into_iter().map(|(label, points)| (label, bits(&points))).collect())
    });
    let outcomes: Vec<_> = outcomes.collect();
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{function}: {outcomes:?}");
    Ok(())
}

fn check_fold(rollup: &Rollup, dialect: Dialect, samples: Samples<'_>) {
    let scratch = &mut Scratch::new();
    let points = rollup.grid().points();
    let mut out = PointsBuffer::new(points);
    let mut greatest = Accumulator::new(Reducer::Max, dialect, points, Backend::detect());
    if rollup.evaluate(samples, out.as_points_mut(), scratch).is_err() {
        return;
    }
    let alone = out.to_vec();
    let mut fold = rollup.fold(&mut greatest, scratch);
    fold.add(samples)
        .and(fold.add(samples))
        .and(fold.finish())
        .and(greatest.finish(out.as_points_mut()))
        .unwrap();
    assert_eq!(bits(&out.to_vec()), bits(&alone));
}
