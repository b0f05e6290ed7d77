//! Leaving out, and counting, the samples that a format or the database that imports it cannot take.

use std::ops::AddAssign;

use windrow_kernels::histogram::Value;

use super::format::Format;
use crate::error::Result;
use crate::series::SeriesSet;

/// What an output keeps beside ordinary floats.
#[derive(Clone, Copy)]
pub(crate) struct KeptKinds {
    markers: bool,
    nans: bool,
    histograms: bool,
    starts: bool,
}

/// How many of each were not kept. A sample whose start time is left out stays.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LeftOut {
    pub(crate) markers: usize,
    pub(crate) nans: usize,
    pub(crate) histograms: usize,
    pub(crate) starts: usize,
}

impl AddAssign for LeftOut {
    fn add_assign(&mut self, more: Self) {
        self.markers += more.markers;
        self.nans += more.nans;
        self.histograms += more.histograms;
        self.starts += more.starts;
    }
}

impl KeptKinds {
    const ALL: Self = Self { markers: true, nans: true, histograms: true, starts: true };

    pub(crate) fn by_format(format: Format, is_lossless: bool) -> Self {
        match format {
            Format::Arrow | Format::Parquet => Self::ALL,
            Format::JsonLines if is_lossless => Self::ALL,
            Format::JsonLines => Self { markers: false, nans: false, histograms: false, starts: false },
            other => Self { markers: false, nans: true, histograms: other.holds_histograms(), starts: false },
        }
    }

    /// Start times need encodings that few servers read.
    pub(crate) fn by_blocks(is_lossless: bool) -> Self {
        Self { starts: is_lossless, ..Self::ALL }
    }

    /// What is kept of `series`, and what is not.
    pub(crate) fn filter(self, series: &SeriesSet) -> Result<(SeriesSet, LeftOut)> {
        let mut left_out = LeftOut::default();
        let keeps_all_of = |row: usize| {
            let facts = series.facts(row);
            (self.markers || !facts.has_markers())
                && (self.nans || !facts.has_nans())
                && (self.histograms || !series.is_mixed(row, false))
                && (self.starts || series.mixed(row).is_none_or(|samples| !samples.has_starts()))
        };
        if (0..series.len()).all(keeps_all_of) {
            return Ok((series.clone(), left_out));
        }
        let mut builder = SeriesSet::builder(series.unit());
        for row in 0..series.len() {
            let id = builder.sorted_series(series.label_table().row(row).iter());
            for sample in series.mixed_runs(row).flat_map(|run| run.iter()) {
                match sample.value {
                    _ if sample.is_marker() && !self.markers => left_out.markers += 1,
                    Value::Float(value) if value.is_nan() && !self.nans => left_out.nans += 1,
                    Value::Histogram(_) if !self.histograms => left_out.histograms += 1,
                    _ if sample.start != 0 && !self.starts => {
                        left_out.starts += 1;
                        builder.push_sample(id, sample.with_start(0))?;
                    }
                    _ => builder.push_sample(id, sample)?,
                }
            }
        }
        Ok((builder.build()?, left_out))
    }
}
