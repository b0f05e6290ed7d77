//! A query's result as rows of `labels`, `timestamp` and `value`, and perhaps `histogram` and `warning`.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, MapBuilder, StringBuilder};
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{Field, Fields};
use windrow::host::{
    Constant, Diagnostic, HistogramColumnBuilder, QueryResponse, explain, with_option_names,
};
use windrow::kernels::histogram::Value;
use windrow::{Error, Grid, Matrix, Result};

use crate::capi::arrow_error;
use crate::timestamps::timestamp_array;

/// The options that each add a column.
pub(super) const OPTIONAL_COLUMNS: [&str; 2] = ["histograms", "warnings"];

/// Which of the optional columns a result has.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) histogram: bool,
    pub(super) warning: bool,
}

impl Columns {
    pub(super) const ALL: Self = Self { histogram: true, warning: true };

    /// Those that the options ask for.
    pub(super) fn chosen(histograms: &Constant, warnings: &Constant) -> Result<Self> {
        let is_set = |option: &Constant, name| {
            if *option == Constant::Null { Ok(false) } else { option.boolean(name) }
        };
        Ok(Self {
            histogram: is_set(histograms, "option histograms")?,
            warning: is_set(warnings, "option warnings")?,
        })
    }

    pub(super) fn fields(self) -> Result<Fields> {
        Ok(Batch::new().finish(Grid::new(0, 0, 1)?, self)?.fields().clone())
    }
}

/// The rows of a result that have not been given yet: first one for each warning, and then one for each
/// point.
pub(super) struct Rows {
    diagnostics: std::vec::IntoIter<Diagnostic>,
    result: Matrix,
    series: usize,
    /// The first point of that series that is still to come.
    point: usize,
}

impl Rows {
    /// Fails if the `wanted` columns would lose histograms.
    pub(super) fn new(QueryResponse { result, diagnostics }: QueryResponse, wanted: Columns) -> Result<Self> {
        if result.has_histograms() && !wanted.histogram {
            let reason = "the result has native histograms; add histograms := true, or ask for a number, such as \
                          histogram_quantile(0.99, …)";
            return Err(Error::Argument(reason.to_owned()));
        }
        let diagnostics = if wanted.warning { diagnostics } else { Vec::new() };
        Ok(Self { diagnostics: diagnostics.into_iter(), result, series: 0, point: 0 })
    }

    /// Up to `most_rows` more rows. At the end there are none.
    pub(super) fn next(&mut self, most_rows: usize, columns: Columns) -> Result<StructArray> {
        let mut batch = Batch::new();
        for diagnostic in self.diagnostics.by_ref().take(most_rows) {
            batch.push_warning(&with_option_names(&diagnostic.message))?;
        }
        while batch.points.len() < most_rows
            && let Some((labels, floats)) = self.result.get(self.series)
        {
            let mut histograms =
                self.result.histograms(self.series).skip_while(|(at, _)| *at < self.point).peekable();
            let mut point = self.point;
            while point < self.result.grid().points() && batch.points.len() < most_rows {
                let histogram =
                    histograms.next_if(|(at, _)| *at == point).map(|(_, found)| Value::Histogram(found));
                if let Some(value) = histogram.or_else(|| floats.get(point).map(Value::Float)) {
                    batch.push_point(labels.iter(), point, value)?;
                }
                point += 1;
            }
            drop(histograms);
            self.point = point % self.result.grid().points();
            self.series += point / self.result.grid().points();
        }
        batch.finish(self.result.grid(), columns)
    }
}

/// Some rows, as Arrow's builders collect them.
struct Batch {
    labels: MapBuilder<StringBuilder, StringBuilder>,
    points: Vec<usize>,
    values: Float64Builder,
    histograms: HistogramColumnBuilder,
    warnings: StringBuilder,
}

impl Batch {
    fn new() -> Self {
        Self {
            labels: MapBuilder::new(None, StringBuilder::new(), StringBuilder::new()),
            points: Vec::new(),
            values: Float64Builder::new(),
            histograms: HistogramColumnBuilder::default(),
            warnings: StringBuilder::new(),
        }
    }

    fn push_point<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a str, &'a str)>,
        point: usize,
        value: Value<'_>,
    ) -> Result<()> {
        for (name, text) in labels {
            self.labels.keys().append_value(name);
            self.labels.values().append_value(text);
        }
        if let Some(histogram) = value.histogram() {
            self.histograms.push(self.points.len(), histogram);
        }
        self.points.push(point);
        self.values.append_option(value.float());
        self.warnings.append_null();
        self.labels.append(true).map_err(arrow_error)
    }

    /// The other columns of its row are null.
    fn push_warning(&mut self, warning: &str) -> Result<()> {
        self.points.push(0);
        self.values.append_null();
        self.warnings.append_value(warning);
        self.labels.append(false).map_err(arrow_error)
    }

    fn finish(mut self, grid: Grid, columns: Columns) -> Result<StructArray> {
        let len = self.points.len();
        let labels = self.labels.finish();
        let nulls = labels.nulls().cloned();
        let mut arrays: Vec<(&str, ArrayRef)> = vec![
            ("labels", Arc::new(labels)),
            ("timestamp", timestamp_array(grid, &self.points, nulls)?),
            ("value", Arc::new(self.values.finish())),
        ];
        if columns.histogram {
            arrays.push(("histogram", Arc::new(self.histograms.finish(len).map_err(arrow_error)?)));
        }
        if columns.warning {
            arrays.push(("warning", Arc::new(self.warnings.finish())));
        }
        let (fields, arrays): (Vec<_>, _) = arrays
            .into_iter()
            .map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array))
            .unzip();
        StructArray::try_new(fields.into(), arrays, None).map_err(arrow_error)
    }
}

/// `error`, with the options that would help.
pub(super) fn explained(error: Error) -> Error {
    Error::Argument(explain(&error))
}
