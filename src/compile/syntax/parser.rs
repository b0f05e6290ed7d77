//! The parser's place in the tokens, and the tree so far.

use windrow_kernels::Dialect;

use super::lexer::tokenize;
use super::query_text::QueryText;
use super::scopes::Templates;
use super::token::{SpannedToken, Token};
use super::tree::{Expression, ExpressionId, Tree};
use crate::error::{Error, Result, TextSpan};
use crate::limits::MAX_NESTING;

/// How much of an unexpected token an error repeats.
const MAX_QUOTED_CHARS: usize = 40;

pub(super) struct Parser<'a> {
    pub(super) query: QueryText<'a>,
    pub(super) dialect: Dialect,
    /// The tokens of the query, up to a [`Token::End`], and then those of the built-in templates.
    pub(super) tokens: Vec<SpannedToken<'a>>,
    /// The position in `tokens` of the first token that has not been read.
    pub(super) next: usize,
    pub(super) templates: Templates,
    depth: usize,
    pub(super) tree: Tree,
}

impl<'a> Parser<'a> {
    pub(super) fn new(query: QueryText<'a>, dialect: Dialect) -> Result<Self> {
        let tokens = tokenize(query.text, dialect)?;
        let templates = Templates::after(tokens.len());
        Ok(Self { query, dialect, tokens, next: 0, templates, depth: 0, tree: Tree::default() })
    }

    pub(super) fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        self.peek_ahead(0)
    }

    pub(super) fn peek_ahead(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |spanned| &spanned.token)
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        if token != Token::End {
            self.next += 1;
        }
        token
    }

    /// Whether the token so far ahead is this symbol, or this keyword in any case.
    pub(super) fn is_ahead(&self, ahead: usize, expected: &str) -> bool {
        match self.peek_ahead(ahead) {
            Token::Symbol(found) | Token::Word(found) => found.eq_ignore_ascii_case(expected),
            _ => false,
        }
    }

    /// Passes over this symbol or keyword if it comes next, and says whether it did.
    pub(super) fn eat(&mut self, expected: &str) -> bool {
        let is_next = self.is_ahead(0, expected);
        if is_next {
            self.next += 1;
        }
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
    pub(super) fn here(&self) -> TextSpan {
        self.place_of(self.next)
    }

    pub(super) fn place_of(&self, token: usize) -> TextSpan {
        self.templates.call_site(token).unwrap_or(&self.tokens[token].span).clone()
    }

    /// From `start` to the end of the last token read.
    pub(super) fn since(&self, start: &TextSpan) -> TextSpan {
        start.start..self.place_of(self.next.saturating_sub(1)).end.max(start.start)
    }

    pub(super) fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek() {
            Token::End => "the end of the query".to_owned(),
            Token::Text(_) => "a string".to_owned(),
            _ => format!("`{:.MAX_QUOTED_CHARS$}`", &self.query.text[self.here()]),
        };
        self.query.error(&self.here(), format!("expected {expected}, found {found}"))
    }

    /// Adds an expression that reaches from `start` to the last token read.
    pub(super) fn push(&mut self, expression: Expression, start: &TextSpan) -> ExpressionId {
        self.tree.push(expression, self.since(start))
    }

    pub(super) fn span_of(&self, id: ExpressionId) -> TextSpan {
        self.tree[id].span.clone()
    }

    /// The expression within any number of parentheses.
    pub(super) fn unwrapped(&mut self, mut id: ExpressionId) -> &mut Expression {
        while let Expression::Parenthesised(inner) = self.tree[id].expression {
            id = inner;
        }
        &mut self.tree[id].expression
    }
}
