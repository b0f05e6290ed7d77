//! From query text to plan nodes, in both dialects.
//!
//! The text is parsed to a [syntax tree](super::syntax), whose expressions are then translated one by
//! one. Types are checked here, and here the dialects' rules become ordinary nodes.

mod arguments;
mod call;
mod constant;
mod graphite;
mod info;
mod operand;
mod operator;
mod rollup;
mod selector;
mod shift;
mod term;
mod translator;
mod union;
mod walk;

use windrow_kernels::Dialect;

use self::translator::QueryTranslator;
use super::syntax::{Expression, QueryText, TreeEntry, parse};
use crate::error::Result;
use crate::labels::Matcher;
use crate::limits;
use crate::plan::{Operand, Plan, PlanBuilder};

impl Plan {
    /// Compiles queries to one plan that runs at query time, with the default settings.
    ///
    /// # Errors
    ///
    /// As for [`PlanBuilder::query`] and [`PlanBuilder::build`]. The first query that is refused gives the
    /// error.
    pub fn compile<S: AsRef<str>>(dialect: Dialect, queries: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut builder = PlanBuilder::new(dialect);
        for query in queries {
            builder.query(query.as_ref())?;
        }
        builder.build()
    }
}

impl Matcher {
    /// The matchers of a selector such as `up{job=~"api|web"}`.
    ///
    /// ```
    /// assert_eq!(windrow::Matcher::parse_selector(r#"up{job="api"}"#)?.len(), 2);
    /// assert!(windrow::Matcher::parse_selector("rate(up[5m])").is_err());
    /// # Ok::<(), windrow::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Syntax`](crate::Error::Syntax) if `text` is anything but one valid selector, and
    /// [`Error::Limit`](crate::Error::Limit) if it passes one of the [`limits`].
    pub fn parse_selector(text: &str) -> Result<Vec<Self>> {
        limits::check("bytes of query text", text.len(), limits::MAX_QUERY_BYTES)?;
        let query = QueryText { text };
        // PromQL's parser would refuse a selector that also matches series without the label.
        match &parse(query, Dialect::MetricsQl)?.into_entries()[..] {
            [TreeEntry { expression: Expression::Selector(groups), .. }] if groups.len() == 1 => {
                let builder = &mut PlanBuilder::new(Dialect::PromQl);
                QueryTranslator { query, builder }.matchers(groups.concat())
            }
            _ => Err(query.error(&(0..text.len()), "expected only a selector, such as up{job=\"api\"}")),
        }
    }
}

impl PlanBuilder {
    /// Compiles `text`, and adds it as a query.
    ///
    /// # Errors
    ///
    /// As for [`expression`](Self::expression).
    pub fn query(&mut self, text: &str) -> Result<()> {
        let root = self.expression(text)?;
        self.root(text, root);
        Ok(())
    }

    /// Compiles `text` to a node.
    ///
    /// # Errors
    ///
    /// [`Error::Syntax`](crate::Error::Syntax) if `text` is no valid query of the builder's dialect, and
    /// [`Error::Limit`](crate::Error::Limit) if it passes one of the [`limits`].
    pub fn expression(&mut self, text: &str) -> Result<Operand> {
        limits::check("bytes of query text", text.len(), limits::MAX_QUERY_BYTES)?;
        let query = QueryText { text };
        let tree = parse(query, self.dialect)?;
        let position = QueryTranslator { query, builder: self }.translate(tree)?;
        Ok(Operand(self.handle(position)))
    }
}
