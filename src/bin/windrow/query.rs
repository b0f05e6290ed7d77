//! `windrow query`

use clap::Args;
use windrow::Result;

use crate::arguments::{Engine, Expression, Input, Output};
use crate::range::Range;

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    expression: Expression,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    engine: Engine,
}

impl Query {
    pub fn run(&self) -> Result<()> {
        let plan = self.expression.compile()?;
        self.engine.run(|executor| {
            let answer = self.range.run(&executor, &plan, None, &self.input.load()?)?;
            self.output.report(&answer);
            self.output.write(&plan, &[0], answer.into_results())
        })
    }
}
