//! `windrow query`

use clap::Args;
use windrow::Result;

use crate::answer::answer;
use crate::arguments::{Engine, Expression};
use crate::input::Input;
use crate::output::Output;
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
    pub fn run(mut self) -> Result<()> {
        self.range = self.range.for_input(self.input.has_server());
        let plan = self.expression.compile()?;
        self.output.format();
        self.engine.run(|executor| {
            let answer = answer(&self.input, &self.engine, &executor, &plan, &self.range)?;
            self.output.report(&answer);
            self.output.write(&plan, answer.into_results())
        })
    }
}
