//! Which of MetricsQL's [templates](super::templates) a name stands for, at each place in a query.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::{Result, Span};
use crate::limits::{self, MAX_EXPANDED_BYTES};

#[derive(Default)]
pub(super) struct Templates {
    pub(super) scopes: Vec<Scope>,
    /// What the text that is being parsed can see.
    pub(super) visible: Option<View>,
    pub(super) is_skimming: bool,
    expanded_bytes: usize,
    /// The position of the first token of the built-in templates.
    first_built_in: usize,
    /// Where the query calls the built-in template that is being expanded.
    pub(super) site: Span,
}

/// The definitions of one `WITH`, or the arguments of one call.
pub(super) struct Scope {
    /// Each with its position in the list.
    pub(super) templates: HashMap<String, (usize, Template)>,
    outer: Option<View>,
}

/// The first `count` templates of a scope, and what that scope sees.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) scope: usize,
    pub(super) count: usize,
}

#[derive(Clone)]
pub(super) struct Template {
    pub(super) parameters: Rc<[String]>,
    pub(super) tokens: std::ops::Range<usize>,
    /// The length of its text.
    pub(super) bytes: usize,
    pub(super) visible: Option<View>,
    pub(super) is_argument: bool,
}

impl Templates {
    /// For a query of so many `tokens`.
    pub(super) fn after(tokens: usize) -> Self {
        Self { first_built_in: tokens, ..Self::default() }
    }

    /// The place in the query that stands for a token of a built-in template.
    pub(super) fn call_site(&self, token: usize) -> Option<&Span> {
        (token >= self.first_built_in).then_some(&self.site)
    }

    /// The nearest template of this name.
    pub(super) fn named(&self, name: &str) -> Option<Template> {
        let mut view = self.visible.filter(|_| !self.is_skimming)?;
        loop {
            let scope = &self.scopes[view.scope];
            match scope.templates.get(name) {
                Some((position, template)) if *position < view.count => return Some(template.clone()),
                _ => view = scope.outer?,
            }
        }
    }

    /// The nearest template of this name, unless it has parameters. The name of such a template alone is just
    /// a name.
    pub(super) fn plain(&self, name: &str) -> Option<Template> {
        self.named(name).filter(|template| template.parameters.is_empty())
    }

    /// Counts text that the query stands for but does not spell.
    pub(super) fn charge(&mut self, bytes: usize) -> Result<()> {
        self.expanded_bytes = self.expanded_bytes.saturating_add(bytes);
        limits::check("bytes that a query expands to", self.expanded_bytes, MAX_EXPANDED_BYTES)
    }

    /// Adds a scope, and returns the view of all of it.
    pub(super) fn add_scope(
        &mut self,
        templates: HashMap<String, (usize, Template)>,
        outer: Option<View>,
    ) -> View {
        self.scopes.push(Scope { templates, outer });
        View { scope: self.scopes.len() - 1, count: usize::MAX }
    }
}
