//! Reading a source as batches of whole series.

use std::ops::RangeInclusive;

use super::batch::Batch;
use super::in_ticks;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::labels::LabelTable;
use crate::series::{SampleCopy, ScanRequest, SeriesSet};

/// Gives `read` every selected series once, whole, and says if a batch is the only one.
pub(super) fn scan(
    context: &Context<'_>,
    scan: usize,
    times_ms: RangeInclusive<i64>,
    read: &mut dyn FnMut(&Batch<'_>, bool) -> Result<()>,
) -> Result<()> {
    let request = ScanRequest { node: scan, matchers: context.plan.matchers(scan), times_ms };
    let mut batches = context.source.scan(&request)?;
    context.record(|statistics| statistics.scans += 1);
    let mut read_series = |set: &SeriesSet, series: std::ops::Range<usize>, is_only: bool| {
        let times = in_ticks(&request.times_ms, set.unit());
        let batch = Batch::of_set(set, set.select(series, request.matchers, &times), times);
        context.record(|statistics| {
            statistics.series += batch.rows.len();
            statistics.samples += batch.sample_count;
        });
        if batch.rows.is_empty() { Ok(()) } else { read(&batch, is_only) }
    };

    let (mut held, mut unit): (Option<Held>, _) = (None, None);
    while let Some(set) = batches.next().transpose()? {
        context.check()?;
        let (is_first, is_last) = (unit.is_none(), batches.size_hint().1 == Some(0));
        if set.is_empty() {
            continue;
        }
        if *unit.get_or_insert(set.unit()) != set.unit() {
            return Err(Error::input("source", "its batches have different time units"));
        }
        let mut whole = 0..set.len();
        if let Some(held) =
            held.as_mut().filter(|held| held.labels.row(0).iter().eq(set.label_table().row(0).iter()))
        {
            held.extend(context, &set, 0)?;
            whole.start = 1;
        }
        if whole.is_empty() {
            continue;
        }
        if let Some(held) = held.take() {
            read_series(&held.into_set(set.unit())?, 0..1, false)?;
        }
        whole.end -= usize::from(!is_last);
        read_series(&set, whole.clone(), is_first && is_last)?;
        if !is_last {
            let labels = set.label_table().take(&[whole.end as u32], |_| true);
            let is_wanted =
                request.matchers.iter().all(|matcher| matcher.matches(labels.row(0).get(matcher.label())));
            held = is_wanted.then(|| Held { labels, samples: SampleCopy::default() });
            held.iter_mut().try_for_each(|held| held.extend(context, &set, whole.end))?;
        }
    }
    held.zip(unit).map_or(Ok(()), |(held, unit)| read_series(&held.into_set(unit)?, 0..1, false))
}

/// A batch's last series, which the next batch may continue.
struct Held {
    labels: LabelTable,
    samples: SampleCopy,
}

impl Held {
    fn extend(&mut self, context: &Context<'_>, set: &SeriesSet, series: usize) -> Result<()> {
        set.runs(series).for_each(|run| self.samples.extend(&run));
        context.fits(self.samples.values.len(), size_of::<(i64, f64)>())
    }

    fn into_set(self, unit: windrow_kernels::TimeUnit) -> Result<SeriesSet> {
        let mut builder = SeriesSet::builder(unit);
        let (series, len) = (builder.sorted_series(self.labels.row(0).iter()), self.samples.values.len());
        let columns = builder.columns(self.samples.timestamps, self.samples.values)?;
        builder.share(series, columns, 0..len)?;
        builder.build()
    }
}
