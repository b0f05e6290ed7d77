//! The settings that choose among the rules of a dialect.

/// How MetricsQL, whose answers depend on the query's range, treats a grid. PromQL ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// The grid is one range query, as VictoriaMetrics evaluates it.
    #[default]
    Range,
    /// Each point is an instant query of its own with a step of five minutes, which is how rules are
    /// evaluated. No point depends on the rest of the grid.
    PerPoint,
}

crate::named_enum! {
    /// PromQL's extended range selectors.
    pub enum Modifier {
        Anchored = "anchored",
        Smoothed = "smoothed",
    }
}
