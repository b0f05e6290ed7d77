//! Arithmetic and comparisons in the per-point mode, where each point pairs the series that it lists.
//!
//! Every rule of an instant query becomes an operation on sets of points, so labels are still looked at only
//! once.
//!
//! ```text
//! left    {pod="a"}            ████████████
//! right   {pod="a", node="1"}  █████
//! right   {pod="a", node="2"}       ███████      Two pairs. An overlap on the right would fail.
//! ```

use super::lists::acts_as_scalar;
use super::pair_labels::{Sides, swapped};
use crate::error::Result;
use crate::exec::ops::combiner::Combiner;
use crate::exec::ops::task::TaskContext;
use crate::labels::{LabelTable, METRIC_NAME};
use crate::plan::{Binary, Kind};
use crate::series::{Matrix, MixedRow, Presence};

/// The results so far.
struct Pairs<'a> {
    step: TaskContext<'a>,
    labels: LabelTable,
    /// The left and the right row of each, unless that is filled in.
    rows: Vec<[Option<u32>; 2]>,
    /// The points at which those two are a pair.
    points: Vec<Presence>,
    bytes: usize,
}

pub(super) fn combine(
    step: TaskContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    operands: [&Matrix; 2],
) -> Result<Matrix> {
    let kinds = [binary.left, binary.right].map(|node| step.context.plan.kinds[node]);
    let everywhere = Presence::of_range(0..step.grid.points());
    // Only comparisons see a series without a value.
    let taking_part = [0, 1].map(|side| match binary.operator.is_comparison() {
        true if kinds[side] == Kind::Scalar => vec![everywhere.clone()],
        true => operands[side].all_listed(),
        false => operands[side].rows().map(Presence::of_row).collect(),
    });
    let mut pairs =
        Pairs { step, labels: LabelTable::default(), rows: Vec::new(), points: Vec::new(), bytes: 0 };
    let mut by_keys = everywhere;
    for side in (0..2).filter(|_| !binary.matching.names_labels()) {
        let points = acts_as_scalar(operands[side], &taking_part[side]).and(&by_keys);
        pairs.add_with_scalar(binary, operands, side, &taking_part, &points)?;
        by_keys = by_keys.without(&points);
    }
    if by_keys.any() && !kinds.contains(&Kind::Scalar) {
        pairs.add_by_keys(&Sides::new(binary, operands), &swapped(binary, taking_part), &by_keys)?;
    }

    let Pairs { labels, rows, points, .. } = pairs;
    let operands_of = |nth: usize| {
        [0, 1].map(|side| {
            rows[nth][side].map_or(MixedRow::default(), |row| operands[side].mixed_row(row as usize))
        })
    };
    let span = |nth: usize| {
        let [left, right] = operands_of(nth);
        combiner.span(left.span(), right.span()).intersection(points[nth].span())
    };
    let result = step.context.map_mixed_rows(labels, step.grid, span, |nth, out| {
        let [left, right] = operands_of(nth);
        combiner.apply_where(left, right, |word| points[nth].word(word), out)
    })?;
    Ok(step.list(result, || points))
}

impl Pairs<'_> {
    fn add(&mut self, rows: [Option<u32>; 2], points: Presence) -> Result<()> {
        self.bytes += Matrix::bytes_of_span(points.span());
        self.rows.push(rows);
        self.points.push(points);
        self.step.context.memory.fits(1, self.bytes)
    }

    /// At `points`, one `side` is a lone series without labels, which is the partner of all on the other.
    fn add_with_scalar(
        &mut self,
        binary: &Binary,
        operands: [&Matrix; 2],
        side: usize,
        taking_part: &[Vec<Presence>; 2],
        points: &Presence,
    ) -> Result<()> {
        let scalars = (0..).zip(&taking_part[side]).map(|(row, own)| (row, own.and(points)));
        for (scalar, own) in scalars.filter(|(_, own)| own.any()) {
            let mut partners = Vec::new();
            for (row, other) in (0..).zip(&taking_part[1 - side]) {
                let shared = other.and(&own);
                if shared.any() {
                    partners.push(row);
                    self.add(if side == 0 { [scalar, row] } else { [row, scalar] }.map(Some), shared)?;
                }
            }
            self.labels.append(
                operands[1 - side].labels.take(&partners, |name| name != METRIC_NAME || binary.keeps_name()),
            );
        }
        Ok(())
    }

    /// At `points`, series are paired by their keys. `taking_part` is in the order of `sides`.
    fn add_by_keys(
        &mut self,
        sides: &Sides<'_>,
        taking_part: &[Vec<Presence>; 2],
        points: &Presence,
    ) -> Result<()> {
        for key in 0..sides.keys.labels.len() {
            self.step.context.workers.check()?;
            let mut members = [0, 1].map(|side| {
                let rows = sides.keys.members[side].of(key).iter();
                rows.map(|&row| (Some(row), taking_part[side][row as usize].and(points))).collect::<Vec<_>>()
            });
            let present =
                members.each_ref().map(|members| Presence::union(members.iter().map(|member| &member.1)));
            for side in (0..2).filter(|&side| sides.have_fills()[side]) {
                members[side].push((None, present[1 - side].without(&present[side])));
            }
            let [many, one] = members;
            let first_pair = self.points.len();
            for (row, own) in &many {
                let shared = one
                    .iter()
                    .map(|(partner, other)| (*partner, own.and(other)))
                    .filter(|(_, shared)| shared.any());
                let mut partners: Vec<_> = shared
                    .map(|(partner, shared)| (sides.labels(key, [*row, partner]), partner, shared))
                    .collect();
                partners.sort_by(|a, b| a.0.cmp(&b.0));
                for same in partners.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
                    if let Some(partner) =
                        same[0].1.filter(|_| Presence::shared_by(same.iter().map(|pair| &pair.2)).any())
                    {
                        return Err(sides.crowded(1, partner));
                    }
                }
                for (labels, partner, shared) in partners {
                    self.labels.push(labels.iter().map(|(name, value)| (&**name, *value)));
                    self.add(swapped(sides.binary, [*row, partner]), shared)?;
                }
            }
            let is_one_to_one = sides.binary.matching.many.is_none();
            if let [(Some(row), _), _, ..] = many[..]
                && is_one_to_one
                && Presence::shared_by(self.points[first_pair..].iter()).any()
            {
                return Err(sides.crowded(0, row));
            }
        }
        Ok(())
    }
}
