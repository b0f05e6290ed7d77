//! The rollup functions, and the table that describes them.

mod names;
mod table;

pub use names::Function;

/// Whose rules apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Prometheus's.
    #[default]
    PromQl,
    /// VictoriaMetrics's.
    MetricsQl,
}

impl std::fmt::Display for Dialect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &'static [Self] = &[Self::PromQl, Self::MetricsQl];

    /// `"promql"` or `"metricsql"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::PromQl => "promql",
            Self::MetricsQl => "metricsql",
        }
    }

    /// The dialect of that [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dialect| dialect.name() == name)
    }

    /// The dialect's rollup functions.
    pub const fn functions(self) -> &'static [Signature] {
        match self {
            Self::PromQl => table::PROMQL,
            Self::MetricsQl => table::METRICSQL,
        }
    }

    /// What `function` is in this dialect, if it exists there.
    ///
    /// ```
    /// use windrow_kernels::{Class, Dialect, Function};
    ///
    /// assert_eq!(Dialect::PromQl.signature(Function::Rate).unwrap().class(), Class::Edge);
    /// assert!(Dialect::PromQl.signature(Function::Lag).is_none());
    /// ```
    pub fn signature(self, function: Function) -> Option<&'static Signature> {
        self.functions().iter().find(|signature| signature.function == function)
    }
}

/// How much of a window a function needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// The samples at and next to its ends.
    Edge,
    /// A small state, merged from panes.
    Mergeable,
    /// All its values.
    Holistic,
    /// As one of the others, but it gives several series for one.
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

/// A row of the function table.
#[derive(Debug)]
pub struct Signature {
    function: Function,
    class: Class,
    cost: Cost,
    arguments: &'static [Argument],
    flags: u8,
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
        self.flags & table::K != 0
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
        self.flags & table::L != 0
    }

    /// MetricsQL: whether counter resets are removed first.
    pub(crate) const fn removes_resets(&self) -> bool {
        self.flags & table::R != 0
    }

    /// MetricsQL: whether a window that was left out grows to the series' gap limit.
    pub(crate) const fn widens_window(&self) -> bool {
        self.flags & table::A != 0
    }

    /// Whether staleness markers are samples to it.
    pub(crate) const fn sees_markers(&self) -> bool {
        self.flags & table::S != 0
    }
}
