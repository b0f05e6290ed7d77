//! A line chart in SVG.

use std::io::{self, Write};
use std::ops::Range;

use plotters::prelude::*;
use windrow_kernels::Grid;
use windrow_kernels::pointwise::format_compact;

use super::legend::{self, printable};
use super::lines::{Figure, lines};
use crate::atomic::OUTPUT;
use crate::error::{Error, Result};
use crate::labels::Labels;
use crate::series::Matrix;
use crate::time::{align_up, format_seconds, format_time};

pub(super) const WIDTH: u32 = 960;
const CHART_HEIGHT: u32 = 400;
const LEGEND_LINE: u32 = 18;
const MARGIN: u32 = 72;
pub(super) const FONT: &str = "sans-serif";

/// More lines than this cannot be told apart, and make a file that viewers choke on.
pub(super) const MOST_LINES: usize = 200;

/// Okabe and Ito's colours for colour-blind readers, without yellow, and three more.
pub(super) const COLOURS: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(102, 68, 187),
];

/// For the series that the legend has no colour for.
const GREY: RGBColor = RGBColor(190, 190, 190);

/// A series with histograms has a line for each of these.
const FIGURES: [Figure; 3] = [
    Figure { name: "p50", of: |histogram| histogram.quantile(0.5) },
    Figure { name: "p90", of: |histogram| histogram.quantile(0.9) },
    Figure { name: "p99", of: |histogram| histogram.quantile(0.99) },
];

const DAY_S: i64 = 86_400;
/// The distances between the ticks of the time axis to choose from, in seconds.
const TICKS_S: [i64; 16] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1_800, 3_600, 10_800, 21_600, 43_200, DAY_S];
const MOST_TICKS: i64 = 8;

/// One line of the chart.
struct DrawnLine<'a> {
    /// What the legend shows before the labels.
    title: String,
    labels: Labels<'a>,
    /// The times and values, cut at their gaps.
    polylines: Vec<Vec<(i64, f64)>>,
}

/// Draws the `results` of some queries, each with its text, as an SVG chart.
///
/// The first ten series have a colour and a line in the legend, and up to 200 are drawn. Native histograms
/// are drawn as their median and their 90th and 99th percentiles.
///
/// ```
/// use windrow::{Dialect, Executor, Grid, Plan, SeriesSet};
///
/// let plan = Plan::compile(Dialect::PromQl, ["sqrt(vector(time()))"])?;
/// let answer = Executor::new().run(&plan, &SeriesSet::merge(&[])?, Grid::new(0, 600_000, 10_000)?)?;
/// let mut svg = Vec::new();
/// windrow::io::plot(&[("A root", &answer.results()[0])], &mut svg)?;
/// assert!(svg.starts_with(b"<svg"));
/// # Ok::<(), windrow::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Unsupported`] if a result is a range selector or a string, and [`Error::Io`] if the chart cannot
/// be drawn or written to `out`.
pub fn plot(results: &[(&str, &Matrix)], out: &mut dyn Write) -> Result<()> {
    if results.iter().any(|(_, matrix)| matrix.other_type.is_some()) {
        return Err(Error::Unsupported("a plot of a range selector or a string".to_owned()));
    }
    write_svg(out, |svg| draw(results, svg))
}

pub(super) fn write_svg(
    out: &mut dyn Write,
    draw: impl FnOnce(&mut String) -> Result<(), Box<dyn std::error::Error>>,
) -> Result<()> {
    let failed = |cause| Error::io(OUTPUT, cause);
    let mut svg = String::new();
    draw(&mut svg).map_err(|error| failed(io::Error::other(error.to_string())))?;
    out.write_all(svg.as_bytes()).map_err(failed)
}

fn draw(results: &[(&str, &Matrix)], svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
    let total: usize = results.iter().map(|(_, matrix)| lines(matrix, &FIGURES).count()).sum();
    let lines = drawn_lines(results);
    let legend = legend_entries(&lines, total);
    let root = SVGBackend::with_string(svg, (WIDTH, CHART_HEIGHT + LEGEND_LINE * (legend.len() as u32 + 1)))
        .into_drawing_area();
    root.fill(&WHITE)?;
    let (above, below) = root.split_vertically(CHART_HEIGHT);

    let times = time_range(results);
    let (ticks, tick_label) = time_ticks(&times);
    let points = lines.iter().flat_map(|line| line.polylines.iter().flatten());
    let values = value_range(points.map(|&(_, value)| value));
    let title =
        if let [(query, _)] = results { printable(query) } else { format!("{} queries", results.len()) };
    let mut chart = ChartBuilder::on(&above)
        .caption(title, (FONT, 18))
        .margin(12)
        .margin_right(40)
        .x_label_area_size(44)
        .y_label_area_size(MARGIN)
        .build_cartesian_2d(times.clone().with_key_points(ticks), values)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(230, 230, 230))
        .label_style((FONT, 14))
        .x_label_formatter(&tick_label)
        .y_label_formatter(&|value| format_compact(format!("{value:.7e}").parse().unwrap_or(*value)))
        .x_desc(format!("UTC, from {}", format_time(times.start)))
        .draw()?;
    // Grey lines go underneath.
    for (nth, line) in lines.iter().enumerate().rev() {
        let colour = COLOURS.get(nth).unwrap_or(&GREY);
        for polyline in &line.polylines {
            match polyline[..] {
                [point] => chart.draw_series([Circle::new(point, 2, colour.filled())])?,
                _ => chart.draw_series(LineSeries::new(polyline.iter().copied(), colour.stroke_width(2)))?,
            };
        }
    }
    for (nth, (name, colour)) in (0..).zip(legend) {
        let x = MARGIN as i32 + 12;
        let y = nth * LEGEND_LINE as i32;
        below.draw(&Rectangle::new([(x, y + 4), (x + 18, y + 8)], colour.filled()))?;
        below.draw(&Text::new(name, (x + 26, y), (FONT, 15)))?;
    }
    Ok(root.present()?)
}

