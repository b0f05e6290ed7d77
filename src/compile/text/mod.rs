//! From query text to plan nodes, in both dialects.
//!
//! The text is parsed to a [syntax tree](super::syntax), whose expressions are then translated one by
//! one. Types are checked here, and here the dialects' rules become ordinary nodes.

mod arguments;
mod call;
mod constant;
mod info;
mod operand;
mod operator;
mod rollup;
mod selector;
mod shift;
mod term;
mod translator;
mod walk;

use windrow_kernels::Dialect;

use self::translator::Translator;
use super::syntax::{QueryText, parse};
use crate::error::Result;
use crate::limits;
use crate::plan::{Operand, Plan, PlanBuilder};

impl Plan {
    /// Compiles queries to one plan that runs at query time, with the default settings.
    pub fn compile<S: AsRef<str>>(dialect: Dialect, queries: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut builder = PlanBuilder::new(dialect);
        queries.into_iter().try_for_each(|query| builder.query(query.as_ref()))?;
        builder.build()
    }
}

impl PlanBuilder {
    /// Compiles `text`, and adds it as a query.
    pub fn query(&mut self, text: &str) -> Result<()> {
        let root = self.expression(text)?;
        self.root(text, root);
        Ok(())
    }

    /// Compiles `text` to a node.
    pub fn expression(&mut self, text: &str) -> Result<Operand> {
        limits::check("bytes of query text", text.len(), limits::MAX_QUERY_BYTES)?;
        let query = QueryText(text);
        let tree = parse(query, self.dialect)?;
        Translator { query, builder: self }.translate(tree).map(Operand)
    }
}
