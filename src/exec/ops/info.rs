//! PromQL's `info`, which gives series the labels of the info series of their target.
//!
//! A *target* is a `job` and an `instance`. Its info series come and go, so the grid is cut into the
//! *states* of each target: the points at which the same info series are its newest.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use windrow_kernels::Mode;

use super::task::TaskContext;
use crate::error::{Error, Result};
use crate::labels::{Groups, LabelTable, Labels, METRIC_NAME, Matcher};
use crate::series::{Matrix, Presence, Span, WORD, points_in};

const TARGET_LABELS: [&str; 2] = ["job", "instance"];

type Target<'a> = [&'a str; 2];

/// The rows of the info series that are a target's newest, and the points at which they are.
type TargetStates = Vec<(Vec<u32>, Presence)>;

fn target_of(labels: Labels<'_>) -> Target<'_> {
    TARGET_LABELS.map(|name| labels.get(name))
}

/// `times` and `samples` are those of the info series, which `matchers` selected.
pub(super) fn info(
    task: TaskContext<'_>,
    matchers: &[Matcher],
    input: &Matrix,
    times: &Matrix,
    samples: &Matrix,
) -> Result<Matrix> {
    let (on_names, on_data): (Vec<&Matcher>, Vec<_>) =
        matchers.iter().partition(|matcher| matcher.label() == METRIC_NAME);
    let is_info =
        |row: usize| on_names.iter().all(|matcher| matcher.matches(input.labels.row(row).get(METRIC_NAME)));
    let wanted = WantedTargets::new(task, input, (0..input.len()).filter(|&row| !is_info(row)));
    for (row, series) in samples.mixed_rows().enumerate() {
        let is_wanted = wanted.mask(samples.labels.row(row));
        if series.span().words().any(|word| series.histogram_word(word) & is_wanted(word) != 0) {
            return Err(Error::Value(format!(
                "the info series {} holds a histogram",
                samples.labels.row(row)
            )));
        }
    }
    let states = states(task, times, &wanted, &Presence::of(input.mixed_rows()))?;

    let keeps_unpartnered = on_data.iter().all(|matcher| matcher.matches(""));
    let is_added = |name: &str| {
        name != METRIC_NAME && (on_data.is_empty() || on_data.iter().any(|matcher| matcher.label() == name))
    };
    let mut labels = LabelTable::default();
    // For each series of the result: the row of the input that it copies, and at which points.
    let mut source_rows = Vec::new();
    let mut copied: Vec<Presence> = Vec::new();
    for (row, series) in input.mixed_rows().enumerate() {
        task.context.workers.check()?;
        let own = input.labels.row(row);
        let own_states = match states.get(&target_of(own)) {
            Some(states) if !is_info(row) => states.as_slice(),
            _ => &[],
        };
        for (partners, points) in own_states {
            let points = Presence::from_fn(series.span().intersection(points.span()), |word| {
                series.word(word) & points.word(word)
            });
            if points.any() {
                task.context.memory.reserve(1, Matrix::bytes_of_span(points.span()) / WORD)?;
                let partners = partners.iter().map(|&row| times.labels.row(row as usize));
                labels.push(joined(own, partners, is_added)?);
                source_rows.push(row);
                copied.push(points);
            }
        }
        let partnered = Presence::union(own_states.iter().map(|(_, points)| points));
        let alone = Presence::from_fn(series.span(), |word| series.word(word) & !partnered.word(word));
        if alone.any() && (keeps_unpartnered || is_info(row)) {
            labels.push(own.iter());
            source_rows.push(row);
            copied.push(alone);
        }
    }
    let result = task.context.map_mixed_rows(
        labels,
        task.grid,
        |nth| copied[nth].span(),
        |nth, mut out| out.copy_where(input.mixed_row(source_rows[nth]), |word| copied[nth].word(word)),
    )?;
    task.resolve_equal_labels(result)
}

/// The labels of a series, and those of its `partners` that it lacks and that are `added`.
fn joined<'a>(
    own: Labels<'a>,
    partners: impl Iterator<Item = Labels<'a>>,
    is_added: impl Fn(&str) -> bool,
) -> Result<BTreeMap<&'a str, &'a str>> {
    let mut labels: BTreeMap<_, _> = own.iter().collect();
    for (name, value) in partners.flat_map(|partner| partner.iter()) {
        if is_added(name)
            && own.get(name).is_empty()
            && labels.insert(name, value).is_some_and(|other| other != value)
        {
            return Err(Error::Value(format!("the info series of {own} disagree on the label {name:?}")));
        }
    }
    Ok(labels)
}

