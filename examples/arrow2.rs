//! A query from an arrow2 chunk to another. Run it with `--features arrow2`.

use arrow2::array::{Float64Array, Int64Array, Utf8Array};
use arrow2::chunk::Chunk;
use arrow2::datatypes::{DataType, Field, Schema};
use windrow::{Dialect, Executor, Grid, Plan, Result, arrow2_0_18};

fn main() -> Result<()> {
    let schema = Schema::from(vec![
        Field::new("__name__", DataType::Utf8, false),
        Field::new("room", DataType::Utf8, false),
        Field::new("timestamp", DataType::Int64, false),
        Field::new("value", DataType::Float64, false),
    ]);
    let samples = Chunk::new(vec![
        Utf8Array::<i32>::from_slice(["celsius"; 4]).boxed(),
        Utf8Array::<i32>::from_slice(["attic", "attic", "cellar", "cellar"]).boxed(),
        Int64Array::from_slice([30_000, 60_000, 30_000, 60_000]).boxed(),
        Float64Array::from_slice([24.0, 26.0, 11.0, 11.5]).boxed(),
    ]);
    let series = arrow2_0_18::series_set(&schema, [&samples])?;

    let plan = Plan::compile(Dialect::PromQl, ["avg_over_time(celsius[1m])"])?;
    for result in Executor::new().run(&plan, &series, Grid::new(0, 60_000, 60_000)?)?.into_results() {
        let (schema, chunk) = arrow2_0_18::chunk(result)?;
        for (field, column) in schema.fields.iter().zip(chunk.arrays()) {
            println!("{}: {column:?}", field.name);
        }
    }
    Ok(())
}