/// The first [`MOST_LINES`] lines of `results`.
fn drawn_lines<'a>(results: &[(&str, &'a Matrix)]) -> Vec<DrawnLine<'a>> {
    let mut drawn = Vec::new();
    for &(query, matrix) in results {
        for line in lines(matrix, &FIGURES).take(MOST_LINES - drawn.len()) {
            let titles = [if results.len() > 1 { query } else { "" }, line.figure()];
            let title =
                titles.iter().filter(|title| !title.is_empty()).flat_map(|&title| [title, "  "]).collect();
            drawn.push(DrawnLine {
                title,
                labels: line.labels,
                polylines: polylines(matrix.grid(), line.points()),
            });
        }
    }
    drawn
}

/// A text and a colour for each coloured line, and one entry for all the others of the `total`.
fn legend_entries(lines: &[DrawnLine<'_>], total: usize) -> Vec<(String, RGBColor)> {
    let coloured: Vec<_> =
        lines.iter().take(COLOURS.len()).map(|line| (line.title.clone(), line.labels)).collect();
    let mut legend: Vec<_> = legend::names(&coloured).into_iter().zip(COLOURS).collect();
    match (lines.len() - legend.len(), total - lines.len()) {
        (0, _) => {}
        (grey, 0) => legend.push((format!("{grey} more series"), GREY)),
        (grey, hidden) => legend.push((format!("{grey} more series, and {hidden} that are not drawn"), GREY)),
    }
    legend
}

/// The finite points, cut wherever they have a gap. Of the points in one pixel, the extremes are kept.
fn polylines(grid: Grid, points: Vec<(usize, f64)>) -> Vec<Vec<(i64, f64)>> {
    // Beyond this, the height of the axis would overflow.
    const LARGEST: f64 = 1e300;
    let finite: Vec<_> = points.into_iter().filter(|(_, value)| value.is_finite()).collect();
    let per_pixel = grid.points().div_ceil(WIDTH as usize).max(1);
    let thinned = |unbroken: &[(usize, f64)]| {
        let kept = unbroken.chunks(per_pixel).flat_map(extremes);
        kept.filter_map(|(point, value)| Some((grid.time(point)?, value.clamp(-LARGEST, LARGEST)))).collect()
    };
    finite.chunk_by(|(point, _), (next, _)| next - point <= per_pixel).map(thinned).collect()
}

/// The lowest and the highest of `points`, in the order of time.
fn extremes(points: &[(usize, f64)]) -> Vec<(usize, f64)> {
    let lowest = points.iter().min_by(|(_, a), (_, b)| a.total_cmp(b));
    let highest = points.iter().max_by(|(_, a), (_, b)| a.total_cmp(b));
    let mut extremes: Vec<_> = lowest.into_iter().chain(highest).copied().collect();
    extremes.sort_by_key(|&(point, _)| point);
    extremes.dedup();
    extremes
}

fn time_range(results: &[(&str, &Matrix)]) -> Range<i64> {
    let grids = || results.iter().map(|(_, matrix)| matrix.grid());
    let start = grids().map(|grid| grid.start()).min();
    let end = grids().map(|grid| grid.end()).max();
    time_axis(start.unwrap_or(0), end.unwrap_or(0))
}

pub(super) fn time_axis(start: i64, end: i64) -> Range<i64> {
    // Beyond this, the width of the axis would overflow.
    const FARTHEST: i64 = i64::MAX / 4;
    let [start, end] = [start, end].map(|time| time.clamp(-FARTHEST, FARTHEST));
    if start < end { start..end } else { start - 1_000..end + 1_000 }
}

/// Round times, and how to write them.
pub(super) fn time_ticks(times: &Range<i64>) -> (Vec<i64>, impl Fn(&i64) -> String + use<>) {
    let span_s = (times.end - times.start) / 1_000;
    let least = span_s / MOST_TICKS + 1;
    let tick_s = TICKS_S.into_iter().find(|&tick| tick >= least).unwrap_or((least / DAY_S + 1) * DAY_S);
    let ticks =
        std::iter::successors(align_up(times.start, tick_s * 1_000), |tick| tick.checked_add(tick_s * 1_000));
    let format = match tick_s {
        ..60 => "%H:%M:%S",
        DAY_S.. => "%Y-%m-%d",
        _ if span_s < DAY_S => "%H:%M",
        _ => "%b %d %H:%M",
    };
    let label = move |&ms: &i64| {
        jiff::Timestamp::from_millisecond(ms)
            .map_or_else(|_| format_seconds(ms), |time| time.strftime(format).to_string())
    };
    (ticks.take_while(|&tick| tick <= times.end).collect(), label)
}

fn value_range(values: impl Iterator<Item = f64>) -> Range<f64> {
    let extremes = values
        .map(|value| (value, value))
        .reduce(|(low, high), (value, _)| (low.min(value), high.max(value)));
    let (low, high) = extremes.unwrap_or((0.0, 0.0));
    let size = low.abs().max(high.abs());
    let padding = match high - low {
        _ if size < 1e-100 => 1.0,
        // Rounding noise on a constant is not a trend.
        height if height < 1e-7 * size => 0.1 * size,
        height => 0.04 * height,
    };
    low - padding..high + padding
}
