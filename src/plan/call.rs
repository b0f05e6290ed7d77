//! The node of the transforms that only MetricsQL has. Their rows in the table say what it must hold.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use windrow_kernels::Dialect;

use super::functions::{Argument, Generator, LabelFunction, Transform};
use super::wire::{Named, by_name, is_default};
use crate::labels::Pattern;

/// A transform with its arguments, each kind in the order of the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    #[serde(with = "by_name")]
    pub(crate) function: Transform,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inputs: Vec<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameters: Vec<usize>,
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
    pub(crate) const fn new(function: Transform, inputs: Vec<usize>) -> Self {
        Self { function, inputs, parameters: Vec::new(), texts: Vec::new(), pattern: None, keep_name: false }
    }

    /// Whether its results have the metric name of their series.
    pub(crate) fn keeps_name(&self) -> bool {
        let row = self.function.row();
        row.keeps_name.contains(Dialect::MetricsQl) || (self.keep_name && !row.never_keeps_name)
    }

    /// Why it is not valid in a node of `dialect`, if it is not.
    pub(super) fn fault(&self, dialect: Dialect) -> Option<String> {
        let row = self.function.row();
        // A planner's filters on labels become these two.
        let is_filter =
            matches!(self.function, Transform::Labels(LabelFunction::Match | LabelFunction::Mismatch));
        if dialect != Dialect::MetricsQl && !is_filter {
            return Some(format!("only MetricsQL has {}", row.name));
        }
        let mut counts = [0..=0, 0..=0, 0..=0, 0..=0];
        for &argument in row.arguments {
            let (kind, count) = count_of(argument);
            let so_far: &RangeInclusive<usize> = &counts[kind as usize];
            counts[kind as usize] =
                so_far.start() + count.start()..=so_far.end().saturating_add(*count.end());
        }
        let found = [self.inputs.len(), self.parameters.len(), self.texts.len(), self.pattern.iter().len()];
        if !counts.iter().zip(found).all(|(count, found)| count.contains(&found)) {
            return Some(format!("{} has the wrong number of arguments", row.name));
        }
        let unpaired = counts[Field::Texts as usize].start();
        if row.arguments.contains(&Argument::TextPairs) && (self.texts.len() - unpaired) % 2 == 1 {
            return Some(format!("{} takes its strings in pairs, and the last has no partner", row.name));
        }
        let is_zone = self.function == Transform::Generator(Generator::TimezoneOffset);
        is_zone.then(|| crate::time::zone_named(&self.texts[0]).err()).flatten()
    }
}

/// Where a call keeps an argument.
#[derive(Clone, Copy)]
enum Field {
    Inputs,
    Parameters,
    Texts,
    Pattern,
}

/// How many entries an argument becomes, and in which field.
fn count_of(argument: Argument) -> (Field, RangeInclusive<usize>) {
    match argument {
        Argument::Vector | Argument::VectorOrTime | Argument::Vectors => (Field::Inputs, 1..=1),
        Argument::SeparateVectors => (Field::Inputs, 0..=usize::MAX),
        Argument::Scalar | Argument::ScalarOr(_) | Argument::Seed => (Field::Parameters, 1..=1),
        Argument::Scalars | Argument::ScalarsBeforeLast => (Field::Parameters, 1..=usize::MAX),
        Argument::Label | Argument::Text => (Field::Texts, 1..=1),
        Argument::OptionalText => (Field::Texts, 0..=1),
        Argument::Texts | Argument::TextPairs => (Field::Texts, 0..=usize::MAX),
        Argument::Regex | Argument::Matchers => (Field::Pattern, 1..=1),
    }
}