/// Which info series are read at all: those whose `job` and `instance` some series of the query has.
struct WantedTargets<'a> {
    /// For both labels: where a series has each value, and where one has any.
    values: [HashMap<&'a str, Presence>; 2],
    any: [Presence; 2],
}

impl<'a> WantedTargets<'a> {
    fn new(task: TaskContext<'_>, input: &'a Matrix, rows: impl Iterator<Item = usize>) -> Self {
        let rows: Vec<u32> = rows.filter(|&row| input.mixed_row(row).any()).map(|row| row as u32).collect();
        let whole_grid = Presence::from_fn(input.whole_span(), |_| u64::MAX);
        let values = TARGET_LABELS.map(|label| {
            let mut values = HashMap::new();
            for members in Groups::of(&input.labels, &rows, |name| name == label).members().iter() {
                let members: Vec<u32> = members.iter().map(|&member| rows[member as usize]).collect();
                // A series counts in the whole query, which in the per-point mode is one point.
                let points = match task.context.query.mode {
                    Mode::PerPoint => Presence::of(input.mixed_rows_at(&members)),
                    _ => whole_grid.clone(),
                };
                values.insert(input.labels.row(members[0] as usize).get(label), points);
            }
            values.remove("");
            values
        });
        let any = values.each_ref().map(|values| Presence::union(values.values()));
        Self { values, any }
    }

    /// The points at which an info series is read, by the number of their word.
    fn mask(&self, labels: Labels<'_>) -> impl Fn(usize) -> u64 {
        let target = target_of(labels);
        let own = [0, 1].map(|nth| self.values[nth].get(target[nth]));
        move |word| {
            let any = self.any.each_ref().map(|any| any.word(word));
            let passes = |nth: usize| own[nth].map_or(0, |own| own.word(word)) | !any[nth];
            passes(0) & passes(1) & (any[0] | any[1])
        }
    }
}

/// The states of each target, at the points that are `needed`.
fn states<'a>(
    task: TaskContext<'_>,
    times: &'a Matrix,
    wanted: &WantedTargets<'_>,
    needed: &Presence,
) -> Result<HashMap<Target<'a>, TargetStates>> {
    let mut all = HashMap::new();
    let name = |row: u32| times.labels.row(row as usize).get(METRIC_NAME);
    let targets = Groups::of(&times.labels, &times.labels.all_rows(), |name| TARGET_LABELS.contains(&name));
    for rows in targets.members().iter() {
        task.context.workers.check()?;
        let labels = times.labels.row(rows[0] as usize);
        let is_wanted = wanted.mask(labels);
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| name(row));
        let by_name: Vec<&[u32]> = rows.chunk_by(|&a, &b| name(a) == name(b)).collect();

        let mut points_of = BTreeMap::<Vec<u32>, Vec<usize>>::new();
        let mut winners = Vec::new();
        let span = Span::around(times.rows_at(&rows).map(|row| row.span()));
        for point in span.words().flat_map(|word| points_in(word, is_wanted(word) & needed.word(word))) {
            winners.clear();
            for rivals in &by_name {
                winners.extend(newest(times, rivals, point)?);
            }
            match points_of.get_mut(&winners) {
                Some(points) => points.push(point),
                None => {
                    points_of.insert(winners.clone(), vec![point]);
                }
            }
        }
        points_of.remove(&[][..]);
        let states = points_of.into_iter().map(|(winners, points)| (winners, Presence::of_points(&points)));
        all.insert(target_of(labels), states.collect());
    }
    Ok(all)
}

/// The row among `rivals` whose sample is the newest at `point`.
fn newest(times: &Matrix, rivals: &[u32], point: usize) -> Result<Option<u32>> {
    let live = || rivals.iter().filter_map(|&row| Some((row, times.row(row as usize).get(point)?)));
    let Some((winner, time)) = live().max_by(|(_, a), (_, b)| a.total_cmp(b)) else { return Ok(None) };
    match live().find(|&(row, own)| row != winner && own == time) {
        Some((other, _)) => {
            let [one, other] = [other, winner].map(|row| times.labels.row(row as usize));
            Err(Error::Value(format!("the info series {one} and {other} are of one target, and equally new")))
        }
        None => Ok(Some(winner)),
    }
}
