//! PromQL's matching of two vectors. It is decided point by point, 64 points to a word.

use super::combiner::Combiner;
use super::matching::{Keys, ResultLabels, mismatch, overlap};
use super::step::StepContext;
use crate::error::Result;
use crate::labels::{Groups, LabelTable, Members};
use crate::plan::{Binary, Side};
use crate::series::{Matrix, Presence, Row, Span};

/// A row of the *many* side and one of the *one* side. A missing row is filled in.
struct Pair {
    rows: [Option<u32>; 2],
    key: u32,
    /// The points at which they are matched.
    matched: Presence,
}

pub(super) fn combine(
    step: StepContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    [left, right]: [&Matrix; 2],
) -> Result<Matrix> {
    let matching = &binary.matching;
    let is_swapped = matching.many == Some(Side::Right);
    let sides = if is_swapped { [right, left] } else { [left, right] };
    let fills = [matching.fill_left, matching.fill_right].map(|fill| fill.map(|fill| fill.0));
    let keys = Keys::new(sides, |name| matching.is_key(name));
    refuse_repeated_partners(sides, &keys, fills != [None; 2])?;
    let pairs = pairs(step, sides, &keys, fills)?;
    let labels = labels(ResultLabels { dialect: step.dialect, binary }, sides, &keys, &pairs);
    refuse_repeated_matches(&pairs, &labels, matching.many.is_some(), &keys)?;

    let mut filling = combiner;
    filling.kernel.fill = if is_swapped { [fills[1], fills[0]] } else { fills };
    let result = step.context.map_rows(
        labels,
        step.grid,
        |nth| pairs[nth].matched.span(),
        |nth, mut out| {
            let Pair { rows, matched, .. } = &pairs[nth];
            let [many, one] =
                [0, 1].map(|side| rows[side].map_or(Row::default(), |row| sides[side].row(row as usize)));
            let (left, right) = if is_swapped { (one, many) } else { (many, one) };
            if rows.contains(&None) { filling } else { combiner }.apply(
                left,
                right,
                out.within(matched.span()),
            )?;
            out.retain(|word| matched.word(word));
            Ok(())
        },
    )?;
    step.settle_labels(result)
}

/// The one side may have only one series per key, at each point where there is something to match.
fn refuse_repeated_partners([many, one]: [&Matrix; 2], keys: &Keys, is_filled: bool) -> Result<()> {
    let present = Presence::of(many.rows());
    for (key, rows) in keys.members[1].iter().enumerate() {
        let partners = one.rows_at(rows).map(|row| (row.span(), move |word| row.word(word)));
        if overlap(partners, |word| if is_filled { u64::MAX } else { present.word(word) }) {
            return Err(mismatch(
                "the side that must have one series per match has several",
                keys.labels.table().row(key),
            ));
        }
    }
    Ok(())
}

fn pairs(
    step: StepContext<'_>,
    sides: [&Matrix; 2],
    keys: &Keys,
    fills: [Option<f64>; 2],
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let mut bytes = 0;
    let mut add = |rows: [Option<u32>; 2], key: u32, span: Span, word: &dyn Fn(usize) -> u64| {
        let matched = Presence::from_fn(span, word);
        if matched.any() {
            bytes += Matrix::bytes_of_span(span);
            step.context.memory.fits(1, bytes)?;
            pairs.push(Pair { rows, key, matched });
        }
        step.context.workers.check()
    };
    for ((row, many), &key) in (0..).zip(sides[0].rows()).zip(&keys.of[0]) {
        for &partner in keys.partners(row as usize) {
            let one = sides[1].row(partner as usize);
            let span = many.span().intersection(one.span());
            add([Some(row), Some(partner)], key, span, &|word| many.word(word) & one.word(word))?;
        }
    }
    for (missing, present) in [(1, 0), (0, 1)].into_iter().filter(|&(missing, _)| fills[missing].is_some()) {
        for (key, rows) in (0..).zip(keys.members[present].iter()) {
            let partnered = Presence::of(sides[missing].rows_at(keys.members[missing].of(key as usize)));
            for (&row, alone) in rows.iter().zip(sides[present].rows_at(rows)) {
                let rows = [0, 1].map(|side| (side == present).then_some(row));
                add(rows, key, alone.span(), &|word| alone.word(word) & !partnered.word(word))?;
            }
        }
    }
    Ok(pairs)
}

/// The labels of each pair's result. A missing row has the labels of its key.
fn labels(result: ResultLabels<'_>, sides: [&Matrix; 2], keys: &Keys, pairs: &[Pair]) -> LabelTable {
    let [many, one] = [0, 1].map(|side| {
        let mut table = sides[side].labels.clone();
        let first_key = table.len() as u32;
        if pairs.iter().any(|pair| pair.rows[side].is_none()) {
            table.append(keys.labels.table().clone());
        }
        let rows: Vec<u32> =
            pairs.iter().map(|pair| pair.rows[side].unwrap_or(first_key + pair.key)).collect();
        (table, rows)
    });
    result.of_pairs([&many.0, &one.0], [&many.1, &one.1])
}

/// At one point, a key may match once; or, with a group modifier, once per set of result labels.
fn refuse_repeated_matches(pairs: &[Pair], labels: &LabelTable, is_grouped: bool, keys: &Keys) -> Result<()> {
    let (rivals, reason) = if is_grouped {
        (Groups::of(labels, &labels.all_rows(), |_| true).members(), "several matches give the same labels")
    } else {
        let key_of: Vec<u32> = pairs.iter().map(|pair| pair.key).collect();
        (
            Members::new(&key_of, keys.labels.len()),
            "several series match one; that needs group_left or group_right",
        )
    };
    for rivals in rivals.iter() {
        let matched = rivals.iter().map(|&nth| &pairs[nth as usize].matched);
        if overlap(matched.map(|points| (points.span(), |word| points.word(word))), |_| u64::MAX) {
            return Err(mismatch(reason, labels.row(rivals[0] as usize)));
        }
    }
    Ok(())
}
