//! A table for people: a row per series, with a sparkline.

use std::io::{Result, Write};

use windrow_kernels::Points;
use windrow_kernels::pointwise::format_compact;

use crate::printable::is_unprintable;
use crate::series::Matrix;
use crate::time::{format_duration, format_time};

const SPARKLINE_WIDTH: usize = 32;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) fn write(results: &[(&str, &Matrix)], out: &mut dyn Write) -> Result<()> {
    for (nth, (query, matrix)) in results.iter().enumerate() {
        if results.len() > 1 {
            writeln!(out, "{}{}", if nth > 0 { "\n" } else { "" }, query.replace(is_unprintable, " "))?;
        }
        write_one(matrix, out)?;
    }
    Ok(())
}

fn write_one(matrix: &Matrix, out: &mut dyn Write) -> Result<()> {
    let (grid, is_range) = (matrix.grid(), matrix.grid().points() > 1);
    let header = if is_range { &["series", "min", "max", "last", "trend"][..] } else { &["series", "value"] };
    let mut rows = vec![header.iter().map(|&title| title.to_owned()).collect::<Vec<_>>()];
    for (labels, points) in matrix.iter() {
        let values = || points.present().map(|(_, value)| value);
        let [min, max, last] =
            [values().reduce(f64::min), values().reduce(f64::max), values().last()].map(brief);
        rows.push(if is_range {
            vec![labels.to_string(), min, max, last, sparkline(points)]
        } else {
            vec![labels.to_string(), last]
        });
    }
    let widths: Vec<usize> = (0..header.len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    for row in rows.iter().filter(|_| !matrix.is_empty()) {
        let cells = row.iter().zip(&widths).zip(header).map(|((cell, &width), &title)| {
            let padding = " ".repeat(width - cell.chars().count());
            if matches!(title, "series" | "trend") {
                format!("{cell}{padding}")
            } else {
                format!("{padding}{cell}")
            }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    let (start, end, step) =
        (format_time(grid.start()), format_time(grid.end()), format_duration(grid.step()));
    if is_range {
        writeln!(out, "{} series, {start} to {end}, every {step}", matrix.len())
    } else {
        writeln!(out, "{} series at {start}", matrix.len())
    }
}

/// Five significant digits, or a whole number.
fn brief(value: Option<f64>) -> String {
    match value {
        Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => value.to_string(),
        Some(value) => format_compact(format!("{value:.4e}").parse().unwrap_or(value)),
        None => String::new(),
    }
}

/// The mean of each stretch of points, between the least and the greatest. A gap is a blank.
fn sparkline(points: Points<'_>) -> String {
    let width = points.len().min(SPARKLINE_WIDTH);
    let mean = |cell: usize| {
        let stretch = cell * points.len() / width..(cell + 1) * points.len() / width;
        let finite: Vec<f64> =
            stretch.filter_map(|point| points.get(point)).filter(|value| value.is_finite()).collect();
        finite.iter().map(|value| value / finite.len() as f64).reduce(|sum, share| sum + share)
    };
    let means: Vec<Option<f64>> = (0..width).map(mean).collect();
    let (low, high) = means
        .iter()
        .flatten()
        .fold((f64::MAX, f64::MIN), |(low, high), &mean| (low.min(mean), high.max(mean)));
    // Rounding noise on a constant is not a trend.
    let range = (high - low).max(1e-9 * high.abs());
    means
        .into_iter()
        .map(|mean| mean.map_or(' ', |mean| BARS[(((mean - low) / range * 8.0) as usize).min(7)]))
        .collect()
}
