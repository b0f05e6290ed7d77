//! The state of a pane or a segment: an exact summary, or a sketch.

use windrow_kernels::pane::{PaneState, Span};
use windrow_kernels::summary::Summary;
use windrow_kernels::{Function, Samples};

use super::sketch::Sketch;
use crate::error::Result;
use crate::plan::StateKind;

#[derive(Clone, Debug)]
pub(crate) enum State {
    Exact(Summary),
    Sketch(Box<Sketch>),
}

impl State {
    pub(crate) fn new(kind: StateKind) -> Result<Self> {
        match kind {
            StateKind::Exact(kind) => Ok(Self::Exact(Summary::new(kind))),
            _ => Ok(Self::Sketch(Box::new(Sketch::new(kind)?))),
        }
    }

    /// See [`Summary::read`]. A sketch answers only a quantile.
    #[inline]
    pub(crate) fn read(
        &self,
        function: Function,
        parameters: &[f64],
        window: Span,
        time: i64,
    ) -> Result<Option<f64>> {
        match self {
            Self::Exact(summary) => Ok(summary.read(function, parameters, window, time)?),
            Self::Sketch(sketch) => Ok(parameters.first().and_then(|&quantile| sketch.quantile(quantile))),
        }
    }

    /// For saved state.
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Exact(summary) => Ok(summary.to_words().into_iter().flat_map(u64::to_le_bytes).collect()),
            Self::Sketch(sketch) => sketch.to_bytes(),
        }
    }

    /// `None` if the bytes are no state of this kind.
    pub(crate) fn from_bytes(kind: StateKind, bytes: &[u8]) -> Option<Self> {
        match (kind, bytes.as_chunks()) {
            (StateKind::Exact(kind), (words, [])) => {
                Summary::from_words(kind, &words.iter().copied().map(u64::from_le_bytes).collect::<Vec<_>>())
                    .ok()
                    .map(Self::Exact)
            }
            _ => Sketch::from_bytes(kind, bytes).map(|sketch| Self::Sketch(Box::new(sketch))),
        }
    }
}

impl PaneState for State {
    #[inline(always)]
    fn empty(&self) -> Self {
        match self {
            Self::Exact(summary) => Self::Exact(summary.empty()),
            Self::Sketch(sketch) => Self::Sketch(sketch.empty()),
        }
    }

    #[inline(always)]
    fn add(&mut self, run: Samples<'_>) {
        match self {
            Self::Exact(summary) => summary.add(run),
            Self::Sketch(sketch) => run.values().iter().for_each(|&value| sketch.add(value)),
        }
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> windrow_kernels::Result<()> {
        match (self, later) {
            (Self::Exact(summary), Self::Exact(later)) => summary.merge(later),
            (Self::Sketch(sketch), Self::Sketch(later)) => {
                sketch.merge(later).ok_or(windrow_kernels::Error::InvalidSummary)
            }
            _ => Err(windrow_kernels::Error::InvalidSummary),
        }
    }
}
