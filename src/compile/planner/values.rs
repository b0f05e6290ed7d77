//! The operators on finished values.

use super::expression::{ColumnScope, operator_named};
use super::file::{IDENTITY, PlannerNode};
use super::json::{JsonField, unsupported};
use super::output::NodeOutput;
use super::translator::PlannerTranslator;
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Aggregation, Binary, Check, Matching, Op, Operator, Relabel, SetOperator, SortKey};

impl PlannerTranslator<'_> {
    pub(super) fn binary(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let settings = operator.only(&["operator", "return_bool", "lhs", "rhs"])?.get("operator")?;
        settings.only(&["checked_relative_division", "checked_finite_division", "kind", "vector_match"])?;
        let left = self.vector_of(operator.get("lhs")?)?;
        let right = self.vector_of(operator.get("rhs")?)?;
        let matching = match settings.optional("vector_match") {
            Some(vector_match) => matching(vector_match)?,
            None => Matching::default(),
        };
        let (family, name) = settings.get("kind")?.variant()?;
        let op = match (family, name.text()?) {
            ("Set", name) => {
                let operator = SetOperator::from_name(&name.to_lowercase())
                    .ok_or_else(|| unsupported("set operator", name))?;
                Op::Set { operator, left, right, matching }
            }
            ("Arithmetic" | "Compare" | "CompareBool", name) => {
                let relative = settings.flag("checked_relative_division")?;
                let finite = settings.flag("checked_finite_division")?;
                let check = if relative {
                    Some(Check::Normal)
                } else if finite {
                    Some(Check::Finite)
                } else {
                    None
                };
                let returns_bool = family == "CompareBool" || operator.flag("return_bool")?;
                Op::Binary(Binary {
                    returns_bool,
                    check,
                    ..Binary::new(operator_named(name)?, left, right, matching)
                })
            }
            _ => return Err(unsupported("binary operator", family)),
        };
        self.builder.add(op).map(NodeOutput::Values)
    }

    /// A projection may compute the value, but must pass the labels on as they are.
    pub(super) fn project(&mut self, node: &PlannerNode, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, input) = self.child_vector(operator.only(&["cols", "child"])?)?;
        let columns = operator.get("cols")?.items()?;
        let has = |name: &str| node.fields().iter().any(|field| field.name == name);
        let mut labels = child.fields().iter().filter(|field| field.is_of_type(&["utf8"]));
        if !has(IDENTITY)
            && let Some(dropped) = labels.find(|field| !has(&field.name))
        {
            return Err(unsupported("projection that drops the column", &dropped.name));
        }
        let mut result = None;
        let mut drops_name = false;
        for (column, field) in columns.iter().zip(node.fields()) {
            let expression = column.get("expr")?;
            let is_without_name = field.name == IDENTITY
                && expression.value["FunctionCall"]["name"] == "promql_drop_metric_name";
            drops_name |= is_without_name;
            if field.is_value() && result.is_none() {
                result = Some(self.vector_expression(ColumnScope { child, input: Some(input) }, expression)?);
            } else if !field.is_of_type(&["timestamp"]) {
                let is_copied = match expression.optional("Column") {
                    Some(source) => child.field(source)?.name == field.name,
                    None => false,
                };
                if !is_copied && !is_without_name {
                    return Err(unsupported("projection that computes the column", &field.name));
                }
            }
        }
        // Arithmetic drops the name, and multiplying by 1 does nothing else.
        if drops_name && result == Some(input) {
            let one = self.number(1.0)?;
            result = Some(self.builder.add(Op::binary(Operator::Multiply, input, one))?);
        }
        match result {
            Some(vector) if columns.len() == node.fields().len() => Ok(NodeOutput::Values(vector)),
            _ => Err(unsupported("projection", "without one value column")),
        }
    }

    pub(super) fn vector_from_scalar(
        &mut self,
        node: &PlannerNode,
        scalar: JsonField<'_>,
    ) -> Result<NodeOutput> {
        let input = self.expression(ColumnScope { child: node, input: None }, scalar)?;
        self.builder.add(Op::ToVector { input }).map(NodeOutput::Values)
    }

    pub(super) fn relabel(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, input) = self.child_vector(operator.only(&["dst", "value", "child"])?)?;
        let call = operator.get("value")?.get("FunctionCall")?;
        let label = |column: &JsonField<'_>| child.label(column.get("Column")?).map(str::to_owned);
        let text = |literal: &JsonField<'_>| literal.get("Literal")?.get("Utf8")?.parse::<String>();
        let with = match (call.get("name")?.text()?, &call.get("args")?.items()?[..]) {
            ("label_replace", [source, pattern, replacement]) => {
                let pattern = self.pattern(&text(pattern)?)?;
                Relabel::Replace { source: label(source)?, pattern, replacement: text(replacement)? }
            }
            ("label_join", [separator, sources @ ..]) => Relabel::Join {
                sources: sources.iter().map(label).collect::<Result<_>>()?,
                separator: text(separator)?,
            },
            (name, _) => return Err(unsupported("relabelling by", name)),
        };
        self.builder
            .add(Op::Relabel { input, label: operator.get("dst")?.parse()?, with })
            .map(NodeOutput::Values)
    }

    pub(super) fn sort(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, input) = self.child_vector(operator.only(&["keys", "partition_by", "child"])?)?;
        let keys = operator.get("keys")?.items()?;
        let columns = keys.iter().map(|key| key.get("expr")?.get("Column")).collect::<Result<Vec<_>>>()?;
        let by = match columns[..] {
            [column] if child.field(column)?.is_value() => SortKey::Value,
            _ => SortKey::Labels(
                columns.iter().map(|&column| Ok(child.label(column)?.to_owned())).collect::<Result<_>>()?,
            ),
        };
        let descending = !keys.first().ok_or_else(|| operator.invalid())?.flag("ascending")?;
        if keys.iter().any(|key| key.flag("ascending").is_ok_and(|ascending| ascending == descending)) {
            return Err(unsupported("Sort", "in two directions"));
        }
        self.builder.add(Op::Sort { input, by, descending }).map(NodeOutput::Values)
    }

    /// After a sort by value, it is `topk` or `bottomk`. A limit of 0 needs no sort.
    pub(super) fn limit(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, sorted) =
            self.child_vector(operator.only(&["n", "offset", "partition_by", "child"])?)?;
        if operator.get("n")?.number()? == 0.0 {
            return self
                .across_series(Aggregation::Topk, &Grouping::all(), sorted, Some(0.0))
                .map(NodeOutput::Values);
        }
        let skipped = operator.get_or("offset", 0_usize)?;
        let (&Op::Sort { input, by: SortKey::Value, descending }, 0) =
            (&self.builder.nodes[sorted].op, skipped)
        else {
            return Err(unsupported("Limit", "with an offset, or without a Sort by value below it"));
        };
        let grouping = match operator.optional("partition_by") {
            Some(columns) => child.grouping(columns)?,
            None => Grouping::all(),
        };
        let function = if descending { Aggregation::Topk } else { Aggregation::Bottomk };
        self.across_series(function, &grouping, input, Some(operator.get("n")?.number()?))
            .map(NodeOutput::Values)
    }
}

fn matching(settings: JsonField<'_>) -> Result<Matching> {
    let labels: Vec<String> = settings.only(&["kind", "labels", "grouping"])?.get("labels")?.parse()?;
    let matching = match settings.get("kind")?.text()? {
        "On" => Matching::key(Grouping::by(labels)),
        "Ignoring" => Matching::key(Grouping::without(labels)),
        kind => return Err(unsupported("vector matching", kind)),
    };
    let Some(grouping) = settings.optional("grouping") else {
        return Ok(matching);
    };
    match (grouping.get("side")?.text()?, grouping.get("labels")?.parse()?) {
        ("Left", include) => Ok(matching.group_left(include)),
        ("Right", include) => Ok(matching.group_right(include)),
        (side, _) => Err(unsupported("group side", side)),
    }
}
