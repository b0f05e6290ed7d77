//! The two query languages, and the rows of the function table that belong to each.

use super::{Function, Signature, table};

/// The query language whose rules apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// PromQL, the language of Prometheus.
    #[default]
    PromQl,
    /// MetricsQL, the language of VictoriaMetrics.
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
