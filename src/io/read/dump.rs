//! The text of `promtool tsdb dump`: `{name="value", …} value milliseconds`.

use windrow_kernels::STALE_MARKER;

use crate::series::{SeriesId, SeriesSetBuilder};

pub(super) struct Dump {
    keep_nan: bool,
    markers: usize,
    /// The last line's labels as written, since most lines repeat them.
    last: Option<(String, SeriesId)>,
}

impl Dump {
    pub(super) fn new(keep_nan: bool) -> Self {
        Self { keep_nan, markers: 0, last: None }
    }

    pub(super) fn read_line(&mut self, line: &str, builder: &mut SeriesSetBuilder) -> Result<(), String> {
        let mut fields = line.rsplitn(3, ' ');
        let (Some(timestamp), Some(value), Some(labels)) = (fields.next(), fields.next(), fields.next())
        else {
            return Err("expected labels, a value and a timestamp".to_owned());
        };
        let timestamp = timestamp.parse().map_err(|_| format!("{timestamp:?} is not a timestamp"))?;
        let mut value: f64 = value.parse().map_err(|_| format!("{value:?} is not a number"))?;
        if value.is_nan() && !self.keep_nan {
            (value, self.markers) = (STALE_MARKER, self.markers + 1);
        }
        let series = match &self.last {
            Some((text, series)) if text == labels => *series,
            _ => {
                let pairs = crate::compile::parse_labels(labels).map_err(|error| error.to_string())?;
                let series =
                    builder.series(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str())));
                self.last.insert((labels.to_owned(), series.map_err(|error| error.to_string())?)).1
            }
        };
        builder.push(series, timestamp, value).map_err(|error| error.to_string())
    }

    pub(super) fn note(&self, name: &str) -> Option<String> {
        let note = || {
            format!(
                "{name}: read {} NaN values as staleness markers, which a dump prints as NaN; --keep-nan keeps them",
                self.markers
            )
        };
        (self.markers > 0).then(note)
    }
}
