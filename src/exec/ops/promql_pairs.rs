//! PromQL's matching of two vectors. It is decided point by point, 64 points to a word.

use windrow_kernels::PointsBuffer;

use super::combiner::Combiner;
use super::matching::{Keys, result_labels};
use super::step::StepContext;
use crate::error::{Error, Result};
use crate::labels::{Groups, LabelTable, Labels};
use crate::plan::{Binary, Side};
use crate::series::Matrix;

/// A row of the *many* side and one of the *one* side. A missing row is filled in.
struct Pair {
    rows: [Option<u32>; 2],
    key: u32,
    /// The points at which they are matched.
    matched: Vec<u64>,
}

pub(super) fn combine(
    step: StepContext<'_>,
    binary: &Binary,
    mut combiner: Combiner,
    [left, right]: [&Matrix; 2],
) -> Result<Matrix> {
    let matching = &binary.matching;
    let is_swapped = matching.many == Some(Side::Right);
    let sides = if is_swapped { [right, left] } else { [left, right] };
    let fills = [matching.fill_left, matching.fill_right].map(|fill| fill.map(|fill| fill.0));
    let keys = Keys::new(sides, |name| matching.is_key(name));
    let key_labels = |key: u32| keys.labels.table().row(key as usize);

    let checked = if fills == [None; 2] {
        sides[0].presence(sides[0].labels.all_rows())
    } else {
        vec![u64::MAX; left.words()]
    };
    for (key, rows) in (0..).zip(keys.members[1].iter()) {
        if overlap(rows.iter().map(|&row| sides[1].row(row as usize).validity()), &checked) {
            return Err(mismatch(
                "the side that must have one series per match has several",
                key_labels(key),
            ));
        }
    }
    let pairs = pairs(step, sides, &keys, fills)?;
    let mut labels = LabelTable::default();
    for pair in &pairs {
        let [many, one] = [0, 1].map(|side| {
            pair.rows[side].map_or(key_labels(pair.key), |row| sides[side].labels.row(row as usize))
        });
        labels.push(result_labels(step.dialect, binary, many, one));
    }
    refuse_repeated_matches(&pairs, &labels, matching.many.is_some(), &keys)?;

    let nothing = PointsBuffer::new(step.grid.points());
    let both_present = combiner;
    combiner.kernel.fill = if is_swapped { [fills[1], fills[0]] } else { fills };
    let result = step.context.map_rows(labels, step.grid, |nth, mut out| {
        let Pair { rows, matched, .. } = &pairs[nth];
        let [many, one] =
            [0, 1].map(|side| rows[side].map_or(nothing.as_points(), |row| sides[side].row(row as usize)));
        let (left, right) = if is_swapped { (one, many) } else { (many, one) };
        if rows.contains(&None) { combiner } else { both_present }.apply(left, right, out.reborrow())?;
        out.retain(matched.iter().copied());
        Ok(())
    })?;
    step.settle_labels(result)
}

fn pairs(
    step: StepContext<'_>,
    sides: [&Matrix; 2],
    keys: &Keys,
    fills: [Option<f64>; 2],
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let mut add = |rows: [Option<u32>; 2], key: u32, a: &[u64], b: &[u64], flip: u64| {
        let matched: Vec<u64> = a.iter().zip(b).map(|(a, b)| a & (b ^ flip)).collect();
        if matched.iter().any(|&word| word != 0) {
            step.context.memory.fits(pairs.len() + 1, Matrix::bytes_per_row(step.grid))?;
            pairs.push(Pair { rows, key, matched });
        }
        step.context.workers.check()
    };
    let validity = |side: usize, row: u32| sides[side].row(row as usize).validity();
    for (row, &key) in (0..).zip(&keys.of[0]) {
        for &partner in keys.partners(row as usize) {
            add([Some(row), Some(partner)], key, validity(0, row), validity(1, partner), 0)?;
        }
    }
    for (missing, present) in [(1, 0), (0, 1)].into_iter().filter(|&(missing, _)| fills[missing].is_some()) {
        for (key, rows) in (0..).zip(keys.members[present].iter()) {
            let partnered = sides[missing].presence(keys.members[missing].of(key as usize).iter().copied());
            for &row in rows {
                add(
                    [0, 1].map(|side| (side == present).then_some(row)),
                    key,
                    validity(present, row),
                    &partnered,
                    u64::MAX,
                )?;
            }
        }
    }
    Ok(pairs)
}

/// At one point, a key may match once; or, with a group modifier, once per set of result labels.
fn refuse_repeated_matches(pairs: &[Pair], labels: &LabelTable, is_grouped: bool, keys: &Keys) -> Result<()> {
    let (rivals, reason) = if is_grouped {
        (Groups::of(labels, &labels.all_rows(), |_| true).members(), "several matches give the same labels")
    } else {
        let key_of: Vec<u32> = pairs.iter().map(|pair| pair.key).collect();
        (
            crate::labels::Members::new(&key_of, keys.labels.len()),
            "several series match one; that needs group_left or group_right",
        )
    };
    let everywhere = vec![u64::MAX; pairs.first().map_or(0, |pair| pair.matched.len())];
    let repeated = rivals
        .iter()
        .find(|rivals| overlap(rivals.iter().map(|&nth| &pairs[nth as usize].matched[..]), &everywhere));
    repeated.map_or(Ok(()), |rivals| Err(mismatch(reason, labels.row(rivals[0] as usize))))
}

/// Whether two of `masks` share a point that is `checked`.
fn overlap<'a>(masks: impl ExactSizeIterator<Item = &'a [u64]>, checked: &[u64]) -> bool {
    if masks.len() < 2 {
        return false;
    }
    let mut seen = vec![0; checked.len()];
    masks.into_iter().any(|mask| {
        let mut words = seen.iter_mut().zip(mask).zip(checked);
        words.any(|((seen, word), checked)| std::mem::replace(seen, *seen | word) & word & checked != 0)
    })
}

pub(super) fn mismatch(reason: &'static str, labels: Labels<'_>) -> Error {
    Error::Matching { reason, labels: labels.to_string() }
}
