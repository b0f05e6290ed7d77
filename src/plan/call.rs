//! The node of the transforms that only MetricsQL has. Their rows in the table say what it must hold.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use windrow_kernels::Dialect;

use super::functions::{Argument, Generator, LabelFunction, Transform};
use super::index::NodeIndex;
use super::wire::{Named, by_name, is_default};
use crate::labels::Pattern;

/// A transform with its arguments, each kind in the order of the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    #[serde(with = "by_name")]
    pub(crate) function: Transform,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inputs: Vec<NodeIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameters: Vec<NodeIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) texts: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pattern: Option<Pattern>,
    /// Keeps the metric name of a function that neither always keeps nor always drops it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) keep_name: bool,
}

impl Named for Transform {
    const WHAT: &str = "function";

    fn to_name(&self) -> Option<&'static str> {
        Some(self.row().name)
    }

    fn of_name(name: &str) -> Option<Self> {
        Self::of_calls().find(|function| function.row().name == name)
    }
}

impl Call {
    pub(crate) const fn new(function: Transform, inputs: Vec<NodeIndex>) -> Self {
        Self { function, inputs, parameters: Vec::new(), texts: Vec::new(), pattern: None, keep_name: false }
    }

    /// Whether its results have the metric name of their series.
    pub(crate) fn keeps_name(&self) -> bool {
        let row = self.function.row();
        row.keeps_name.contains(Dialect::MetricsQl) || (self.keep_name && !row.never_keeps_name)
    }

    /// Checks that it is valid in a node of `dialect`. The error is the reason why it is not.
    pub(super) fn check(&self, dialect: Dialect) -> Result<(), String> {
        let row = self.function.row();
        // A planner's filters on labels become these two.
        let is_filter =
            matches!(self.function, Transform::Labels(LabelFunction::Match | LabelFunction::Mismatch));
        if dialect != Dialect::MetricsQl && !is_filter {
            return Err(format!("only MetricsQL has {}", row.name));
        }
        let allowed = |field| allowed_entries(row.arguments, field);
        let counts_fit = allowed(CallField::Inputs).contains(&self.inputs.len())
            && allowed(CallField::Parameters).contains(&self.parameters.len())
            && allowed(CallField::Texts).contains(&self.texts.len())
            && allowed(CallField::Pattern).contains(&usize::from(self.pattern.is_some()));
        if !counts_fit {
            return Err(format!("{} has the wrong number of arguments", row.name));
        }
        let unpaired_texts = *allowed(CallField::Texts).start();
        if row.arguments.contains(&Argument::TextPairs) && (self.texts.len() - unpaired_texts) % 2 == 1 {
            return Err(format!("{} takes its strings in pairs, and the last has no partner", row.name));
        }
        if self.function == Transform::Generator(Generator::TimezoneOffset) {
            crate::time::zone_named(&self.texts[0])?;
        }
        Ok(())
    }
}

/// Where a call keeps an argument.
#[derive(Clone, Copy, PartialEq)]
enum CallField {
    Inputs,
    Parameters,
    Texts,
    Pattern,
}

/// How many entries `field` may have in a call of a function that takes these `arguments`.
fn allowed_entries(arguments: &[Argument], field: CallField) -> RangeInclusive<usize> {
    let mut least = 0;
    let mut most = 0_usize;
    for &argument in arguments {
        let (its_field, entries) = entries_of(argument);
        if its_field == field {
            least += entries.start();
            most = most.saturating_add(*entries.end());
        }
    }
    least..=most
}

/// The field that holds an argument, and how many entries the argument becomes there.
fn entries_of(argument: Argument) -> (CallField, RangeInclusive<usize>) {
    match argument {
        Argument::Vector | Argument::VectorOrTime | Argument::Vectors => (CallField::Inputs, 1..=1),
        Argument::SeparateVectors => (CallField::Inputs, 0..=usize::MAX),
        Argument::Scalar | Argument::ScalarOr(_) | Argument::Seed => (CallField::Parameters, 1..=1),
        Argument::Scalars | Argument::ScalarsBeforeLast => (CallField::Parameters, 1..=usize::MAX),
        Argument::Label | Argument::Text => (CallField::Texts, 1..=1),
        Argument::OptionalText => (CallField::Texts, 0..=1),
        Argument::Texts | Argument::TextPairs => (CallField::Texts, 0..=usize::MAX),
        Argument::Regex | Argument::Matchers => (CallField::Pattern, 1..=1),
    }
}
