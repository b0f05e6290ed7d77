//! What the function table says about one function.

use super::Function;

/// How much of a window a function needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// Only the samples at and next to the window's ends, as for `rate`.
    Edge,
    /// A small state that is merged from [panes](crate::pane), as for `sum_over_time`.
    Mergeable,
    /// All the window's values, as for `quantile_over_time`.
    Holistic,
    /// The function gives several series for one, as `rollup` does. See
    /// [`Rollup::evaluate_outputs`](crate::Rollup::evaluate_outputs).
    MultiOutput,
}

/// One argument of a function, as a query writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// The series to roll up.
    Series,
    /// A number, which may differ from point to point.
    Scalar,
    /// One or more numbers.
    Scalars,
    /// The name of the label that tells the outputs apart.
    Label,
    /// Optionally, the one output to give.
    Output,
    /// The names of other rollup functions.
    Functions,
}

/// What a point costs, beyond reading each sample once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost {
    /// Nothing that grows with the window.
    Constant,
    /// Each sample is sorted among those of a few windows.
    Logarithmic,
    /// The window is read again at each point.
    Linear,
}

/// The results keep the metric name.
pub(super) const KEEPS_NAME: u8 = 1 << 0;
/// MetricsQL: the samples of five more minutes before the window are visible.
pub(super) const LOOKS_FURTHER_BACK: u8 = 1 << 1;
/// MetricsQL: counter resets are removed first.
pub(super) const REMOVES_RESETS: u8 = 1 << 2;
/// MetricsQL: a window that the query leaves out grows to the series' gap limit.
pub(super) const WIDENS_WINDOW: u8 = 1 << 3;
/// Staleness markers count as samples.
pub(super) const SEES_MARKERS: u8 = 1 << 4;

/// What one function is in one dialect: its arguments, class and cost.
/// [`Dialect::signature`](crate::Dialect::signature) looks it up.
#[derive(Debug)]
pub struct Signature {
    pub(super) function: Function,
    pub(super) class: Class,
    pub(super) cost: Cost,
    pub(super) arguments: &'static [Argument],
    pub(super) flags: u8,
}

impl Signature {
    /// The function described.
    pub const fn function(&self) -> Function {
        self.function
    }

    /// How much of a window it needs.
    pub const fn class(&self) -> Class {
        self.class
    }

    /// What a point costs.
    pub const fn cost(&self) -> Cost {
        self.cost
    }

    /// Its arguments, in the order of a query.
    pub const fn arguments(&self) -> &'static [Argument] {
        self.arguments
    }

    /// Whether results keep `__name__`.
    pub const fn keeps_name(&self) -> bool {
        self.flags & KEEPS_NAME != 0
    }

    /// The label that tells a multi-output function's series apart, unless the query names it.
    pub const fn output_label(&self) -> Option<&'static str> {
        match (self.class, self.function, self.arguments) {
            (_, _, [Argument::Label, ..]) => None,
            (_, Function::HistogramOverTime, _) => Some("vmrange"),
            (Class::MultiOutput, ..) => Some("rollup"),
            _ => None,
        }
    }

    /// MetricsQL: whether five more minutes of samples are visible.
    pub(crate) const fn looks_further_back(&self) -> bool {
        self.flags & LOOKS_FURTHER_BACK != 0
    }

    /// MetricsQL: whether counter resets are removed first.
    pub(crate) const fn removes_resets(&self) -> bool {
        self.flags & REMOVES_RESETS != 0
    }

    /// MetricsQL: whether a window that was left out grows to the series' gap limit.
    pub(crate) const fn widens_window(&self) -> bool {
        self.flags & WIDENS_WINDOW != 0
    }

    /// Whether staleness markers are samples to it.
    pub(crate) const fn sees_markers(&self) -> bool {
        self.flags & SEES_MARKERS != 0
    }
}
