//! Expressions over a row's value, in projections and filters.

use windrow_kernels::Function;

use super::file::{Json, Node, unsupported};
use super::translator::Translator;
use crate::error::Result;
use crate::plan::{Binary, Clock, Kind, Matching, Math, Op, Operator, Rollup};

/// The node whose columns an expression names, and its vector. A scalar by itself has none.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) child: &'a Node,
    pub(super) input: Option<usize>,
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

fn expect_promql(content: Json<'_>) -> Result<()> {
    match content.optional("semantics").map_or(Ok("promql"), Json::text)? {
        "promql" => Ok(()),
        semantics => Err(unsupported("semantics", semantics)),
    }
}

/// The operator and both sides of a comparison or of arithmetic.
pub(super) fn operands(content: Json<'_>) -> Result<(&str, Json<'_>, Json<'_>)> {
    expect_promql(content)?;
    Ok((content.get("op")?.text()?, content.get("left")?, content.get("right")?))
}

impl Translator<'_> {
    /// An expression as a vector with the scope's series, even if it names no column.
    pub(super) fn vector_expression(&mut self, scope: Scope<'_>, expression: Json<'_>) -> Result<usize> {
        let node = self.expression(scope, expression)?;
        let Some(input) = scope.input.filter(|_| self.builder.kinds[node] != Kind::Vector) else {
            return Ok(node);
        };
        // Anything to the power of zero is 1, NaN included.
        let zero = self.builder.number(0.0)?.0;
        let ones =
            self.builder.add(Op::Binary(Binary::new(Operator::Power, input, zero, Matching::default())))?;
        self.builder.add(Op::Binary(Binary::new(Operator::Multiply, ones, node, Matching::default())))
    }

    pub(super) fn expression(&mut self, scope: Scope<'_>, expression: Json<'_>) -> Result<usize> {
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
            "Literal" => Op::Number(crate::plan::Float(content.variant()?.1.number()?)),
            "EvalTimestamp" => Op::Clock(Clock::Time),
            "PromqlScalarFromVector" => {
                Op::ToScalar { input: self.input(content)?.1.clone().into_vector()?, exactly_one: false }
            }
            "Arithmetic" => Op::Binary(self.operation(scope, content)?),
            "Negative" => {
                expect_promql(content)?;
                let input = self.expression(scope, content.optional("expr").unwrap_or(content))?;
                Op::Map { function: Math::Negate, input, parameters: Vec::new(), keep_name: false }
            }
            "FunctionCall" => {
                let arguments = content
                    .get("args")?
                    .items()?
                    .into_iter()
                    .map(|argument| self.expression(scope, argument));
                let arguments = arguments.collect::<Result<Vec<_>>>()?;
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

    pub(super) fn comparison(&mut self, scope: Scope<'_>, expression: Json<'_>) -> Result<Binary> {
        match expression.variant()? {
            ("Compare", content) => self.operation(scope, content),
            (name, _) => Err(unsupported("condition", name)),
        }
    }

    fn operation(&mut self, scope: Scope<'_>, content: Json<'_>) -> Result<Binary> {
        let (name, left, right) = operands(content)?;
        Ok(Binary::new(
            operator_named(name)?,
            self.expression(scope, left)?,
            self.expression(scope, right)?,
            Matching::default(),
        ))
    }

    /// A math or date function, whose name the planner may prefix with `promql_`.
    pub(super) fn call(&mut self, name: &str, input: usize, mut parameters: Vec<usize>) -> Result<usize> {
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
fn condition_of_bool(case: Json<'_>) -> Result<Json<'_>> {
    let literal = |expression: Json<'_>| {
        expression.get("Literal").and_then(|literal| literal.variant()?.1.number()).ok()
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
