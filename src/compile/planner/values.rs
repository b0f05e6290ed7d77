//! The operators on finished values.

use super::expression::{Scope, operator_named};
use super::file::{IDENTITY, Json, Node, unsupported};
use super::rows::Rows;
use super::translator::Translator;
use crate::error::Result;
use crate::labels::{Grouping, Pattern};
use crate::plan::{Aggregation, Binary, Check, Matching, Op, Operator, Relabel, SetOperator, SortKey};

impl Translator<'_> {
    pub(super) fn binary(&mut self, operator: Json<'_>) -> Result<Rows> {
        let settings = operator.only(&["operator", "return_bool", "lhs", "rhs"])?.get("operator")?;
        settings.only(&["checked_relative_division", "checked_finite_division", "kind", "vector_match"])?;
        let left = self.vector(operator, "lhs")?.1;
        let right = self.vector(operator, "rhs")?.1;
        let matching = settings.optional("vector_match").map_or(Ok(Matching::default()), matching)?;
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
                let check = relative.then_some(Check::Normal).or(finite.then_some(Check::Finite));
                let returns_bool = family == "CompareBool" || operator.flag("return_bool")?;
                Op::Binary(Binary {
                    returns_bool,
                    check,
                    ..Binary::new(operator_named(name)?, left, right, matching)
                })
            }
            _ => return Err(unsupported("binary operator", family)),
        };
        self.builder.add(op).map(Rows::Values)
    }

    /// It may compute the value, but must pass the labels on as they are.
    pub(super) fn project(&mut self, node: &Node, operator: Json<'_>) -> Result<Rows> {
        let (child, input) = self.vector(operator.only(&["cols", "child"])?, "child")?;
        let columns = operator.get("cols")?.items()?;
        let mut result = None;
        let mut drops_name = false;
        let has = |name: &str| node.fields().iter().any(|field| field.name == name);
        let mut labels = child.fields().iter().filter(|field| field.is_of_type(&["utf8"]));
        if let Some(dropped) = labels.find(|field| !has(&field.name) && !has(IDENTITY)) {
            return Err(unsupported("projection that drops the column", &dropped.name));
        }
        for (column, field) in columns.iter().zip(node.fields()) {
            let expression = column.get("expr")?;
            let is_without_name = field.name == IDENTITY
                && expression.value["FunctionCall"]["name"] == "promql_drop_metric_name";
            drops_name |= is_without_name;
            let passes_through = || {
                let source = expression.optional("Column").map(|column| child.field(column)).transpose()?;
                Ok::<_, crate::Error>(
                    is_without_name || source.is_some_and(|source| source.name == field.name),
                )
            };
            if field.is_value() && result.is_none() {
                result = Some(self.vector_expression(Scope { child, input: Some(input) }, expression)?);
            } else if !field.is_of_type(&["timestamp"]) && !passes_through()? {
                return Err(unsupported("projection that computes the column", &field.name));
            }
        }
        if drops_name && result == Some(input) {
            let one = self.builder.number(1.0)?.0;
            result = Some(self.builder.add(Op::Binary(Binary::new(
                Operator::Multiply,
                input,
                one,
                Matching::default(),
            )))?);
        }
        result
            .filter(|_| columns.len() == node.fields().len())
            .map(Rows::Values)
            .ok_or_else(|| unsupported("projection", "without one value column"))
    }

    pub(super) fn vector_from_scalar(&mut self, node: &Node, scalar: Json<'_>) -> Result<Rows> {
        let input = self.expression(Scope { child: node, input: None }, scalar)?;
        self.builder.add(Op::ToVector { input }).map(Rows::Values)
    }

    pub(super) fn relabel(&mut self, operator: Json<'_>) -> Result<Rows> {
        let (child, input) = self.vector(operator.only(&["dst", "value", "child"])?, "child")?;
        let call = operator.get("value")?.get("FunctionCall")?;
        let label = |column: &Json<'_>| child.label(column.get("Column")?).map(str::to_owned);
        let text = |literal: &Json<'_>| literal.get("Literal")?.get("Utf8")?.parse::<String>();
        let with = match (call.get("name")?.text()?, &call.get("args")?.items()?[..]) {
            ("label_replace", [source, pattern, replacement]) => {
                let pattern = Pattern::new(&text(pattern)?)?;
                self.builder.patterns.count(&pattern)?;
                Relabel::Replace { source: label(source)?, pattern, replacement: text(replacement)? }
            }
            ("label_join", [separator, sources @ ..]) => Relabel::Join {
                sources: sources.iter().map(label).collect::<Result<_>>()?,
                separator: text(separator)?,
            },
            (name, _) => return Err(unsupported("relabelling by", name)),
        };
        self.builder.add(Op::Relabel { input, label: operator.get("dst")?.parse()?, with }).map(Rows::Values)
    }

    pub(super) fn sort(&mut self, operator: Json<'_>) -> Result<Rows> {
        let (child, input) = self.vector(operator.only(&["keys", "partition_by", "child"])?, "child")?;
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
        self.builder.add(Op::Sort { input, by, descending }).map(Rows::Values)
    }

    /// After a sort by value, it is `topk` or `bottomk`. A limit of 0 needs no sort.
    pub(super) fn limit(&mut self, operator: Json<'_>) -> Result<Rows> {
        let (child, sorted) =
            self.vector(operator.only(&["n", "offset", "partition_by", "child"])?, "child")?;
        if operator.get("n")?.number()? == 0.0 {
            return self.across(Aggregation::Topk, &Grouping::all(), sorted, Some(0.0)).map(Rows::Values);
        }
        let skipped = operator.optional("offset").map_or(Ok(0), Json::position)?;
        let (&Op::Sort { input, by: SortKey::Value, descending }, 0) =
            (&self.builder.nodes[sorted].op, skipped)
        else {
            return Err(unsupported("Limit", "with an offset, or without a Sort by value below it"));
        };
        let grouping = operator
            .optional("partition_by")
            .map_or(Ok(Grouping::all()), |columns| child.grouping(columns))?;
        let function = if descending { Aggregation::Topk } else { Aggregation::Bottomk };
        self.across(function, &grouping, input, Some(operator.get("n")?.number()?)).map(Rows::Values)
    }
}

fn matching(settings: Json<'_>) -> Result<Matching> {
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
