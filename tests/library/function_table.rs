//! The tables in docs/functions.md say what the code does.

use windrow::Dialect;
use windrow::kernels::{Class, Cost};

#[test]
fn the_docs_list_every_function() {
    let docs = std::fs::read_to_string(crate::support::project_file("docs/functions.md")).unwrap();
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let mut table =
            String::from("| Function | Class | Cost per point | Keeps the name |\n|---|---|---|---|\n");
        for signature in dialect.functions() {
            let class = match signature.class() {
                Class::Edge => "edge",
                Class::Mergeable => "mergeable",
                Class::Holistic => "holistic",
                _ => "several outputs",
            };
            let cost = match signature.cost() {
                Cost::Constant => "constant",
                Cost::Logarithmic => "log of the window",
                _ => "the window",
            };
            table += &format!(
                "| `{}` | {class} | {cost} | {} |\n",
                signature.function(),
                if signature.keeps_name() { "yes" } else { "no" }
            );
        }
        assert!(docs.contains(&table), "docs/functions.md should have this table:\n{table}");
    }
}
