//! Expressions over a row's value, in projections and filters.

use windrow_kernels::Function;

use super::file::PlannerNode;
use super::json::{JsonField, unsupported};
use super::translator::PlannerTranslator;
use crate::error::Result;
use crate::plan::{Binary, Clock, Float, Matching, Math, NodeIndex, NodeKind, Op, Operator, Rollup};

/// The node whose columns an expression names, and its vector. A scalar by itself has none.
#[derive(Clone, Copy)]
pub(super) struct ColumnScope<'a> {
    pub(super) child: &'a PlannerNode,
    pub(super) input: Option<NodeIndex>,
}

pub(super) fn operator_named(name: &str) -> Result<Operator> {
    Ok(match name {
        "Add" => Operator::Add,
        "Sub" => Operator::Subtract,
        "Mul" => Operator::Multiply,
        "Div" => Operator::Divide,
        "Mod" => Operator::Modulo,
        "Pow" => Operator::Power,
        "Atan2" => Operator::Atan2,
        "Eq" => Operator::Equal,
        "Ne" => Operator::NotEqual,
        "Lt" => Operator::Less,
        "Le" => Operator::LessOrEqual,
        "Gt" => Operator::Greater,
        "Ge" => Operator::GreaterOrEqual,
        _ => return Err(unsupported("operator", name)),
    })
}

fn expect_promql(content: JsonField<'_>) -> Result<()> {
    match content.get_or("semantics", "promql")? {
        "promql" => Ok(()),
        semantics => Err(unsupported("semantics", semantics)),
    }
}

/// The operator and both sides of a comparison or of arithmetic.
pub(super) fn operands(content: JsonField<'_>) -> Result<(&str, JsonField<'_>, JsonField<'_>)> {
    expect_promql(content)?;
    Ok((content.get("op")?.text()?, content.get("left")?, content.get("right")?))
}

impl PlannerTranslator<'_> {
    /// An expression as a vector with the scope's series, even if it names no column.
    pub(super) fn vector_expression(
        &mut self,
        scope: ColumnScope<'_>,
        expression: JsonField<'_>,
    ) -> Result<NodeIndex> {
        let node = self.expression(scope, expression)?;
        if self.builder.kinds[node] == NodeKind::Vector {
            return Ok(node);
        }
        let Some(input) = scope.input else { return Ok(node) };
        // Anything to the power of zero is 1, NaN included.
        let zero = self.number(0.0)?;
        let ones = self.builder.add(Op::binary(Operator::Power, input, zero))?;
        self.builder.add(Op::binary(Operator::Multiply, ones, node))
    }

    pub(super) fn expression(
        &mut self,
        scope: ColumnScope<'_>,
        expression: JsonField<'_>,
    ) -> Result<NodeIndex> {
        let (name, content) = expression.variant()?;
        let op = match name {
            "Column" if scope.child.field(content)?.is_value() => {
                return scope.input.ok_or_else(|| content.invalid());
            }
            "Column" if scope.child.field(content)?.is_of_type(&["timestamp"]) => {
                return Err(unsupported("expression on the column", "ts"));
            }
            "Cast" if content.get("to")?.value == "float64" => {
                return self.expression(scope, content.get("expr")?);
            }
            "Literal" => Op::Number(Float(content.variant_content()?.number()?)),
            "EvalTimestamp" => Op::Clock(Clock::Time),
            "PromqlScalarFromVector" => Op::ToScalar { input: self.vector_of(content)?, exactly_one: false },
            "Arithmetic" => Op::Binary(self.operation(scope, content)?),
            "Negative" => {
                expect_promql(content)?;
                let input = self.expression(scope, content.optional("expr").unwrap_or(content))?;
                Op::Map { function: Math::Negate, input, parameters: Vec::new(), keep_name: false }
            }
            "FunctionCall" => {
                let mut arguments = Vec::new();
                for argument in content.get("args")?.items()? {
                    arguments.push(self.expression(scope, argument)?);
                }
                let (&input, parameters) = arguments.split_first().ok_or_else(|| content.invalid())?;
                return self.call(content.get("name")?.text()?, input, parameters.to_vec());
            }
            "Case" => Op::Binary(Binary {
                returns_bool: true,
                ..self.comparison(scope, condition_of_bool(content)?)?
            }),
            _ => return Err(unsupported("expression", name)),
        };
        self.builder.add(op)
    }

    pub(super) fn comparison(&mut self, scope: ColumnScope<'_>, expression: JsonField<'_>) -> Result<Binary> {
        match expression.variant()? {
            ("Compare", content) => self.operation(scope, content),
            (name, _) => Err(unsupported("condition", name)),
        }
    }

    fn operation(&mut self, scope: ColumnScope<'_>, content: JsonField<'_>) -> Result<Binary> {
        let (name, left, right) = operands(content)?;
        Ok(Binary::new(
            operator_named(name)?,
            self.expression(scope, left)?,
            self.expression(scope, right)?,
            Matching::default(),
        ))
    }

    /// A math or date function, whose name the planner may prefix with `promql_`.
    pub(super) fn call(
        &mut self,
        name: &str,
        input: NodeIndex,
        mut parameters: Vec<NodeIndex>,
    ) -> Result<NodeIndex> {
        let name = name.strip_prefix("promql_").unwrap_or(name);
        if name == "timestamp" {
            // Directly over an instant selector it gives the time of the sample, and not that of the point.
            let op = match &self.builder.nodes[input].op {
                Op::Rollup(rollup) if rollup.function == Function::InstantSelector => {
                    Op::Rollup(Rollup { function: Function::Timestamp, ..rollup.clone() })
                }
                _ => Op::Timestamp { input },
            };
            return self.builder.add(op);
        }
        let function = Math::from_name(name).ok_or_else(|| unsupported("function", name))?;
        if function == Math::Round && parameters.is_empty() {
            parameters = self.numbers(&[1.0])?;
        }
        self.builder.add(Op::Map { function, input, parameters, keep_name: false })
    }
}

/// PromQL needs `Case` only for `bool`: 1 if a comparison holds, else 0.
fn condition_of_bool(case: JsonField<'_>) -> Result<JsonField<'_>> {
    let literal = |expression: JsonField<'_>| {
        expression.get("Literal").and_then(|literal| literal.variant_content()?.number()).ok()
    };
    let branch = match case.only(&["branches", "else_expr"])?.get("branches")?.items()?[..] {
        [branch] => branch.items()?,
        _ => Vec::new(),
    };
    match branch[..] {
        [condition, then]
            if literal(then) == Some(1.0) && case.optional("else_expr").and_then(literal) == Some(0.0) =>
        {
            Ok(condition)
        }
        _ => Err(unsupported("expression", "Case, other than for a comparison with `bool`")),
    }
}
