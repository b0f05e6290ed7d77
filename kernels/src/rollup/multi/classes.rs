//! The functions that count a window's samples by class: by value, or by histogram bucket.

use super::outputs::Outputs;
use crate::error::Result;
use crate::pointwise::format_compact;
use crate::rollup::PreparedSeries;
use crate::rollup::vmrange::{vmrange_label, vmrange_of};
use crate::simd::Lanes;

pub(super) fn count_values<V: Lanes>(
    series: &PreparedSeries<'_>,
    outputs: &mut Outputs<'_, '_>,
) -> Result<()> {
    count_classes::<V>(
        series,
        outputs,
        |value| Some(value.to_bits()),
        |bits| format_compact(f64::from_bits(bits)),
    )
}

pub(super) fn histogram<V: Lanes>(series: &PreparedSeries<'_>, outputs: &mut Outputs<'_, '_>) -> Result<()> {
    count_classes::<V>(series, outputs, vmrange_of, |bucket| vmrange_label(bucket).to_owned())
}

fn count_classes<V: Lanes>(
    series: &PreparedSeries<'_>,
    outputs: &mut Outputs<'_, '_>,
    class_of: impl Fn(f64) -> Option<u64>,
    label_of: impl Fn(u64) -> String,
) -> Result<()> {
    let edges = series.edges;
    let samples = series.samples.between(edges.start(0), edges.last_end());
    let classes = samples
        .values
        .iter()
        .zip(0_u32..)
        .filter_map(|(&value, position)| Some((class_of(value)?, position)));
    // Sorting puts the positions of each class together, in time order.
    let mut members: Vec<(u64, u32)> = classes.collect();
    members.sort_unstable();
    let ranks = outputs.scratch.search.rank_windows::<V>(
        samples.timestamps,
        edges,
        None,
        &Default::default(),
        series.rollup.settings.backend,
    );
    for members in members.chunk_by(|(class, _), (next_class, _)| class == next_class) {
        outputs.meter.charge(members.len() + edges.points)?;
        // How many of the class's samples have left the window so far, and how many have entered it.
        let mut left = 0;
        let mut entered = 0;
        let advance = |passed: &mut usize, rank: u32| {
            *passed += members[*passed..].iter().take_while(|&&(_, position)| position < rank).count();
        };
        outputs.row.as_points_mut().fill_with(|point| {
            advance(&mut left, ranks[point]);
            advance(&mut entered, ranks[edges.ends_offset() + point]);
            (entered > left).then_some((entered - left) as f64)
        });
        let (class, _) = members[0];
        (outputs.emit)(Some(&label_of(class)), outputs.row.as_points())?;
    }
    Ok(())
}
