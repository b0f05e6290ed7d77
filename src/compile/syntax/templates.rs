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

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::lexer::tokenize;
use super::operator::Precedence;
use super::parser::Parser;
use super::scopes::{Template, Visibility};
use super::token::{Token, unescaped};
use super::tree::{Expression, ExpressionId};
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
        if self.is_promql() {
            let message = "WITH templates are not supported in PromQL, but they are in the metricsql dialect";
            return Err(self.query.error(&self.here(), message));
        }
        self.advance();
        let outer = self.templates.visible;
        self.define()?;
        let body = self.expression(Precedence::Lowest)?;
        self.templates.visible = outer;
        Ok(Expression::Parenthesised(body))
    }

    /// Reads a list of definitions, and makes them visible.
    fn define(&mut self) -> Result<()> {
        let scope = self.templates.add_scope(HashMap::new(), self.templates.visible).scope;
        self.expect("(")?;
        self.list(")", |parser| parser.definition(scope))?;
        self.templates.visible = Some(Visibility::whole(scope));
        Ok(())
    }

    /// Reads `name = …` or `name(parameters) = …` into `scope`. It sees the definitions before it.
    fn definition(&mut self, scope: usize) -> Result<()> {
        let place = self.here();
        let name = self.template_name()?;
        let parameters = if self.eat("(") { self.list(")", Self::template_name)? } else { Vec::new() };
        if parameters.iter().collect::<HashSet<_>>().len() < parameters.len() {
            return Err(self.query.error(&self.since(&place), "two parameters have the same name"));
        }
        self.expect("=")?;
        let position = self.templates.scopes[scope].templates.len();
        let visible = Some(Visibility { scope, count: position });
        let template = Template { parameters: parameters.into(), visible, ..self.skim()? };
        match self.templates.scopes[scope].templates.insert(name, (position, template)) {
            Some(_) => Err(self.query.error(&place, "the list has a template of this name already")),
            None => Ok(()),
        }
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
        self.outside_tree(|parser| parser.expression(Precedence::Lowest))?;
        self.templates.is_skimming = was_skimming;
        let bytes = self.tokens[self.next - 1].span.end - self.tokens[first_token].span.start;
        Ok(Template {
            parameters: Rc::default(),
            tokens: first_token..self.next,
            bytes,
            visible: self.templates.visible,
            is_argument: false,
        })
    }

    /// Parses something that does not become part of the tree.
    fn outside_tree<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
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
        self.templates.count_expansion(template.parameters.iter().map(String::len).sum())?;
        let visible = Some(self.templates.add_scope(arguments.collect(), template.visible));
        let outer_site = std::mem::replace(&mut self.templates.built_in_call_site, call);
        let body = self.expand(&Template { visible, ..template })?;
        self.templates.built_in_call_site = outer_site;
        Ok(Expression::Parenthesised(body))
    }

    /// Adds what a template stands for to the tree.
    pub(super) fn expand(&mut self, template: &Template) -> Result<ExpressionId> {
        self.templates.count_expansion(template.bytes)?;
        let next = std::mem::replace(&mut self.next, template.tokens.start);
        let visible = std::mem::replace(&mut self.templates.visible, template.visible);
        let expanded = self.expression(Precedence::Lowest)?;
        // Skimming passes over `by (…)` after any call, and only a template or an aggregation may have it.
        if self.next != template.tokens.end {
            return Err(self.unexpected("an operator"));
        }
        self.next = next;
        self.templates.visible = visible;
        Ok(expanded)
    }

    /// Reads the name or the call of a template where the grammar wants no expression, but `what`. `read`
    /// takes the value from the expansion. While skimming, the value is the default.
    pub(super) fn template_as<T: Default>(
        &mut self,
        what: &str,
        read: impl FnOnce(&mut Self, ExpressionId) -> Option<T>,
    ) -> Result<T> {
        let start = self.here();
        let Token::Word(word) = *self.peek() else { return Err(self.unexpected(what)) };
        if !self.templates.may_be_template(word) {
            return Err(self.unexpected(what));
        }
        let template = self.templates.named(&unescaped(word));
        self.outside_tree(|parser| {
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
            match read(parser, expansion) {
                Some(value) => Ok(value),
                None if parser.templates.is_skimming => Ok(T::default()),
                None => {
                    Err(parser.query.error(&parser.since(&start), format!("this template must be {what}")))
                }
            }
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

    /// Takes the text out of an expression that is a string, and leaves it empty.
    pub(super) fn take_text(&mut self, id: ExpressionId) -> Option<String> {
        if let Expression::Text(text) = self.unwrapped(id) { Some(std::mem::take(text)) } else { None }
    }
}
