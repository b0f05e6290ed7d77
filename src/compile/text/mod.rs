//! Query text, in both dialects.
//!
//! The parser adds nodes to the plan as it goes. With no syntax tree in between, a long chain of
//! operators needs no recursion, and only nesting has to be limited. The functions that recurse
//! leave the building of nodes to others: in a host's debug build their frames would otherwise be
//! too large for the deepest nesting to fit a thread's usual stack of 2 MiB.

mod call;
mod constant;
mod duration;
mod grammar;
mod lexer;
mod operator;
mod parser;
mod rollup;
mod selector;
mod term;
mod unsupported;

use windrow_kernels::Dialect;

use self::parser::Parser;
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
        Parser::new(text, self)?.whole_query().map(Operand)
    }
}
