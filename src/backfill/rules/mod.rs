//! Rule files, read as the tools of their owners read them.

mod document;
mod entry;
mod rule;
mod template;
mod variables;

use std::collections::BTreeMap;

pub(super) use entry::Reading;
pub(super) use rule::{
    ALERT_NAME, ALERT_STATE, ALERTS, ALERTS_FOR_STATE, Alerting, Definition, Effect, Rule,
};

use self::document::{Entry, Group, given};
use super::clock::Cadence;
use crate::error::RuleError;

/// What rule files hold.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) rules: Vec<Rule>,
    pub(super) errors: Vec<RuleError>,
    pub(super) notes: Vec<String>,
}

impl Rules {
    /// Adds the rules of a file. If there are `variables`, they first replace each `%{NAME}` in it.
    pub(super) fn read(
        &mut self,
        file: &str,
        yaml: &str,
        variables: Option<&BTreeMap<String, String>>,
        reading: Reading,
    ) {
        let expanded = variables.map_or_else(|| Ok(yaml.to_owned()), |known| variables::expand(yaml, known));
        match expanded.and_then(|yaml| document::read(&yaml)) {
            Ok(content) => {
                self.notes.extend(content.skipped.iter().map(|what| format!("{file}: skipped {what}")));
                let alerts: usize = content.groups.iter().map(|group| self.add(file, group, reading)).sum();
                self.notes.extend((alerts > 0).then(|| format!("{file}: skipped {alerts} alerting rules")));
            }
            Err(reason) => {
                self.errors.push(RuleError { file: file.to_owned(), group: None, record: None, reason });
            }
        }
    }

    /// Adds the rules of a group, and returns how many alerting rules it has skipped.
    fn add(&mut self, file: &str, group: &Group, reading: Reading) -> usize {
        let name = group.name.clone().unwrap_or_default();
        let refusal = |record: Option<&str>, reason: String| RuleError {
            file: file.to_owned(),
            group: Some(name.clone()),
            record: record.map(str::to_owned),
            reason,
        };
        let is_skipped = |entry: &&Entry| {
            !reading.has_alerts && given(&entry.alert).is_some() && given(&entry.record).is_none()
        };
        let (skipped, entries): (Vec<_>, Vec<_>) = group.rules.iter().flatten().partition(is_skipped);
        if entries.is_empty() && !skipped.is_empty() {
            return skipped.len();
        }
        // The rules of a refused group are still checked.
        let cadence = group.cadence(reading).unwrap_or_else(|reason| {
            self.errors.push(refusal(None, reason));
            Cadence { step: reading.interval_ms, phase: 0 }
        });
        for entry in entries {
            let rule = entry
                .definition(group, cadence, reading)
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
