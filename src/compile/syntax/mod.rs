//! From query text to a syntax tree, in both dialects. Nothing here knows the type of an expression.
//!
//! The parser recurses only into what is nested, so a long chain of operators costs no stack.

mod call;
mod duration;
mod filters;
mod grammar;
mod lexer;
mod numeral;
mod operator;
mod parser;
mod postfix;
mod query_text;
mod scopes;
mod templates;
mod token;
mod tree;

pub(super) use grammar::parse;
pub(super) use query_text::QueryText;
pub(super) use tree::{
    Brackets, Callee, Expression, ExpressionId, Infix, LabelFilter, OperatorModifiers, Postfix, Tree,
    TreeEntry,
};
