//! MetricsQL's `WITH` templates.
//!
//! A template is remembered as the place of its tokens, with the names that it can see. Each use parses those
//! tokens again, so the tree that results has no templates. An argument is a template too, which sees the
//! names around the call.
//!
//! ```text
//! WITH (f(q) = q * q) f(m + 1)      parses as      (((m + 1)) * ((m + 1)))
//! ```
//!
//! A definition is first only *skimmed*, to find its end: it must parse, but its names are not looked up.

use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::tokenize;
use super::parser::Parser;
use super::scopes::{Template, View};
use super::token::{Token, unescaped};
use super::tree::{Expression, Id};
use crate::error::Result;

const BUILT_IN: &str = r#"(
    alias(q, name) = label_set(q, "__name__", name),
    range_median(q) = range_quantile(0.5, q),
    ru(free, total) = clamp_min(total - clamp_min(free, 0), 0) / clamp_min(total, 0) * 100,
    ttf(free) = smooth_exponential(
        clamp_max(clamp_max(-free, 0) / clamp_max(deriv_fast(free), 0), 31536000),
        clamp_max(step() / 300, 1)
    )
)"#;

impl Parser<'_> {
    pub(super) fn define_built_in_templates(&mut self) -> Result<()> {
        self.next = self.tokens.len();
        self.tokens.extend(tokenize(BUILT_IN, self.dialect)?);
        self.define()?;
        self.next = 0;
        Ok(())
    }

    /// `WITH (…) body`. The body reaches as far as it can.
    pub(super) fn with(&mut self) -> Result<Expression> {
        self.advance();
        let outer = self.templates.visible;
        self.define()?;
        let body = self.expression(0)?;
        self.templates.visible = outer;
        Ok(Expression::Parenthesised(body))
    }

    /// Reads a list of definitions, and makes them visible.
    fn define(&mut self) -> Result<()> {
        let View { scope, .. } = self.templates.add_scope(HashMap::new(), self.templates.visible);
        self.expect("(")?;
        self.list(")", |parser| {
            let place = parser.here();
            let name = parser.template_name()?;
            let parameters =
                if parser.eat("(") { parser.list(")", Self::template_name)? } else { Vec::new() };
            if parameters.iter().collect::<std::collections::HashSet<_>>().len() < parameters.len() {
                return Err(parser.query.error(&parser.since(&place), "two parameters have the same name"));
            }
            parser.expect("=")?;
            let count = parser.templates.scopes[scope].templates.len();
            let template = Template {
                parameters: parameters.into(),
                visible: Some(View { scope, count }),
                ..parser.skim()?
            };
            match parser.templates.scopes[scope].templates.insert(name, (count, template)) {
                Some(_) => Err(parser.query.error(&place, "the list has a template of this name already")),
                None => Ok(()),
            }
        })?;
        self.templates.visible = Some(View { scope, count: usize::MAX });
        Ok(())
    }

    fn template_name(&mut self) -> Result<String> {
        let Token::Word(word) = *self.peek() else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(unescaped(word))
    }

    /// Passes over an expression, and gives it as a template that sees what is visible here.
    fn skim(&mut self) -> Result<Template> {
        let first_token = self.next;
        let was_skimming = std::mem::replace(&mut self.templates.is_skimming, true);
        self.apart(|parser| parser.expression(0))?;
        self.templates.is_skimming = was_skimming;
        let bytes = self.tokens[self.next - 1].1.end - self.tokens[first_token].1.start;
        Ok(Template {
            parameters: Rc::default(),
            tokens: first_token..self.next,
            bytes,
            visible: self.templates.visible,
            is_argument: false,
        })
    }

    /// Parses something that does not become part of the tree.
    fn apart<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let len = self.tree.len();
        let parsed = parse(self);
        self.tree.truncate(len);
        parsed
    }

    /// A call of the `template` that the next token names, or of anything while skimming. What would modify a
    /// function or an aggregation is passed over.
    pub(super) fn template_call(&mut self, template: Option<Template>) -> Result<Expression> {
        let start = self.here();
        self.advance();
        self.grouping(["by", "without"])?;
        self.expect("(")?;
        let arguments = self.list(")", Self::skim)?;
        let call = self.since(&start);
        self.grouping(["by", "without"])?;
        self.limit()?;
        self.eat("keep_metric_names");
        let Some(template) = template else { return Ok(Expression::Number(f64::NAN)) };
        if arguments.len() != template.parameters.len() {
            let message = format!("the template takes {} arguments", template.parameters.len());
            return Err(self.query.error(&call, message));
        }
        let named = template.parameters.iter().zip(arguments);
        let arguments =
            named.map(|(name, argument)| (name.clone(), (0, Template { is_argument: true, ..argument })));
        self.templates.charge(template.parameters.iter().map(String::len).sum())?;
        let visible = Some(self.templates.add_scope(arguments.collect(), template.visible));
        let outer_site = std::mem::replace(&mut self.templates.site, call);
        let body = self.expand(&Template { visible, ..template })?;
        self.templates.site = outer_site;
        Ok(Expression::Parenthesised(body))
    }

    /// Adds what a template stands for to the tree.
    pub(super) fn expand(&mut self, template: &Template) -> Result<Id> {
        self.templates.charge(template.bytes)?;
        let next = std::mem::replace(&mut self.next, template.tokens.start);
        let visible = std::mem::replace(&mut self.templates.visible, template.visible);
        let expanded = self.expression(0)?;
        // Skimming passes over `by (…)` after any call, and only a template or an aggregation may have it.
        if self.next != template.tokens.end {
            return Err(self.unexpected("an operator"));
        }
        self.next = next;
        self.templates.visible = visible;
        Ok(expanded)
    }

    /// Reads the name or the call of a template where the grammar wants no expression, but `what`. `read`
    /// takes that from the expansion. While skimming, it is the default.
    pub(super) fn template_as<T: Default>(
        &mut self,
        what: &str,
        read: impl FnOnce(&mut Self, Id) -> Option<T>,
    ) -> Result<T> {
        let start = self.here();
        let Token::Word(word) = *self.peek() else { return Err(self.unexpected(what)) };
        let template = self.templates.named(&unescaped(word));
        if template.is_none() && !self.templates.is_skimming {
            return Err(self.unexpected(what));
        }
        self.apart(|parser| {
            let is_plain = template.as_ref().is_some_and(|template| template.parameters.is_empty());
            let is_call = parser.is_ahead(1, "(") && (!is_plain || parser.is_ahead(2, ")"));
            let expansion = match template {
                template if is_call => parser.template_call(template)?,
                Some(template) if is_plain => {
                    parser.advance();
                    Expression::Parenthesised(parser.expand(&template)?)
                }
                Some(_) => return Err(parser.unexpected(what)),
                None => {
                    parser.advance();
                    return Ok(T::default());
                }
            };
            let expansion = parser.push(expansion, &start);
            let read = read(parser, expansion).or(parser.templates.is_skimming.then(T::default));
            read.ok_or_else(|| {
                parser.query.error(&parser.since(&start), format!("this template must be {what}"))
            })
        })
    }

    /// A string, or in MetricsQL a sum of strings and of templates that are strings.
    pub(super) fn string(&mut self) -> Result<String> {
        let mut string = String::new();
        loop {
            string += &match self.peek().clone() {
                Token::Text(text) => {
                    self.advance();
                    text
                }
                _ => self.template_as("a string", |parser, id| parser.take_text(id))?,
            };
            if self.is_promql() || !self.eat("+") {
                return Ok(string);
            }
        }
    }

    /// The text of an expression that is a string. It leaves an empty one.
    pub(super) fn take_text(&mut self, id: Id) -> Option<String> {
        if let Expression::Text(text) = self.unwrapped(id) { Some(std::mem::take(text)) } else { None }
    }
}
