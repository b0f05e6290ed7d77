//! A chart in SVG with a row of bars for each thing that comes and goes.

use std::io::Write;
use std::ops::RangeInclusive;

use plotters::prelude::*;

use super::legend::printable;
use super::plot::{COLOURS, FONT, MOST_LINES, WIDTH, time_axis, time_ticks, write_svg};
use crate::error::Result;
use crate::time::format_time;

/// The pixels of a row, which has its title above its bars.
const ROW_HEIGHT: i32 = 40;
const BAR_HEIGHT: i32 = 14;

/// The pixels of the caption and the axis together.
const FRAME_HEIGHT: i32 = 96;

/// Each row has a title, and the times of its bars.
pub(crate) fn plot_timeline(
    caption: &str,
    rows: &[(String, &[RangeInclusive<i64>])],
    range_ms: RangeInclusive<i64>,
    out: &mut dyn Write,
) -> Result<()> {
    let (drawn, hidden) = rows.split_at(rows.len().min(MOST_LINES));
    let caption = match (drawn.len(), hidden.len()) {
        (0, _) => format!("{caption}: none"),
        (_, 0) => caption.to_owned(),
        (drawn, _) => format!("{caption}: the first {drawn} of {}", rows.len()),
    };
    let height = ROW_HEIGHT * drawn.len().max(1) as i32;
    let times = time_axis(*range_ms.start(), *range_ms.end());
    let (ticks, tick_label) = time_ticks(&times);
    write_svg(out, |svg| {
        let root = SVGBackend::with_string(svg, (WIDTH, (height + FRAME_HEIGHT) as u32)).into_drawing_area();
        root.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&root)
            .caption(caption, (FONT, 18))
            .margin(12)
            .margin_left(48)
            .margin_right(48)
            .x_label_area_size(44)
            .build_cartesian_2d(
                times.clone().with_key_points(ticks),
                (0..height).with_key_points(Vec::new()),
            )?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .bold_line_style(RGBColor(230, 230, 230))
            .label_style((FONT, 14))
            .x_label_formatter(&tick_label)
            .x_desc(format!("UTC, from {}", format_time(times.start)))
            .draw()?;
        for (nth, (title, bars)) in (0..).zip(drawn) {
            let top = height - nth * ROW_HEIGHT;
            let bar_top = top - ROW_HEIGHT / 2;
            chart.draw_series([Text::new(printable(title), (times.start, top - 4), (FONT, 14))])?;
            // The outline keeps a bar of one evaluation visible.
            for style in [COLOURS[1].filled(), COLOURS[1].stroke_width(1)] {
                chart.draw_series(bars.iter().map(|bar| {
                    let [first, last] =
                        [bar.start(), bar.end()].map(|&time| time.clamp(times.start, times.end));
                    Rectangle::new([(first, bar_top), (last, bar_top - BAR_HEIGHT)], style)
                }))?;
            }
        }
        Ok(root.present()?)
    })
}
