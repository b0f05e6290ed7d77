//! Go's templates in the labels of an alerting rule, as far as they only name the series' labels and value.

use windrow_kernels::pointwise::format_compact;

use crate::labels::Labels;

#[derive(Clone, Debug)]
pub(in crate::backfill) struct LabelTemplate {
    parts: Vec<TemplatePart>,
}

#[derive(Clone, Debug)]
enum TemplatePart {
    Text(String),
    Label(String),
    AllLabels,
    Value,
}

impl LabelTemplate {
    /// Parses a label's value as a template. `None` if it is plain text.
    pub(super) fn parse(mut text: &str) -> Result<Option<Self>, String> {
        let mut parts = Vec::new();
        while let Some((mut before, rest)) = text.split_once("{{") {
            let (mut action, after) = rest.split_once("}}").ok_or("a `{{` is not closed")?;
            text = after;
            // A dash and a space beside the braces swallow the white space outside them.
            if let Some(inner) = action.strip_prefix("- ") {
                before = before.trim_ascii_end();
                action = inner;
            }
            if let Some(inner) = action.strip_suffix(" -") {
                action = inner;
                text = text.trim_ascii_start();
            }
            parts.extend([TemplatePart::Text(before.to_owned()), TemplatePart::of(action.trim())?]);
        }
        if parts.is_empty() {
            return Ok(None);
        }
        parts.push(TemplatePart::Text(text.to_owned()));
        Ok(Some(Self { parts }))
    }

    pub(in crate::backfill) fn uses_value(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, TemplatePart::Value))
    }

    /// Its text for a series of the rule's expression.
    pub(in crate::backfill) fn expand(&self, labels: Labels<'_>, value: f64) -> String {
        let texts = self.parts.iter().map(|part| match part {
            TemplatePart::Text(text) => text.clone(),
            TemplatePart::Label(name) => labels.get(name).to_owned(),
            TemplatePart::AllLabels => {
                let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{name}:{value}")).collect();
                format!("map[{}]", pairs.join(" "))
            }
            TemplatePart::Value => format_compact(value),
        });
        texts.collect()
    }
}

impl TemplatePart {
    /// What stands between one pair of braces.
    fn of(action: &str) -> Result<Self, String> {
        let words: Vec<&str> = action.split_whitespace().collect();
        let part = match words[..] {
            [word] => Self::of_word(word),
            ["index", "$labels" | ".Labels", name] => {
                let unquoted = name.strip_prefix(['"', '`']).and_then(|name| name.strip_suffix(['"', '`']));
                unquoted
                    .filter(|name| !name.contains(['"', '`', '\\']))
                    .map(|name| Self::Label(name.to_owned()))
            }
            _ => None,
        };
        part.ok_or_else(|| {
            let mut names = action.split([' ', '|', '(', ')']).filter(|word| !word.is_empty());
            let culprit = names.find(|word| Self::of_word(word).is_none()).unwrap_or(action);
            format!("{culprit:?} is not supported; a template may use only $labels and $value")
        })
    }

    fn of_word(word: &str) -> Option<Self> {
        match word {
            "$value" | ".Value" => Some(Self::Value),
            "$labels" | ".Labels" => Some(Self::AllLabels),
            _ => {
                let name = word.strip_prefix("$labels.").or_else(|| word.strip_prefix(".Labels."))?;
                let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
                is_name.then(|| Self::Label(name.to_owned()))
            }
        }
    }
}
