//! What a query probably did by mistake.

use std::fmt;

use windrow_kernels::histogram::Note;

windrow_kernels::named_enum! {
    /// What a [`Warning`] is about.
    pub enum WarningKind {
        QuantileOutOfRange = "quantile_out_of_range",
        InvalidBucketBound = "invalid_bucket_bound",
        SortInRangeQuery = "sort_in_range_query",
        EvaluatedPerPoint = "evaluated_per_point",
        FloatsAndHistograms = "floats_and_histograms",
        ExponentialAndCustomHistograms = "exponential_and_custom_histograms",
        NativeAndClassicHistograms = "native_and_classic_histograms",
        CustomBoundsDiffer = "custom_bounds_differ",
        ResetHintCollision = "reset_hint_collision",
        NotACounter = "not_a_counter",
        NotAGauge = "not_a_gauge",
        HistogramsIgnored = "histograms_ignored",
        InvalidOperands = "invalid_operands",
        NanObservations = "nan_observations",
        OverlappingStartTimestamp = "overlapping_start_timestamp",
        RatioOutOfRange = "ratio_out_of_range",
    }
}

impl WarningKind {
    /// Whether Prometheus's API lists it under `infos`, and not under `warnings`.
    pub const fn is_info(self) -> bool {
        matches!(
            self,
            Self::CustomBoundsDiffer
                | Self::HistogramsIgnored
                | Self::InvalidOperands
                | Self::NanObservations
        )
    }
}

/// Something that was probably a mistake, though it did not fail the query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    message: String,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What it is about, for a program.
    pub const fn kind(&self) -> WarningKind {
        self.kind
    }

    /// What happened, for a person. The wording may change in a later release.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl From<Note> for Warning {
    fn from(note: Note) -> Self {
        use WarningKind::*;
        let (kind, message) = match note {
            Note::FloatsAndHistograms => (
                FloatsAndHistograms,
                "points are left out where floats and histograms would have to be combined",
            ),
            Note::ExponentialAndCustom => (
                ExponentialAndCustomHistograms,
                "points are left out where histograms with exponential and with custom buckets would \
                 have to be combined",
            ),
            Note::BoundsDiffer => (
                CustomBoundsDiffer,
                "histograms with different custom bounds keep only those that they share",
            ),
            Note::HintCollision => (
                ResetHintCollision,
                "histograms that were reset meet others that were not; take a rate before adding them",
            ),
            Note::NotACounter => (NotACounter, "rate, increase or irate was taken of a gauge histogram"),
            Note::NotAGauge => (NotAGauge, "delta or idelta was taken of a histogram that is no gauge"),
            Note::InvalidOperands => {
                (InvalidOperands, "points are left out where an operator does not take its operands' types")
            }
            Note::NanObservations => {
                (NanObservations, "a histogram has NaN observations, which are in no bucket")
            }
            Note::OverlappingStart => (
                OverlappingStartTimestamp,
                "a sample's start timestamp is new, but earlier than the sample before it",
            ),
            // The enum is another crate's and may grow, so the compiler demands a wildcard.
            _ => (
                HistogramsIgnored,
                "native histograms were ignored where only floats count, as in `max` or anywhere in \
                 MetricsQL",
            ),
        };
        Self::new(kind, message)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
