//! The aggregations that need all of a group's values at a point.

use std::collections::HashMap;
use std::ops::Range;

use windrow_kernels::pointwise::{format_plain, keep_best, quantile};

use super::parameters::{numbers, warn_of_bad_quantile};
use super::sort;
use super::step::StepContext;
use crate::error::{Error, Result};
use crate::labels::{Grouping, Groups, Members};
use crate::plan::{Aggregate, Aggregation};
use crate::series::Matrix;

/// One validity word of points is ranked at a time. Its cache lines serve eight points each.
const WORD: usize = u64::BITS as usize;

pub(super) fn aggregate(
    step: StepContext<'_>,
    aggregate: &Aggregate,
    input: &Matrix,
    parameter: Option<&Matrix>,
) -> Result<Matrix> {
    let grouping = &aggregate.grouping;
    let groups = || Groups::of(&input.labels, &input.labels.all_rows(), |name| grouping.keeps(name));
    let parameters = parameter.map_or_else(|| vec![0.5; step.grid.points()], numbers);
    match aggregate.function {
        Aggregation::Topk | Aggregation::Bottomk => {
            best(step, &groups().members(), input, &parameters, aggregate.function == Aggregation::Topk)
        }
        Aggregation::Any => {
            let members = groups().members();
            let chosen = members
                .iter()
                .filter_map(|members| members.iter().copied().find(|&row| input.row(row as usize).any()));
            step.take_rows(input, &chosen.collect::<Vec<_>>(), |_, _| {})
        }
        Aggregation::CountValues => {
            count_values(step, grouping, aggregate.label.as_deref().unwrap_or_default(), input)
        }
        Aggregation::Quantile | Aggregation::Median => {
            let groups = groups();
            if let Some(quantiles) = parameter {
                warn_of_bad_quantile(step.context, quantiles);
            }
            let mut result = step
                .context
                .matrix(input.labels.take(&groups.first_rows, |name| grouping.keeps(name)), step.grid)?;
            quantiles(step, &groups.members(), input, &parameters, &mut result).map(|()| result)
        }
        Aggregation::Sum
        | Aggregation::Avg
        | Aggregation::Min
        | Aggregation::Max
        | Aggregation::Count
        | Aggregation::Group
        | Aggregation::Stddev
        | Aggregation::Stdvar
        | Aggregation::Sum2
        | Aggregation::Geomean => {
            Err(Error::plan(None, format!("{} is folded series by series", aggregate.function)))
        }
    }
}

/// Runs `rank` on each group's members for each word of points. Results come by group, then word.
fn by_word<R: Send>(
    step: StepContext<'_>,
    members: &Members,
    rank: impl Fn(&[u32], Range<usize>) -> R + Sync,
) -> Result<Vec<R>> {
    let (points, rows) = (step.grid.points(), members.iter().map(<[u32]>::len).sum::<usize>());
    let (words, tiles) = (points.div_ceil(WORD), points.div_ceil(WORD) * members.iter().len());
    let chunk = step.context.workers.chunk_len(tiles, 4 * rows * points);
    let ranked = step.context.workers.map((0..tiles).step_by(chunk).collect(), |first| {
        let rank_tile = |tile: usize| {
            rank(members.of(tile / words), tile % words * WORD..points.min((tile % words + 1) * WORD))
        };
        Ok((first..tiles.min(first + chunk)).map(rank_tile).collect::<Vec<R>>())
    })?;
    Ok(ranked.into_iter().flatten().collect())
}

/// The values at one point, each with its position in `members`.
fn column<'a>(
    rows: &'a [windrow_kernels::Points<'a>],
    point: usize,
) -> impl Iterator<Item = (f64, u32)> + 'a {
    rows.iter().zip(0..).filter_map(move |(row, member)| Some((row.get(point)?, member)))
}

