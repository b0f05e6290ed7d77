//! A table for people: a row per series, with a sparkline.

use std::io::{Result, Write};

use windrow_kernels::histogram::Value;
use windrow_kernels::pointwise::format_compact;

use super::lines::{Figure, lines};
use crate::printable::is_unprintable;
use crate::series::{Matrix, SeriesSet};
use crate::time::{format_duration, format_time};

const SPARKLINE_WIDTH: usize = 32;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A series with histograms has a row for each of these.
const FIGURES: [Figure; 3] = [
    Figure { name: "count", of: |histogram| histogram.count() },
    Figure { name: "sum", of: |histogram| histogram.sum() },
    Figure { name: "p99", of: |histogram| histogram.quantile(0.99) },
];

pub(super) fn write(results: &[(&str, &Matrix)], out: &mut dyn Write) -> Result<()> {
    for (nth, (query, matrix)) in results.iter().enumerate() {
        if results.len() > 1 {
            writeln!(out, "{}{}", if nth > 0 { "\n" } else { "" }, query.replace(is_unprintable, " "))?;
        }
        match (matrix.as_range(), matrix.as_text()) {
            (Some(samples), _) => write_samples(samples, out)?,
            (_, Some(text)) => writeln!(out, "{text:?}")?,
            _ => write_points(matrix, out)?,
        }
    }
    Ok(())
}

fn write_points(matrix: &Matrix, out: &mut dyn Write) -> Result<()> {
    let grid = matrix.grid();
    let is_range = matrix.grid().points() > 1;
    let has_histograms = matrix.has_histograms();
    let mut header = vec!["series"];
    if has_histograms {
        header.push("histogram");
    }
    header.extend(if is_range { &["min", "max", "last", "trend"][..] } else { &["value"] });
    let rows = lines(matrix, &FIGURES).map(|line| {
        let points = line.points();
        let values = || points.iter().map(|&(_, value)| value);
        let [min, max, last] =
            [values().reduce(f64::min), values().reduce(f64::max), values().next_back()].map(brief);
        let mut row = vec![line.labels.to_string()];
        if has_histograms {
            row.push(line.figure().to_owned());
        }
        if is_range {
            row.extend([min, max, last, sparkline(&points, grid.points())]);
        } else {
            row.push(last);
        }
        row
    });
    write_aligned(&header, rows.collect(), out)?;
    let start = format_time(grid.start());
    let end = format_time(grid.end());
    let step = format_duration(grid.step());
    if is_range {
        writeln!(out, "{} series, {start} to {end}, every {step}", matrix.len())
    } else {
        writeln!(out, "{} series at {start}", matrix.len())
    }
}

/// The result of a range selector: a row per sample.
fn write_samples(set: &SeriesSet, out: &mut dyn Write) -> Result<()> {
    let mut rows = Vec::new();
    for series in 0..set.len() {
        let labels = set.label_table().row(series).to_string();
        for sample in set.mixed_runs(series).flat_map(|run| run.iter()) {
            let value = match sample.value {
                Value::Float(value) => format_compact(value),
                Value::Histogram(histogram) => FIGURES
                    .map(|Figure { name, of }| format!("{name} {}", brief(Some(of(histogram)))))
                    .join(", "),
            };
            let time = format_time(sample.time.div_euclid(set.unit().per_millisecond()));
            rows.push(vec![labels.clone(), time, value]);
        }
    }
    write_aligned(&["series", "time", "value"], rows, out)?;
    writeln!(out, "{} series, {} samples", set.len(), set.sample_count())
}

/// Writes nothing if there is no row.
fn write_aligned(header: &[&str], mut rows: Vec<Vec<String>>, out: &mut dyn Write) -> Result<()> {
    if !rows.is_empty() {
        rows.insert(0, header.iter().map(|&title| title.to_owned()).collect());
    }
    let widths: Vec<usize> = (0..header.len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).zip(header).map(|((cell, &width), &title)| {
            let padding = " ".repeat(width - cell.chars().count());
            if matches!(title, "series" | "histogram" | "time" | "trend") {
                format!("{cell}{padding}")
            } else {
                format!("{padding}{cell}")
            }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// Five significant digits, or a whole number.
fn brief(value: Option<f64>) -> String {
    match value {
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => value.to_string(),
        Some(value) => format_compact(format!("{value:.4e}").parse().unwrap_or(value)),
        None => String::new(),
    }
}

/// A bar for the mean of the points in each cell, scaled between the least and the greatest mean. A gap is a
/// blank.
fn sparkline(points: &[(usize, f64)], grid_points: usize) -> String {
    let width = grid_points.min(SPARKLINE_WIDTH);
    let first_in = |cell: usize| points.partition_point(|&(point, _)| point < cell * grid_points / width);
    let mean = |cell: usize| {
        let in_cell = &points[first_in(cell)..first_in(cell + 1)];
        let finite: Vec<f64> =
            in_cell.iter().map(|&(_, value)| value).filter(|value| value.is_finite()).collect();
        finite.iter().map(|value| value / finite.len() as f64).reduce(|sum, share| sum + share)
    };
    let means: Vec<Option<f64>> = (0..width).map(mean).collect();
    let (low, high) = means
        .iter()
        .flatten()
        .fold((f64::MAX, f64::MIN), |(low, high), &mean| (low.min(mean), high.max(mean)));
    // Rounding noise on a constant is not a trend.
    let range = (high - low).max(1e-9 * high.abs());
    let bar = |mean: f64| {
        let level = ((mean - low) / range * BARS.len() as f64) as usize;
        BARS[level.min(BARS.len() - 1)]
    };
    means.into_iter().map(|mean| mean.map_or(' ', bar)).collect()
}
