//! Rollups and accumulators of histograms against the reference, and histograms of any numbers.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use windrow_kernels::histogram::{CUSTOM_SCHEMA, HistogramBuf, Layout, ResetHint, Sign, Value};
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::reduce::Reducer;
use windrow_kernels::*;

use crate::cases::EPOCH_MS;
use crate::kernels::query;
use crate::mixed_cases::{SCRAPE_MS, mixed_series};
use crate::mixed_check::{check_accumulator, check_rollup, evaluate};

const UNIT: TimeUnit = TimeUnit::Milliseconds;

pub fn check(data: &[u8]) {
    let _ = try_check(&mut Unstructured::new(data));
}

fn try_check(input: &mut Unstructured<'_>) -> Result<()> {
    let function = input.choose(Dialect::PromQl.functions())?.function();
    let builder = query(input)?.builder(Dialect::PromQl, function, UNIT);
    let modifier = *input.choose(&[None, None, Some(Modifier::Anchored), Some(Modifier::Smoothed)])?;
    let modified = modifier.map(|modifier| builder.clone().modifier(modifier));
    let builder = modified.filter(|builder| builder.clone().build().is_ok()).unwrap_or(builder);
    let rollup = builder.clone().build().unwrap();
    let scratch = &mut Scratch::new();
    if input.ratio(1, 4)? {
        return check_any_numbers(input, &rollup);
    }
    let reducer = *input.choose(Reducer::ALL)?;
    let len = input.int_in_range(20..=400)?;
    let points = rollup.grid().points();
    let mut rows = Vec::new();
    for bytes in input.bytes(input.len())?.chunks(len).take(4) {
        let series = mixed_series(bytes, EPOCH_MS);
        check_rollup(&builder, series.samples(UNIT).unwrap(), scratch);
        rows.extend(evaluate(&rollup, series.samples(UNIT).unwrap(), scratch));
    }
    check_accumulator(reducer, &rows, points, None);
    Ok(())
}

/// With any numbers, rounding has no useful bound. But nothing may panic.
fn check_any_numbers(input: &mut Unstructured<'_>, rollup: &Rollup) -> Result<()> {
    let mut series = MixedBuffer::new();
    let mut time = EPOCH_MS;
    while !input.is_empty() {
        time += SCRAPE_MS;
        if let Some(histogram) = any_histogram(input)? {
            series.push(
                MixedSample::new(time, Value::Histogram(histogram.view())).with_start(input.arbitrary()?),
            );
        }
    }
    let samples = series.samples(UNIT).unwrap();
    assert_eq!(MixedBuffer::from_words(&samples.to_words()).unwrap().len(), series.len());
    if let Ok((_, results)) = evaluate(rollup, samples, &mut Scratch::new()) {
        for (_, histogram) in results.iter() {
            std::hint::black_box((
                histogram.quantile(0.9),
                histogram.fraction(-1.0, 3.0),
                histogram.to_string(),
            ));
        }
    }
    Ok(())
}

fn any_histogram(input: &mut Unstructured<'_>) -> Result<Option<HistogramBuf>> {
    let mut spans = || -> Result<Vec<(i32, u32)>> {
        let count = input.int_in_range(0..=2)?;
        (0..count)
            .map(|_| {
                Ok((input.arbitrary::<i32>()? >> input.int_in_range(0..=31)?, input.int_in_range(0..=3)?))
            })
            .collect()
    };
    let positive = spans()?;
    let negative = spans()?;
    let layout = match input.int_in_range(-5..=8)? {
        -5 => Layout::new(CUSTOM_SCHEMA, 0.0, &input.arbitrary::<[f64; 2]>()?, &positive, &[]),
        schema => Layout::new(schema, input.arbitrary::<f64>()?.abs(), &[], &positive, &negative),
    };
    let Ok(layout) = layout else { return Ok(None) };
    let [positive, negative] = Sign::BOTH.map(|sign| {
        layout
            .spans(sign)
            .flat_map(|(_, length)| 0..length)
            .map(|_| input.arbitrary())
            .collect::<Result<Vec<f64>>>()
    });
    Ok(HistogramBuf::new(layout, input.arbitrary()?, &positive?, &negative?, *input.choose(ResetHint::ALL)?)
        .ok())
}
