//! Rule files, read as the tools of their owners read them.

mod document;
mod entry;
mod rule;
mod template;
mod variables;

use std::collections::BTreeMap;

pub(super) use entry::RuleOptions;
pub(super) use rule::{
    ALERT_NAME, ALERT_STATE, ALERTS, ALERTS_FOR_STATE, Alerting, Definition, Effect, Rule, Rules,
};

use self::document::{Entry, Group, given};
use super::cadence::Cadence;
use crate::error::RuleError;

/// What rule files hold.
#[derive(Default)]
pub(super) struct ParsedRules {
    pub(super) rules: Vec<Rule>,
    pub(super) errors: Vec<RuleError>,
    pub(super) notes: Vec<String>,
}

impl ParsedRules {
    /// Adds the rules of a file. If there are `variables`, they first replace each `%{NAME}` in it.
    pub(super) fn add_file(
        &mut self,
        file: &str,
        yaml: &str,
        variables: Option<&BTreeMap<String, String>>,
        options: RuleOptions,
    ) {
        let expanded = match variables {
            Some(known) => variables::expand(yaml, known),
            None => Ok(yaml.to_owned()),
        };
        match expanded.and_then(|yaml| document::read(&yaml)) {
            Ok(content) => {
                self.notes.extend(content.skipped.iter().map(|what| format!("{file}: skipped {what}")));
                let mut skipped_alerts = 0;
                for group in &content.groups {
                    skipped_alerts += self.add_group(file, group, options);
                }
                if skipped_alerts > 0 {
                    self.notes.push(format!("{file}: skipped {skipped_alerts} alerting rules"));
                }
            }
            Err(reason) => {
                self.errors.push(RuleError { file: file.to_owned(), group: None, record: None, reason });
            }
        }
    }

    /// Adds the rules of a group, and returns how many alerting rules it has skipped.
    fn add_group(&mut self, file: &str, group: &Group, options: RuleOptions) -> usize {
        let name = group.name.clone().unwrap_or_default();
        let refusal = |record: Option<&str>, reason: String| RuleError {
            file: file.to_owned(),
            group: Some(name.clone()),
            record: record.map(str::to_owned),
            reason,
        };
        let is_skipped = |entry: &&Entry| {
            !options.has_alerts && given(&entry.alert).is_some() && given(&entry.record).is_none()
        };
        let (skipped, entries): (Vec<_>, Vec<_>) = group.rules.iter().flatten().partition(is_skipped);
        if entries.is_empty() && !skipped.is_empty() {
            return skipped.len();
        }
        // The rules of a refused group are still checked.
        let cadence = group.cadence(options).unwrap_or_else(|reason| {
            self.errors.push(refusal(None, reason));
            Cadence { step: options.interval_ms, phase: 0 }
        });
        for entry in entries {
            let rule = entry
                .definition(group, cadence, options)
                .and_then(|definition| Rule::new(file, &name, definition));
            match rule {
                Ok(rule) => self.rules.push(rule),
                Err(reason) => {
                    self.errors.push(refusal(given(&entry.record).or(given(&entry.alert)), reason))
                }
            }
        }
        skipped.len()
    }
}