fn quantiles(
    step: StepContext<'_>,
    members: &Members,
    input: &Matrix,
    quantiles: &[f64],
    result: &mut Matrix,
) -> Result<()> {
    step.context.memory.reserve(result.len() * result.points(), size_of::<Option<f64>>())?;
    let tiles = by_word(step, members, |members, points| {
        let (rows, mut values): (Vec<_>, _) =
            (members.iter().map(|&row| input.row(row as usize)).collect(), Vec::new());
        let at_point = |point| {
            values.clear();
            values.extend(column(&rows, point).map(|(value, _)| value));
            let found = (!values.is_empty()).then(|| quantile(&mut values, quantiles[point], step.dialect));
            found.filter(|found| step.is_promql() || !found.is_nan())
        };
        points.map(at_point).collect::<Vec<_>>()
    })?;
    let mut values = tiles.into_iter().flatten();
    result.all_rows_mut().for_each(|mut out| out.fill_with(|_| values.next().flatten()));
    Ok(())
}

fn best(
    step: StepContext<'_>,
    members: &Members,
    input: &Matrix,
    counts: &[f64],
    largest: bool,
) -> Result<Matrix> {
    let is_invalid = |count: &&f64| count.is_nan() || count.abs() >= i64::MAX as f64;
    if let Some(invalid) = counts
        .iter()
        .find(is_invalid)
        .filter(|_| step.is_promql() && !counts.iter().all(|&count| count < 1.0))
    {
        return Err(Error::Value(format!(
            "the k of topk and bottomk must be a 64-bit integer, not {}",
            format_plain(*invalid)
        )));
    }
    let tiles = by_word(step, members, |members, points| {
        let rows: Vec<_> = members.iter().map(|&row| input.row(row as usize)).collect();
        let (mut chosen, mut candidates) = (vec![0_u64; members.len()], Vec::new());
        for point in points {
            candidates.clear();
            candidates.extend(column(&rows, point));
            keep_best(&mut candidates, counts[point] as usize, largest);
            candidates.iter().for_each(|&(_, member)| chosen[member as usize] |= 1 << (point % WORD));
        }
        chosen
    })?;
    let mut kept: Vec<(u32, Vec<u64>)> = Vec::new();
    for (members, words) in members.iter().zip(tiles.chunks(input.words())) {
        let first = kept.len();
        let masks = members
            .iter()
            .enumerate()
            .map(|(member, &row)| (row, words.iter().map(|chosen| chosen[member]).collect::<Vec<_>>()));
        kept.extend(masks.filter(|(_, mask)| mask.iter().any(|&word| word != 0)));
        if step.grid.points() == 1 {
            kept[first..].sort_by(|a, b| sort::by_value(input, a.0, b.0, largest));
        }
    }
    let rows: Vec<u32> = kept.iter().map(|&(row, _)| row).collect();
    step.take_rows(input, &rows, |nth, out| out.retain(kept[nth].1.iter().copied()))
}

fn count_values(step: StepContext<'_>, grouping: &Grouping, label: &str, input: &Matrix) -> Result<Matrix> {
    let is_key = |name: &str| grouping.keeps(name) && name != label;
    let shows_value = matches!(grouping, Grouping::By(_)) || grouping.keeps(label) || !step.is_promql();
    let groups = Groups::of(&input.labels, &input.labels.all_rows(), is_key);
    let (mut rows, mut counts) = (HashMap::new(), Vec::<(u32, f64, Vec<f64>)>::new());
    for (row, &group) in groups.group_of.iter().enumerate() {
        step.context.workers.check()?;
        for (point, value) in input.row(row).present() {
            let value = if value.is_nan() || !shows_value { f64::NAN } else { value };
            let output = *rows.entry((group, value.to_bits())).or_insert(counts.len());
            if output == counts.len() {
                step.context.memory.reserve(step.grid.points(), size_of::<f64>())?;
                counts.push((row as u32, value, vec![0.0; step.grid.points()]));
            }
            counts[output].2[point] += 1.0;
        }
    }
    let mut labels = input.labels.take(&counts.iter().map(|output| output.0).collect::<Vec<_>>(), is_key);
    if shows_value {
        labels.set(label, counts.iter().map(|output| format_plain(output.1)));
    }
    step.context.map_rows(labels, step.grid, |row, mut out| {
        out.fill_with(|point| Some(counts[row].2[point]).filter(|&count| count > 0.0));
        Ok(())
    })
}
