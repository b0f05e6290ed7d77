//! `limitk` and `limit_ratio`, which choose series without looking at their values.

use twox_hash::XxHash64;

use crate::error::{Error, Result};
use crate::exec::ops::parameters::{expect_counts, numbers};
use crate::exec::ops::task::TaskContext;
use crate::exec::warning::WarningKind;
use crate::labels::{Grouping, Groups, Labels};
use crate::series::{Matrix, Presence, WORD, points_in};

/// At each point, the first k series of each group. They are taken in the order of their labels, so that
/// the choice does not depend on where they are stored; or as they are, if the input `is_sorted`.
pub(in crate::exec::ops) fn limitk(
    task: TaskContext<'_>,
    grouping: &Grouping,
    input: &Matrix,
    k: &Matrix,
    is_sorted: bool,
) -> Result<Matrix> {
    let counts = numbers(k);
    expect_counts("limitk", &counts)?;
    let mut rows = input.labels.all_rows();
    if !is_sorted {
        input.labels.sort_rows(&mut rows);
    }
    let mut taken = vec![0.0; counts.len()];
    let mut chosen = Vec::new();
    for members in Groups::of(&input.labels, &rows, |name| grouping.keeps(name)).members().iter() {
        task.context.workers.check()?;
        let first_of_group = chosen.len();
        for number in members.iter().map(|&member| rows[member as usize]) {
            let row = input.mixed_row(number as usize);
            let kept = Presence::from_fn(row.span(), |word| {
                points_in(word, row.word(word)).fold(0, |kept, point| {
                    let has_room = taken[point] + 1.0 <= counts[point];
                    taken[point] += f64::from(has_room);
                    kept | u64::from(has_room) << (point % WORD)
                })
            });
            if kept.any() {
                chosen.push((number, kept));
            }
        }
        for (_, kept) in &chosen[first_of_group..] {
            taken[kept.span().points()].fill(0.0);
        }
    }
    take(task, input, chosen)
}

/// The series whose labels hash to a share of all hashes: the lowest, or for a negative ratio the highest.
pub(in crate::exec::ops) fn limit_ratio(
    task: TaskContext<'_>,
    input: &Matrix,
    ratio: &Matrix,
) -> Result<Matrix> {
    let ratios = numbers(ratio);
    if ratios.iter().any(|ratio| ratio.is_nan()) {
        return Err(Error::Value("the ratio of limit_ratio must not be NaN".to_owned()));
    }
    if let Some(ratio) = ratios.iter().find(|ratio| ratio.abs() > 1.0) {
        let message = format!("the ratio of limit_ratio should be between -1 and 1, but one is {ratio}");
        task.context.report.warn(WarningKind::RatioOutOfRange, message);
    }
    let mut chosen = Vec::new();
    let mut bytes = Vec::new();
    for (number, row) in (0..).zip(input.mixed_rows()) {
        let offset = hash(input.labels.row(number as usize), &mut bytes) as f64 / u64::MAX as f64;
        let passes = |ratio: f64| if ratio >= 0.0 { offset < ratio } else { offset >= 1.0 + ratio };
        let kept = Presence::from_fn(row.span(), |word| {
            let points = points_in(word, row.word(word));
            points.fold(0, |kept, point| {
                kept | u64::from(passes(ratios[point].clamp(-1.0, 1.0))) << (point % WORD)
            })
        });
        if kept.any() {
            chosen.push((number, kept));
        }
    }
    take(task, input, chosen)
}

fn take(task: TaskContext<'_>, input: &Matrix, chosen: Vec<(u32, Presence)>) -> Result<Matrix> {
    let (rows, kept): (Vec<u32>, Vec<Presence>) = chosen.into_iter().unzip();
    task.take_rows(input, &rows, |nth, word| kept[nth].word(word))
}

/// Prometheus's hash, so that both choose the same series. It hashes each name and value after its length.
pub(in crate::exec::ops) fn hash(labels: Labels<'_>, bytes: &mut Vec<u8>) -> u64 {
    bytes.clear();
    for text in labels.iter().flat_map(|(name, value)| [name, value]) {
        match u8::try_from(text.len()) {
            Ok(short) if short < u8::MAX => bytes.push(short),
            _ => {
                bytes.push(u8::MAX);
                bytes.extend_from_slice(&text.len().to_le_bytes()[..3]);
            }
        }
        bytes.extend_from_slice(text.as_bytes());
    }
    XxHash64::oneshot(0, bytes)
}
