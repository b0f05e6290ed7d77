//! Which of MetricsQL's [templates](super::templates) a name stands for, at each place in a query.

use std::collections::HashMap;
use std::rc::Rc;

use super::token::unescaped;
use crate::error::{Result, TextSpan};
use crate::limits::{self, MAX_EXPANDED_BYTES};

#[derive(Default)]
pub(super) struct Templates {
    pub(super) scopes: Vec<TemplateScope>,
    /// What the text that is being parsed can see.
    pub(super) visible: Option<Visibility>,
    /// Whether the parser only looks for the end of a definition or an argument, and looks up no name.
    pub(super) is_skimming: bool,
    expanded_bytes: usize,
    /// The position of the first token of the built-in templates.
    first_built_in: usize,
    /// Where the query calls the built-in template that is being expanded.
    pub(super) built_in_call_site: TextSpan,
}

/// The definitions of one `WITH`, or the arguments of one call.
pub(super) struct TemplateScope {
    /// By name, each with its position in the list.
    pub(super) templates: HashMap<String, (usize, Template)>,
    outer: Option<Visibility>,
}

/// The first `count` templates of a scope, and what that scope sees.
#[derive(Clone, Copy)]
pub(super) struct Visibility {
    pub(super) scope: usize,
    pub(super) count: usize,
}

impl Visibility {
    /// All templates of a scope, and what that scope sees.
    pub(super) const fn whole(scope: usize) -> Self {
        Self { scope, count: usize::MAX }
    }
}

#[derive(Clone)]
pub(super) struct Template {
    pub(super) parameters: Rc<[String]>,
    pub(super) tokens: std::ops::Range<usize>,
    /// The length of its text.
    pub(super) bytes: usize,
    /// What its text can see.
    pub(super) visible: Option<Visibility>,
    /// Whether it is the argument of a call, and not a definition.
    pub(super) is_argument: bool,
}

impl Templates {
    /// For a query of so many `tokens`.
    pub(super) fn after(tokens: usize) -> Self {
        Self { first_built_in: tokens, ..Self::default() }
    }

    /// The place in the query that stands for a token of a built-in template.
    pub(super) fn call_site(&self, token: usize) -> Option<&TextSpan> {
        (token >= self.first_built_in).then_some(&self.built_in_call_site)
    }

    /// The nearest template of this name.
    pub(super) fn named(&self, name: &str) -> Option<Template> {
        if self.is_skimming {
            return None;
        }
        let mut visible = self.visible?;
        loop {
            let scope = &self.scopes[visible.scope];
            match scope.templates.get(name) {
                Some((position, template)) if *position < visible.count => return Some(template.clone()),
                _ => visible = scope.outer?,
            }
        }
    }

    /// Whether `word` is to be read as the name of a template. While skimming, any word may be one.
    pub(super) fn may_be_template(&self, word: &str) -> bool {
        self.is_skimming || self.named(&unescaped(word)).is_some()
    }

    /// The nearest template of this name, unless it has parameters. The name of such a template alone is just
    /// a name.
    pub(super) fn plain(&self, name: &str) -> Option<Template> {
        self.named(name).filter(|template| template.parameters.is_empty())
    }

    /// Counts text that the query stands for but does not spell.
    pub(super) fn count_expansion(&mut self, bytes: usize) -> Result<()> {
        self.expanded_bytes = self.expanded_bytes.saturating_add(bytes);
        limits::check("bytes that a query expands to", self.expanded_bytes, MAX_EXPANDED_BYTES)
    }

    /// Adds a scope, and returns the visibility of all of it.
    pub(super) fn add_scope(
        &mut self,
        templates: HashMap<String, (usize, Template)>,
        outer: Option<Visibility>,
    ) -> Visibility {
        self.scopes.push(TemplateScope { templates, outer });
        Visibility::whole(self.scopes.len() - 1)
    }
}
