//! The parser's place in the tokens, and the tree so far.

use windrow_kernels::Dialect;

use super::lexer::tokenize;
use super::query_text::QueryText;
use super::scopes::Templates;
use super::token::Token;
use super::tree::{Expression, Id, Tree};
use crate::error::{Error, Result, Span};
use crate::limits::MAX_NESTING;

pub(super) struct Parser<'a> {
    pub(super) query: QueryText<'a>,
    pub(super) dialect: Dialect,
    /// The tokens of the query, up to a [`Token::End`], and then those of the built-in templates.
    pub(super) tokens: Vec<(Token<'a>, Span)>,
    pub(super) next: usize,
    pub(super) templates: Templates,
    depth: usize,
    pub(super) tree: Tree,
}

impl<'a> Parser<'a> {
    pub(super) fn new(query: QueryText<'a>, dialect: Dialect) -> Result<Self> {
        let tokens = tokenize(query.0, dialect)?;
        let templates = Templates::after(tokens.len());
        Ok(Self { query, dialect, tokens, next: 0, templates, depth: 0, tree: Tree::new() })
    }

    pub(super) fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        self.peek_ahead(0)
    }

    pub(super) fn peek_ahead(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next += usize::from(token != Token::End);
        token
    }

    /// Whether the token so far ahead is this symbol, or this keyword in any case.
    pub(super) fn is_ahead(&self, ahead: usize, expected: &str) -> bool {
        matches!(self.peek_ahead(ahead), Token::Symbol(found) | Token::Word(found) if found.eq_ignore_ascii_case(expected))
    }

    pub(super) fn eat(&mut self, expected: &str) -> bool {
        let is_next = self.is_ahead(0, expected);
        self.next += usize::from(is_next);
        is_next
    }

    pub(super) fn expect(&mut self, expected: &str) -> Result<()> {
        if self.eat(expected) { Ok(()) } else { Err(self.unexpected(&format!("`{expected}`"))) }
    }

    /// Items up to `close`, between commas. A comma may follow the last.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.is_ahead(0, close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Parses one level deeper.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        crate::limits::check("levels of nesting", self.depth + 1, MAX_NESTING)?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The next token's place.
    pub(super) fn here(&self) -> Span {
        self.place_of(self.next)
    }

    fn place_of(&self, token: usize) -> Span {
        self.templates.call_site(token).unwrap_or(&self.tokens[token].1).clone()
    }

    /// From `start` to the end of the last token read.
    pub(super) fn since(&self, start: &Span) -> Span {
        start.start..self.place_of(self.next.saturating_sub(1)).end.max(start.start)
    }

    pub(super) fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek() {
            Token::End => "the end of the query".to_owned(),
            Token::Text(_) => "a string".to_owned(),
            _ => format!("`{}`", self.query.0[self.here()].chars().take(40).collect::<String>()),
        };
        self.query.error(&self.here(), format!("expected {expected}, found {found}"))
    }

    /// Adds an expression that reaches from `start` to the last token read.
    pub(super) fn push(&mut self, expression: Expression, start: &Span) -> Id {
        self.tree.push((expression, self.since(start)));
        Id(self.tree.len() - 1)
    }

    pub(super) fn span_of(&self, id: Id) -> Span {
        self.tree[id.0].1.clone()
    }

    /// The expression within any number of parentheses.
    pub(super) fn unwrapped(&mut self, mut id: Id) -> &mut Expression {
        while let Expression::Parenthesised(inner) = self.tree[id.0].0 {
            id = inner;
        }
        &mut self.tree[id.0].0
    }
}
