//! The state of a pane or a segment: an exact summary, or a sketch.

use windrow_kernels::histogram::{Calculator, Value};
use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::pane::{Pane, PaneState, Span};
use windrow_kernels::summary::{MixedSummary, Summary};
use windrow_kernels::{Function, Samples};

use super::sketch::Sketch;
use crate::error::Result;
use crate::plan::StateKind;

#[derive(Clone, Debug)]
pub(crate) enum MergeableState {
    Exact(Summary),
    /// The exact summary of a series with histograms or start times.
    Mixed(Box<MixedSummary>),
    /// A sketch, which leaves histograms out.
    Sketch(Box<Sketch>),
}

/// The pane of some `samples`, with the settings of the `empty` state.
pub(crate) fn pane_of(empty: &MergeableState, samples: MixedSamples<'_>) -> Pane<MergeableState> {
    let mut state = empty.to_mixed(0);
    let live = || samples.iter().filter(|sample| !sample.is_marker());
    match &mut state {
        MergeableState::Mixed(summary) => summary.add(samples),
        MergeableState::Sketch(sketch) => sketch.add(live().filter_map(|sample| sample.value.float())),
        MergeableState::Exact(_) => {}
    }
    let ends = live().next().zip(live().next_back());
    let times = ends.map(|(first, last)| (first.time, last.time, samples.unit()));
    Pane::from_parts(state, times)
}

impl MergeableState {
    pub(crate) fn new(kind: StateKind) -> Result<Self> {
        match kind {
            StateKind::Exact(kind) => Ok(Self::Exact(Summary::new(kind))),
            _ => Ok(Self::Sketch(Box::new(Sketch::new(kind)?))),
        }
    }

    /// The same samples, in a state that histograms and start times can follow. The last is at `last_time`.
    pub(crate) fn to_mixed(&self, last_time: i64) -> Self {
        match self {
            Self::Exact(summary) => Self::Mixed(Box::new(MixedSummary::of_floats(summary, last_time))),
            Self::Mixed(_) | Self::Sketch(_) => self.clone(),
        }
    }

    /// See [`Summary::read`]. A sketch answers only the function that it was made for.
    #[inline]
    pub(crate) fn read<'a>(
        &'a self,
        calculator: &'a mut Calculator,
        function: Function,
        parameters: &[f64],
        window: Span,
        time: i64,
    ) -> Result<Option<Value<'a>>> {
        match self {
            Self::Exact(summary) => Ok(summary.read(function, parameters, window, time)?.map(Value::Float)),
            Self::Mixed(summary) => Ok(summary.read(calculator, function, parameters, window, time)?),
            Self::Sketch(sketch) => Ok(sketch.read(parameters).map(Value::Float)),
        }
    }

    /// The bytes that a saved runtime holds for this state.
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Exact(summary) => Ok(summary.to_words().into_iter().flat_map(u64::to_le_bytes).collect()),
            Self::Mixed(summary) => Ok(summary.to_words().into_iter().flat_map(u64::to_le_bytes).collect()),
            Self::Sketch(sketch) => sketch.to_bytes(),
        }
    }

    /// `None` if the bytes are no state of this kind.
    pub(crate) fn from_bytes(kind: StateKind, is_mixed: bool, bytes: &[u8]) -> Option<Self> {
        match (kind, bytes.as_chunks()) {
            (StateKind::Exact(kind), (words, [])) => {
                let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
                if is_mixed {
                    MixedSummary::from_words(kind, &words).ok().map(|summary| Self::Mixed(Box::new(summary)))
                } else {
                    Summary::from_words(kind, &words).ok().map(Self::Exact)
                }
            }
            _ => Sketch::from_bytes(kind, bytes).map(|sketch| Self::Sketch(Box::new(sketch))),
        }
    }
}

impl PaneState for MergeableState {
    #[inline(always)]
    fn empty(&self) -> Self {
        match self {
            Self::Exact(summary) => Self::Exact(summary.empty()),
            Self::Mixed(summary) => Self::Mixed(Box::new(summary.empty())),
            Self::Sketch(sketch) => Self::Sketch(sketch.empty()),
        }
    }

    #[inline(always)]
    fn add(&mut self, run: Samples<'_>) {
        match self {
            Self::Exact(summary) => summary.add(run),
            Self::Mixed(summary) => summary.add(MixedSamples::new(run)),
            Self::Sketch(sketch) => sketch.add(run.values().iter().copied()),
        }
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> windrow_kernels::Result<()> {
        match (self, later) {
            (Self::Exact(summary), Self::Exact(later)) => summary.merge(later),
            (Self::Sketch(sketch), Self::Sketch(later)) => {
                sketch.merge(later).ok_or(windrow_kernels::Error::InvalidSummary)
            }
            (earlier, _) => earlier.merge_mixed(later),
        }
    }
}

impl MergeableState {
    /// Once a series has a start time, all its states are mixed. So none can restart after a plain one.
    #[inline(never)]
    fn merge_mixed(&mut self, later: &Self) -> windrow_kernels::Result<()> {
        match (&mut *self, later) {
            (Self::Mixed(summary), Self::Mixed(later)) => summary.merge(later),
            (Self::Mixed(summary), Self::Exact(later)) => {
                summary.merge(&MixedSummary::of_floats(later, i64::MAX))
            }
            (Self::Exact(_), Self::Mixed(_)) => {
                *self = self.to_mixed(i64::MAX);
                self.merge_mixed(later)
            }
            _ => Err(windrow_kernels::Error::InvalidSummary),
        }
    }
}
