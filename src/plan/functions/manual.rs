//! The tables in docs/functions.md say what the rows do.

use std::collections::BTreeMap;

use windrow_kernels::Dialect;

use super::{Aggregation, Argument, Transform};

const MANUAL: &str = include_str!("../../../docs/functions.md");

fn spelled(arguments: &[Argument]) -> String {
    let words = arguments.iter().map(|argument| match argument {
        Argument::Vector => "series",
        Argument::VectorOrTime => "[series]",
        Argument::Vectors | Argument::SeparateVectors => "series…",
        Argument::Scalar => "number",
        Argument::ScalarOr(_) => "[number]",
        Argument::Scalars | Argument::ScalarsBeforeLast => "number…",
        Argument::Seed => "[seed]",
        Argument::Label | Argument::Text => "string",
        Argument::OptionalText => "[string]",
        Argument::Texts => "[string…]",
        Argument::TextPairs => "[string, string…]",
        Argument::Regex => "regex",
        Argument::Matchers => "[matchers]",
    });
    words.collect::<Vec<_>>().join(", ")
}

/// Functions that agree in the other `columns` share a row.
fn expect_table(heading: &str, functions: impl Iterator<Item = (&'static str, String)>) {
    let mut names = BTreeMap::<String, Vec<String>>::new();
    for (name, columns) in functions {
        names.entry(columns).or_default().push(format!("`{name}`"));
    }
    let mut table = format!("{heading}\n{}|\n", "|---".repeat(heading.matches('|').count() - 1));
    for (columns, mut names) in names {
        names.sort();
        table += &format!("| {} | {columns} |\n", names.join(" "));
    }
    assert!(MANUAL.contains(&(table.clone() + "\n")), "docs/functions.md should have this table:\n{table}");
}

fn expect_transforms(dialect: Dialect) {
    let rows = Transform::all().map(Transform::row).filter(|row| row.dialects.contains(dialect));
    let functions = rows.map(|row| {
        let keeps_name = match row.keeps_name.contains(dialect) {
            true => "yes",
            false if row.never_keeps_name && dialect == Dialect::MetricsQl => "never",
            false => "no",
        };
        (row.name, format!("{} | {keeps_name}", spelled(row.arguments)))
    });
    expect_table("| Transforms | Arguments | Keep the name |", functions);
}

fn expect_aggregations(dialect: Dialect) {
    let known = Aggregation::ALL.iter().filter(|function| function.row().dialects.contains(dialect));
    let functions = known.map(|function| {
        let takes_several = dialect == Dialect::MetricsQl && function.takes_several_lists();
        (
            function.name(),
            spelled(if takes_several { &[Argument::Vectors] } else { function.row().arguments }),
        )
    });
    expect_table("| Aggregations | Arguments |", functions);
}

#[test]
fn it_lists_the_transforms_of_promql() {
    expect_transforms(Dialect::PromQl);
}

#[test]
fn it_lists_the_transforms_of_metricsql() {
    expect_transforms(Dialect::MetricsQl);
}

#[test]
fn it_lists_the_aggregations_of_promql() {
    expect_aggregations(Dialect::PromQl);
}

#[test]
fn it_lists_the_aggregations_of_metricsql() {
    expect_aggregations(Dialect::MetricsQl);
}
