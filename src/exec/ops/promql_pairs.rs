//! PromQL's matching of two vectors. It is decided point by point, 64 points to a word.

use windrow_kernels::histogram::{Notes, Value, why_dropped};

use super::combiner::Combiner;
use super::matching::{Keys, ResultLabels, mismatch, overlap};
use super::task::TaskContext;
use crate::error::Result;
use crate::labels::{Groups, LabelTable, Members};
use crate::plan::{Binary, Float, Side};
use crate::series::{Matrix, MixedRow, Presence, Span, WORD, points_in};

/// The positions of the two sides in the arrays here.
const MANY: usize = 0;
const ONE: usize = 1;

/// A row of the *many* side and a row of the *one* side. A missing row is filled in.
struct Pair {
    rows: [Option<u32>; 2],
    key: u32,
    /// The points at which they are matched.
    matched: Presence,
}

pub(super) fn combine(
    task: TaskContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    [left, right]: [&Matrix; 2],
) -> Result<Matrix> {
    let matching = &binary.matching;
    let is_swapped = matching.many == Some(Side::Right);
    let sides = if is_swapped { [right, left] } else { [left, right] };
    let fills = [matching.fill_left, matching.fill_right].map(|fill| fill.map(|Float(value)| value));
    let keys = Keys::new(sides, |name| matching.is_key(name));
    refuse_repeated_partners(sides, &keys, fills != [None; 2])?;
    let pairs = pairs(task, binary, sides, &keys, fills)?;
    let labels = labels(ResultLabels { dialect: task.dialect, binary }, sides, &keys, &pairs);
    refuse_repeated_matches(&pairs, &labels, matching.many.is_some(), &keys)?;

    let mut filling = combiner;
    filling.kernel.fill = if is_swapped { [fills[1], fills[0]] } else { fills };
    let result = task.context.map_mixed_rows(
        labels,
        task.grid,
        |nth| pairs[nth].matched.span(),
        |nth, out| {
            let Pair { rows, matched, .. } = &pairs[nth];
            let [many, one] = [MANY, ONE].map(|side| {
                rows[side].map_or(MixedRow::default(), |row| sides[side].mixed_row(row as usize))
            });
            let (left, right) = if is_swapped { (one, many) } else { (many, one) };
            let combiner = if rows.contains(&None) { filling } else { combiner };
            combiner.apply_where(left, right, |word| matched.word(word), out)
        },
    )?;
    task.resolve_equal_labels(result)
}

/// The one side may have only one series per key, at each point where there is something to match.
fn refuse_repeated_partners([many, one]: [&Matrix; 2], keys: &Keys, is_filled: bool) -> Result<()> {
    let present = Presence::of(many.mixed_rows());
    for (key, rows) in keys.members[ONE].iter().enumerate() {
        let partners = one.mixed_rows_at(rows).map(|row| (row.span(), move |word| row.word(word)));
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
    task: TaskContext<'_>,
    binary: &Binary,
    sides: [&Matrix; 2],
    keys: &Keys,
    fills: [Option<f64>; 2],
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let mut bytes = 0;
    let mut add =
        |pairs: &mut Vec<Pair>, rows: [Option<u32>; 2], key: u32, span: Span, word: &dyn Fn(usize) -> u64| {
            let operands = [MANY, ONE].map(|side| rows[side].map(|row| sides[side].mixed_row(row as usize)));
            let matched = without_dropped(task, binary, operands, Presence::from_fn(span, word));
            if matched.any() {
                bytes += Matrix::bytes_of_span(span);
                task.context.memory.fits(1, bytes)?;
                pairs.push(Pair { rows, key, matched });
            }
            task.context.workers.check()
        };
    for ((row, many), &key) in (0..).zip(sides[MANY].mixed_rows()).zip(&keys.of[MANY]) {
        for &partner in keys.partners(row as usize) {
            let one = sides[ONE].mixed_row(partner as usize);
            let span = many.span().intersection(one.span());
            add(&mut pairs, [Some(row), Some(partner)], key, span, &|word| many.word(word) & one.word(word))?;
        }
    }
    for (missing, present) in [(ONE, MANY), (MANY, ONE)] {
        if fills[missing].is_none() {
            continue;
        }
        let pairs_by_key =
            Members::new(&pairs.iter().map(|pair| pair.key).collect::<Vec<_>>(), keys.labels.len());
        for (key, rows) in (0..).zip(keys.members[present].iter()) {
            // A series of the one side is alone where it has not been matched. A series of the many side is
            // alone where the one side has no point.
            let partnered = if present == ONE {
                Presence::union(pairs_by_key.of(key as usize).iter().map(|&nth| &pairs[nth as usize].matched))
            } else {
                Presence::of(sides[missing].mixed_rows_at(keys.members[missing].of(key as usize)))
            };
            for (&row, alone) in rows.iter().zip(sides[present].mixed_rows_at(rows)) {
                let rows = [MANY, ONE].map(|side| (side == present).then_some(row));
                add(&mut pairs, rows, key, alone.span(), &|word| alone.word(word) & !partnered.word(word))?;
            }
        }
    }
    Ok(pairs)
}

/// The `points` at which the operator takes the types of its `operands`, the many side's first. The
/// others count as not matched. An operand that is filled in is a float.
fn without_dropped(
    task: TaskContext<'_>,
    binary: &Binary,
    operands: [Option<MixedRow<'_>>; 2],
    points: Presence,
) -> Presence {
    let [many, one] = operands.map(Option::unwrap_or_default);
    if !many.has_histograms() && !one.has_histograms() && !binary.operator.is_trim() {
        return points;
    }
    let (left, right) = if binary.matching.many == Some(Side::Right) { (one, many) } else { (many, one) };
    let mut notes = Notes::default();
    let kept = Presence::from_fn(points.span(), |word| {
        points_in(word, points.word(word)).fold(0, |kept, point| {
            let [left, right] = [left, right].map(|row| row.get(point).unwrap_or(Value::Float(0.0)));
            let Some(note) = why_dropped(binary.operator, left, right) else {
                return kept | 1 << (point % WORD);
            };
            notes.add(note);
            kept
        })
    });
    task.context.report.note(notes);
    kept
}

/// The labels of each pair's result. A missing row has the labels of its key.
fn labels(result: ResultLabels<'_>, sides: [&Matrix; 2], keys: &Keys, pairs: &[Pair]) -> LabelTable {
    let [(many_table, many_rows), (one_table, one_rows)] = [MANY, ONE].map(|side| {
        let mut table = sides[side].labels.clone();
        let first_key = table.len() as u32;
        if pairs.iter().any(|pair| pair.rows[side].is_none()) {
            table.append(keys.labels.table().clone());
        }
        let rows: Vec<u32> =
            pairs.iter().map(|pair| pair.rows[side].unwrap_or(first_key + pair.key)).collect();
        (table, rows)
    });
    result.of_pairs([&many_table, &one_table], [&many_rows, &one_rows])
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
