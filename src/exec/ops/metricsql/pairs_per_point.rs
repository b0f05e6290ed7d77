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
use super::pair_labels::{MANY, MatchedSides, ONE, PairLabels, swap_if_group_right};
use crate::error::Result;
use crate::exec::ops::combiner::Combiner;
use crate::exec::ops::task::TaskContext;
use crate::labels::{LabelTable, METRIC_NAME};
use crate::plan::{Binary, NodeKind};
use crate::series::{Matrix, MixedRow, Presence};

/// The results so far.
struct PairList<'a> {
    task: TaskContext<'a>,
    labels: LabelTable,
    /// The left and the right row of each result. A side that is filled in has none.
    rows: Vec<[Option<u32>; 2]>,
    /// The points at which each result's rows are a pair.
    points: Vec<Presence>,
    bytes: usize,
}

/// A series that has some key, and the points at which it takes part in the operator.
struct PairCandidate {
    /// `None` if it is filled in.
    row: Option<u32>,
    points: Presence,
}

/// A series of the one side, with the labels and the points of its pair with a series of the many side.
struct Partner<'a> {
    labels: PairLabels<'a>,
    row: Option<u32>,
    points: Presence,
}

pub(super) fn combine(
    task: TaskContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    operands: [&Matrix; 2],
) -> Result<Matrix> {
    let kinds = [binary.left, binary.right].map(|node| task.context.plan.kinds[node]);
    let everywhere = Presence::of_range(0..task.grid.points());
    // Only comparisons see a series without a value.
    let taking_part = [0, 1].map(|side| match binary.operator.is_comparison() {
        true if kinds[side] == NodeKind::Scalar => vec![everywhere.clone()],
        true => operands[side].all_listed(),
        false => operands[side].rows().map(Presence::of_row).collect(),
    });
    let mut pairs =
        PairList { task, labels: LabelTable::default(), rows: Vec::new(), points: Vec::new(), bytes: 0 };
    let mut by_keys = everywhere;
    if !binary.matching.names_labels() {
        for side in 0..2 {
            let points = acts_as_scalar(operands[side], &taking_part[side]).and(&by_keys);
            pairs.add_with_scalar(binary, operands, side, &taking_part, &points)?;
            by_keys = by_keys.without(&points);
        }
    }
    if by_keys.any() && !kinds.contains(&NodeKind::Scalar) {
        pairs.add_by_keys(
            &MatchedSides::new(binary, operands),
            &swap_if_group_right(binary, taking_part),
            &by_keys,
        )?;
    }

    let PairList { labels, rows, points, .. } = pairs;
    let operands_of = |nth: usize| {
        [0, 1].map(|side| {
            rows[nth][side].map_or(MixedRow::default(), |row| operands[side].mixed_row(row as usize))
        })
    };
    let span = |nth: usize| {
        let [left, right] = operands_of(nth);
        combiner.span(left.span(), right.span()).intersection(points[nth].span())
    };
    let result = task.context.map_mixed_rows(labels, task.grid, span, |nth, out| {
        let [left, right] = operands_of(nth);
        combiner.apply_where(left, right, |word| points[nth].word(word), out)
    })?;
    Ok(task.list(result, || points))
}

impl PairList<'_> {
    fn add(&mut self, rows: [Option<u32>; 2], points: Presence) -> Result<()> {
        self.bytes += Matrix::bytes_of_span(points.span());
        self.rows.push(rows);
        self.points.push(points);
        self.task.context.memory.fits(1, self.bytes)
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
                    let rows = if side == 0 { [scalar, row] } else { [row, scalar] };
                    self.add(rows.map(Some), shared)?;
                }
            }
            let is_kept = |name: &str| name != METRIC_NAME || binary.keeps_name();
            self.labels.append(operands[1 - side].labels.take(&partners, is_kept));
        }
        Ok(())
    }

    /// At `points`, series are paired by their keys. `taking_part` is in the order of `sides`.
    fn add_by_keys(
        &mut self,
        sides: &MatchedSides<'_>,
        taking_part: &[Vec<Presence>; 2],
        points: &Presence,
    ) -> Result<()> {
        for key in 0..sides.keys.labels.len() {
            self.task.context.workers.check()?;
            let candidates_of = |side: usize| -> Vec<PairCandidate> {
                let candidate = |&row: &u32| PairCandidate {
                    row: Some(row),
                    points: taking_part[side][row as usize].and(points),
                };
                sides.keys.members[side].of(key).iter().map(candidate).collect()
            };
            let mut many = candidates_of(MANY);
            let mut one = candidates_of(ONE);
            let many_present = Presence::union(many.iter().map(|candidate| &candidate.points));
            let one_present = Presence::union(one.iter().map(|candidate| &candidate.points));
            let [fills_many, fills_one] = sides.have_fills();
            if fills_many {
                many.push(PairCandidate { row: None, points: one_present.without(&many_present) });
            }
            if fills_one {
                one.push(PairCandidate { row: None, points: many_present.without(&one_present) });
            }
            let first_pair = self.points.len();
            for candidate in &many {
                self.add_partners(sides, key, candidate, &one)?;
            }
            let is_one_to_one = sides.binary.matching.many.is_none();
            if is_one_to_one
                && many.len() > 1
                && let Some(row) = many[0].row
                && Presence::shared_by(self.points[first_pair..].iter()).any()
            {
                return Err(sides.duplicate_match(MANY, row));
            }
        }
        Ok(())
    }

    /// Pairs a series of the many side with each series of the `one` side, where both take part.
    fn add_partners(
        &mut self,
        sides: &MatchedSides<'_>,
        key: usize,
        own: &PairCandidate,
        one: &[PairCandidate],
    ) -> Result<()> {
        let mut partners = Vec::new();
        for other in one {
            let points = own.points.and(&other.points);
            if points.any() {
                partners.push(Partner {
                    labels: sides.labels(key, [own.row, other.row]),
                    row: other.row,
                    points,
                });
            }
        }
        partners.sort_by(|a, b| a.labels.cmp(&b.labels));
        for same_labels in partners.chunk_by(|a, b| a.labels == b.labels) {
            if same_labels.len() > 1
                && let Some(row) = same_labels[0].row
                && Presence::shared_by(same_labels.iter().map(|partner| &partner.points)).any()
            {
                return Err(sides.duplicate_match(ONE, row));
            }
        }
        for Partner { labels, row, points } in partners {
            self.labels.push(labels.iter().map(|(name, value)| (&**name, *value)));
            self.add(swap_if_group_right(sides.binary, [own.row, row]), points)?;
        }
        Ok(())
    }
}
